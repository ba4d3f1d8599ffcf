import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { Readable, Writable } from 'node:stream';

export interface Message {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body: string | undefined;
  /** How long the whole exchange may take, so that an answer can't trickle for ever. */
  readonly timeoutMs: number | undefined;
  readonly signal: AbortSignal;
}

export interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Destroying it cancels the request. */
  readonly body: Readable;
}

/** A way to exchange messages with the server, in either version of HTTP. */
export interface Channel {
  readonly hasRoom: () => boolean;
  readonly isClosed: () => boolean;
  readonly send: (message: Message) => Promise<Answer>;
  readonly close: () => void;
}

/** Destroys a request that is still open after `timeoutMs`. */
export function limitDuration(request: Writable, timeoutMs: number | undefined): void {
  if (timeoutMs === undefined) return;
  const giveUp = (): unknown => request.destroy(new Error(`no complete answer within ${timeoutMs / 1000}s`));
  const timer = setTimeout(giveUp, timeoutMs).unref();
  request.once('close', () => clearTimeout(timer));
}
