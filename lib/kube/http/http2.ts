import { connect, type ClientHttp2Session, type ClientHttp2Stream, type Settings } from 'node:http2';
import type { TLSSocket } from 'node:tls';
import { limitDuration, type Answer, type Channel, type Message } from './channel.ts';

/** The API server's limit. A stream beyond it would wait in silence. */
const MAX_STREAMS = 100;
/** With Node's default of 64 KiB, a large list takes a round trip for every 64 KiB. */
const WINDOW_BYTES = 16 * 2 ** 20;
const BEATS = 3;

export function http2Channel(origin: string, socket: TLSSocket, silenceMs: number): Channel {
  const settings = { initialWindowSize: WINDOW_BYTES, enablePush: false };
  const session = connect(origin, { createConnection: () => socket, settings, maxSessionMemory: 1024 });
  let limit = MAX_STREAMS;
  let streams = 0;
  session.on('error', () => {}); // Each of its streams reports the error.
  session.once('connect', () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
  session.on('remoteSettings', ({ maxConcurrentStreams = MAX_STREAMS }: Settings) => {
    // Some gateways allow fewer. A limit of none would only make the pool dial without end.
    limit = Math.max(1, Math.min(maxConcurrentStreams, MAX_STREAMS));
  });

  const close = (error?: Error): void => {
    session.destroy(error);
    // A session says goodbye first, which takes for ever if nobody listens.
    socket.destroy();
  };
  whenSilent(session, socket, silenceMs, () => close(new Error(`no answer for ${silenceMs / 1000}s`)));

  return {
    // After a GOAWAY the session is closed to new streams, and those that the server has accepted go on.
    hasRoom: () => streams < limit && !session.closed && !session.destroyed,
    isClosed: () => socket.destroyed,
    close,
    send(message) {
      const stream = start(session, message);
      streams++;
      return answerTo(stream.once('close', () => streams--));
    },
  };
}

/** A NAT or a load balancer can forget a connection without telling either end. Only a ping finds that out. */
function whenSilent(session: ClientHttp2Session, socket: TLSSocket, silenceMs: number, giveUp: () => void): void {
  let bytesRead = socket.bytesRead;
  let quietBeats = 0;
  const timer = setInterval(() => {
    quietBeats = socket.bytesRead === bytesRead ? quietBeats + 1 : 0;
    bytesRead = socket.bytesRead;
    if (quietBeats === 1 && !session.destroyed) session.ping(() => {});
    if (quietBeats === BEATS) giveUp();
  }, silenceMs / BEATS).unref();
  socket.once('close', () => clearInterval(timer));
}

function start(session: ClientHttp2Session, message: Message): ClientHttp2Stream {
  const { method, path, headers, body, timeoutMs, signal } = message;
  // Left to itself, Node ends a DELETE at once, and its preconditions are never sent.
  const options = { endStream: body === undefined, signal };
  const stream = session.request({ ':method': method, ':path': path, ...headers }, options);
  if (body !== undefined) stream.end(body);
  limitDuration(stream, timeoutMs);
  return stream;
}

function answerTo(stream: ClientHttp2Stream): Promise<Answer> {
  return new Promise((resolve, reject) => {
    stream.once('response', (headers) => resolve({ status: Number(headers[':status']), headers, body: stream }));
    stream.on('error', reject).once('close', () => reject(new Error('the connection was closed')));
  });
}
