import { connect, type ClientHttp2Session, type ClientHttp2Stream, type Settings } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import { limitDuration, type Response, type Channel, type HttpRequest } from './channel.ts';
import { NetworkError } from './classify-error.ts';

/** The API server's limit of streams per connection. Node would silently queue any further stream. */
const MAX_STREAMS = 100;
/** With Node's default of 64 KiB, a large list takes a round trip for every 64 KiB. */
const WINDOW_BYTES = 16 * 2 ** 20;
/** How often within `silenceMs` a connection is checked for incoming data. */
const SILENCE_CHECKS = 3;

export function http2Channel(origin: string, socket: TLSSocket, silenceMs: number): Channel {
  const settings = { initialWindowSize: WINDOW_BYTES, enablePush: false };
  const session = connect(origin, { createConnection: () => socket, settings, maxSessionMemory: 1024 });
  let limit = MAX_STREAMS;
  let streams = 0;
  session.on('error', () => {}); // Each of its streams reports the error.
  session.once('connect', () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
  session.on('remoteSettings', ({ maxConcurrentStreams = MAX_STREAMS }: Settings) => {
    // Some gateways allow fewer. A limit of 0 would make the pool open connections endlessly.
    limit = Math.max(1, Math.min(maxConcurrentStreams, MAX_STREAMS));
  });

  const close = (error?: Error): void => {
    session.destroy(error);
    // The session first sends a GOAWAY, which never completes if the peer has vanished.
    socket.destroy();
  };
  onSilence(session, socket, silenceMs, () => close(new NetworkError(`no response for ${silenceMs / 1000}s`)));

  return {
    // After a GOAWAY the session accepts no new streams, but those that the server has accepted continue.
    hasRoom: () => streams < limit && !session.closed && !session.destroyed,
    isClosed: () => socket.destroyed,
    close,
    send(request) {
      const stream = openStream(session, request);
      streams++;
      return responseOf(stream.once('close', () => streams--));
    },
  };
}

/**
 * Calls `giveUp` if the server ignores a ping. A NAT or a load balancer can drop a connection without telling either
 * end.
 */
function onSilence(session: ClientHttp2Session, socket: TLSSocket, silenceMs: number, giveUp: () => void): void {
  let bytesRead = socket.bytesRead;
  let silentChecks = 0;
  const timer = setInterval(() => {
    silentChecks = socket.bytesRead === bytesRead ? silentChecks + 1 : 0;
    bytesRead = socket.bytesRead;
    if (silentChecks === 1 && !session.destroyed) session.ping(() => {});
    if (silentChecks === SILENCE_CHECKS) giveUp();
  }, silenceMs / SILENCE_CHECKS).unref();
  socket.once('close', () => clearInterval(timer));
}

function openStream(session: ClientHttp2Session, request: HttpRequest): ClientHttp2Stream {
  const { method, path, headers, body, timeoutMs, signal } = request;
  // By default Node ends a DELETE without a body, so its preconditions would never be sent.
  const options = { endStream: body === undefined, signal };
  const stream = session.request({ ':method': method, ':path': path, ...headers }, options);
  if (body !== undefined) stream.end(body);
  limitDuration(stream, timeoutMs);
  return stream;
}

function responseOf(stream: ClientHttp2Stream): Promise<Response> {
  return new Promise((resolve, reject) => {
    const onEarlyClose = (): void => reject(new NetworkError('the connection was closed'));
    stream.on('error', reject).once('close', onEarlyClose);
    stream.once('response', (headers) => {
      stream.off('close', onEarlyClose);
      resolve({ status: Number(headers[':status']), headers, body: stream });
    });
  });
}
