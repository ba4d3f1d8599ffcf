import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';

export interface Message {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body: string | undefined;
  /** The longest gap that the answer may have, before or after its start. 0 is no limit. */
  readonly idleMs: number;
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

export function silence(ms: number): Error {
  return new Error(`no answer for ${ms / 1000}s`);
}
