import { connect, type ClientHttp2Session, type ClientHttp2Stream, type OutgoingHttpHeaders } from 'node:http2';
import type { ConnectionOptions } from 'node:tls';

/** The API server's limit. A stream beyond it would wait in silence. */
const STREAMS_PER_SESSION = 100;
/** With Node's default of 64 KiB, a large list takes a round trip for every 64 KiB. */
const WINDOW_BYTES = 16 * 2 ** 20;

/** HTTP/2 connections to one server: opened when needed, reused while they last. */
export class SessionPool {
  readonly #origin: string;
  readonly #openStreams = new Map<ClientHttp2Session, number>();

  constructor(origin: string) {
    this.#origin = origin;
  }

  request(headers: OutgoingHttpHeaders, body: string | undefined, tls: ConnectionOptions): ClientHttp2Stream {
    const session = this.#withRoom() ?? this.#connect(tls);
    // Left to itself, Node ends a DELETE at once, and its preconditions are never sent.
    const stream = session.request(headers, { endStream: body === undefined });
    if (body !== undefined) stream.end(body);
    this.#count(session, 1);
    return stream.once('close', () => this.#count(session, -1));
  }

  close(): void {
    for (const session of this.#openStreams.keys()) session.destroy();
  }

  #withRoom(): ClientHttp2Session | undefined {
    for (const [session, streams] of this.#openStreams) {
      if (streams < STREAMS_PER_SESSION && !session.closed && !session.destroyed) return session;
    }
    return undefined;
  }

  #connect(tls: ConnectionOptions): ClientHttp2Session {
    const settings = { initialWindowSize: WINDOW_BYTES, enablePush: false };
    const session = connect(this.#origin, { ...tls, settings, maxSessionMemory: 1024 });
    this.#openStreams.set(session, 0);
    session.once('connect', () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
    session.once('close', () => this.#openStreams.delete(session));
    return session.on('error', () => {}); // Each of its streams reports the error.
  }

  #count(session: ClientHttp2Session, change: number): void {
    const streams = this.#openStreams.get(session);
    if (streams !== undefined) this.#openStreams.set(session, streams + change);
  }
}
