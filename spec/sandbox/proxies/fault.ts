import http2, { type ClientHttp2Session, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import type { Tls } from '../credentials.ts';
import { type Proxy, serve } from './serve.ts';

type Answer = { status: number; headers?: Record<string, string | number>; body?: unknown };
export type Fault = Answer | 'reset' | undefined;
export type Intercept = (request: { method: string; path: string }) => Fault | Promise<Fault>;

// The API server's own limit, so that a client queues here as it would there.
const MAX_CONCURRENT_STREAMS = 100;

export function startFaultProxy(sandbox: { server: string; tls: Tls }, intercept: Intercept): Promise<Proxy> {
  const listener = http2.createSecureServer({
    ...sandbox.tls,
    settings: { maxConcurrentStreams: MAX_CONCURRENT_STREAMS },
  });

  // A session hides its socket, and destroying the session would say goodbye first.
  const socketsByPort = new Map<number | undefined, Socket>();
  listener.on('secureConnection', (socket) => socketsByPort.set(socket.remotePort, socket));

  listener.on('session', (session) => {
    const port = session.socket.remotePort;
    const drop = () => socketsByPort.get(port)?.destroy();
    const upstream = http2.connect(sandbox.server, { ca: sandbox.tls.cert });
    upstream.on('error', drop).on('close', drop);
    session.on('close', () => upstream.destroy());

    async function handle(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
      stream.on('error', () => {});
      const fault = await intercept({ method: headers[':method']!, path: headers[':path']! });
      if (stream.closed || stream.destroyed) return;
      if (fault === 'reset' || upstream.closed || upstream.destroyed) drop();
      else if (fault) answer(stream, fault);
      else relay(stream, headers, upstream);
    }
    session.on('stream', (stream, headers) => void handle(stream, headers));
  });
  return serve(listener);
}

function answer(stream: ServerHttp2Stream, { status, headers = {}, body }: Answer): void {
  const named = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  const isJson = typeof body === 'object';
  stream.resume();
  stream.respond({ ':status': status, 'content-type': isJson ? 'application/json' : 'text/plain', ...named });
  if (stream.writable) stream.end(typeof body === 'string' ? body : JSON.stringify(body));
}

function relay(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, upstream: ClientHttp2Session): void {
  // Left to itself, Node would end a DELETE before its body.
  const relayed = upstream.request(headers, { endStream: stream.endAfterHeaders });
  if (!stream.endAfterHeaders) stream.pipe(relayed);
  relayed.on('response', (responseHeaders) => {
    if (stream.closed || stream.destroyed) return;
    stream.respond(responseHeaders);
    relayed.pipe(stream);
  });
  relayed.on('error', (error: Error) => stream.destroy(error));
  stream.on('close', () => relayed.close(http2.constants.NGHTTP2_CANCEL));
}
