import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { Readable, Writable } from 'node:stream';
import { NetworkError } from './classify-error.ts';

export interface HttpRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body: string | undefined;
  /** How long the request may take, including its response's body, so that a trickling response can't last forever. */
  readonly timeoutMs: number | undefined;
  readonly signal: AbortSignal;
}

export interface Response {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** Destroying this stream cancels the request. */
  readonly body: Readable;
}

/** Sends requests to the server, over either HTTP/2 or HTTP/1.1. */
export interface Channel {
  readonly hasRoom: () => boolean;
  readonly isClosed: () => boolean;
  readonly send: (request: HttpRequest) => Promise<Response>;
  readonly close: () => void;
}

/** Destroys a request that is still open after `timeoutMs`. */
export function limitDuration(request: Writable, timeoutMs: number | undefined): void {
  if (timeoutMs === undefined) return;
  const giveUp = (): unknown => request.destroy(new NetworkError(`no complete response within ${timeoutMs / 1000}s`));
  // This timer keeps the process alive. A connection that has died silently does not, and the run would just end.
  const timer = setTimeout(giveUp, timeoutMs);
  request.once('close', () => clearTimeout(timer));
}
