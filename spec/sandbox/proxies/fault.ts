import http2, { type ClientHttp2Session, type IncomingHttpHeaders, type ServerHttp2Stream } from 'node:http2';
import type { Socket } from 'node:net';
import { Duplex, PassThrough, Readable } from 'node:stream';
import { createServer } from 'node:tls';
import type { Tls } from '../credentials.ts';
import { type Proxy, serve } from './serve.ts';

type InjectedResponse = { status: number; headers?: Record<string, string | number>; body?: unknown };
type ConnectionFault = 'reset' | 'reset-after' | 'cut' | 'goaway' | 'hang' | 'mute' | 'freeze';
/** Transforms the server's response body. If it throws, the stream is cancelled. */
export type Reshape = (body: AsyncIterable<string>) => AsyncIterable<string>;
export type Fault = InjectedResponse | ConnectionFault | { path: string } | { reshape: Reshape } | undefined;
export type Intercept = (request: {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
}) => Fault | Promise<Fault>;

type Server = { server: string; tls: Tls };

// This matches the API server's limit, so that a client queues requests as it would without the proxy.
const MAX_CONCURRENT_STREAMS = 100;

export function startFaultProxy(sandbox: Server, intercept: Intercept, presented: Tls = sandbox.tls): Promise<Proxy> {
  const options = { ...presented, ALPNProtocols: ['h2'], noDelay: true };
  return serve(createServer(options, (socket) => serveConnection(socket, sandbox, intercept)));
}

function serveConnection(socket: Socket, sandbox: Server, intercept: Intercept): void {
  // An HTTP/2 session that owned the socket would send GOAWAY before closing it, and would always reply to pings.
  const [incoming, outgoing] = [new PassThrough(), new PassThrough()];
  socket.pipe(incoming);
  outgoing.pipe(socket);
  const link = Duplex.from({ readable: incoming, writable: outgoing }).on('error', () => {});
  const drop = () => socket.destroy();
  const upstream = http2.connect(sandbox.server, { ca: sandbox.tls.cert });
  upstream.on('error', drop).on('close', drop);
  socket.on('error', drop).on('close', () => {
    upstream.destroy();
    link.destroy();
  });

  async function handle(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
    stream.on('error', () => {});
    const fault = await intercept({ method: headers[':method']!, path: headers[':path']!, headers });
    if (stream.closed || stream.destroyed || fault === 'hang') return;
    if (fault === 'reset' || upstream.closed || upstream.destroyed) drop();
    else if (fault === 'freeze') outgoing.unpipe(socket);
    else if (fault === 'mute') stream.respond({ ':status': 200, 'content-type': 'application/json' });
    else if (fault === 'reset-after') forward(stream, headers, upstream).on('response', drop);
    else if (fault === 'cut') cut(stream, headers, upstream);
    else if (typeof fault === 'object' && 'status' in fault) respondWith(stream, fault);
    else if (typeof fault === 'object' && 'reshape' in fault) reshape(stream, headers, upstream, fault.reshape);
    else {
      if (fault === 'goaway') stream.session?.goaway();
      relay(stream, typeof fault === 'object' ? { ...headers, ':path': fault.path } : headers, upstream);
    }
  }
  const server = http2.createServer({ settings: { maxConcurrentStreams: MAX_CONCURRENT_STREAMS } });
  server.on('stream', (stream, headers) => void handle(stream, headers)).emit('connection', link);
}

function respondWith(stream: ServerHttp2Stream, { status, headers = {}, body }: InjectedResponse): void {
  const named = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  const isJson = typeof body === 'object';
  stream.resume();
  stream.respond({ ':status': status, 'content-type': isJson ? 'application/json' : 'text/plain', ...named });
  if (stream.writable) stream.end(typeof body === 'string' ? body : JSON.stringify(body));
}

function forward(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, upstream: ClientHttp2Session) {
  // By default, Node ends a DELETE request before its body is sent.
  const relayed = upstream.request(headers, { endStream: stream.endAfterHeaders });
  if (!stream.endAfterHeaders) stream.pipe(relayed);
  relayed.on('error', (error: Error) => stream.destroy(error));
  stream.on('close', () => relayed.close(http2.constants.NGHTTP2_CANCEL));
  return relayed;
}

function relay(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, upstream: ClientHttp2Session): void {
  const relayed = forward(stream, headers, upstream).on('response', (responseHeaders) => {
    if (stream.closed || stream.destroyed) return;
    stream.respond(responseHeaders);
    relayed.pipe(stream);
  });
}

function reshape(
  stream: ServerHttp2Stream,
  headers: IncomingHttpHeaders,
  upstream: ClientHttp2Session,
  change: Reshape,
): void {
  const relayed = forward(stream, { ...headers, 'accept-encoding': 'identity' }, upstream);
  relayed.on('response', ({ 'content-length': _length, ...responseHeaders }) => {
    if (stream.closed || stream.destroyed) return;
    stream.respond(responseHeaders);
    const body = Readable.from(change(relayed.setEncoding('utf8')), { highWaterMark: 1 });
    body.on('error', (error) => stream.write('', () => stream.destroy(error))).pipe(stream);
    stream.on('close', () => body.destroy());
  });
}

function cut(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, upstream: ClientHttp2Session): void {
  const relayed = forward(stream, headers, upstream).on('response', (responseHeaders) => {
    relayed.once('data', (chunk: Buffer) => {
      if (stream.closed || stream.destroyed) return;
      stream.respond(responseHeaders);
      stream.write(chunk.subarray(0, chunk.length >> 1), () => stream.destroy(new Error('cut')));
    });
  });
}
