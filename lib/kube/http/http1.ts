import { Agent, request as httpsRequest } from 'node:https';
import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { limitDuration, type Response, type Channel, type HttpRequest } from './channel.ts';
import { addressOf } from './urls.ts';

/**
 * Creates a channel for a gateway without HTTP/2. Each request in flight needs a connection, starting with `first`.
 * Connections are kept alive for reuse.
 */
export function http1Channel(server: URL, first: TLSSocket, dial: () => Promise<TLSSocket>): Channel {
  const unused = [first];
  const createConnection = (
    _: unknown,
    done: (error: Error | null, socket?: Duplex) => void,
  ): TLSSocket | undefined => {
    if (unused.length === 0) dial().then((socket) => done(null, socket), done);
    return unused.pop();
  };
  const agent = Object.assign(new Agent({ keepAlive: true }), { createConnection });
  return {
    hasRoom: () => true,
    isClosed: () => false,
    send: (request) => send(server, agent, request),
    close() {
      first.destroy();
      agent.destroy();
    },
  };
}

function send(
  server: URL,
  agent: Agent,
  { method, path, headers, body, timeoutMs, signal }: HttpRequest,
): Promise<Response> {
  const bytes = Buffer.from(body ?? '');
  // Without a length, Node sends a DELETE's body in a way that the server reads as the next request.
  const length = body === undefined ? {} : { 'content-length': bytes.length };
  const outgoing = httpsRequest({
    ...addressOf(server),
    agent,
    method,
    path,
    headers: { ...headers, ...length },
    signal,
  });
  limitDuration(outgoing.end(bytes), timeoutMs);
  return new Promise((resolve, reject) => {
    outgoing.on('error', reject).once('response', (incoming) => {
      resolve({ status: incoming.statusCode ?? 0, headers: incoming.headers, body: incoming });
    });
  });
}
