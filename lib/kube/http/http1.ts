import { Agent, request } from 'node:https';
import type { Duplex } from 'node:stream';
import type { TLSSocket } from 'node:tls';
import { limitDuration, type Answer, type Channel, type Message } from './channel.ts';
import { addressOf } from './urls.ts';

/** For gateways that lack HTTP/2: a connection for each request in flight, starting with `first`, kept for the next. */
export function http1Channel(server: URL, first: TLSSocket, dial: () => Promise<TLSSocket>): Channel {
  const spare = [first];
  const createConnection = (
    _: unknown,
    done: (error: Error | null, socket?: Duplex) => void,
  ): TLSSocket | undefined => {
    if (spare.length === 0) dial().then((socket) => done(null, socket), done);
    return spare.pop();
  };
  const agent = Object.assign(new Agent({ keepAlive: true }), { createConnection });
  return {
    hasRoom: () => true,
    isClosed: () => false,
    send: (message) => send(server, agent, message),
    close() {
      first.destroy();
      agent.destroy();
    },
  };
}

function send(server: URL, agent: Agent, { method, path, headers, body, timeoutMs, signal }: Message): Promise<Answer> {
  const bytes = Buffer.from(body ?? '');
  // Without a length, Node sends a DELETE's body in a way that the server reads as the next request.
  const length = body === undefined ? {} : { 'content-length': bytes.length };
  const outgoing = request({ ...addressOf(server), agent, method, path, headers: { ...headers, ...length }, signal });
  limitDuration(outgoing.end(bytes), timeoutMs);
  return new Promise((resolve, reject) => {
    outgoing.on('error', reject).once('response', (incoming) => {
      resolve({ status: incoming.statusCode ?? 0, headers: incoming.headers, body: incoming });
    });
  });
}
