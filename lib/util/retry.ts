import { setTimeout as sleep } from 'node:timers/promises';

/** An attempt returns this to be repeated after the schedule's pause. */
export const TRY_AGAIN = Symbol('try again');

/** An attempt returns one of these to be repeated after a pause of its own choice, such as a server's Retry-After. */
export class TryAgainAfter {
  readonly pauseMs: number;

  constructor(pauseMs: number) {
    this.pauseMs = pauseMs;
  }
}

export interface RetrySchedule {
  /** The pause after the first attempt. By default there is none. */
  readonly delayMs?: number;
  /** If this is set, each pause is twice as long as the last, up to this limit. */
  readonly maxDelayMs?: number;
  /** Ends a pause at once. `retry` then throws the signal's reason. */
  readonly signal?: AbortSignal;
}

/**
 * Calls `attempt`, with the number of earlier attempts, until it throws or returns a result. The attempt checks its
 * own deadline, because only it can say what was still missing at that point.
 */
export async function retry<Result>(
  { delayMs = 0, maxDelayMs = delayMs, signal }: RetrySchedule,
  attempt: (retries: number) => Promise<Result | typeof TRY_AGAIN | TryAgainAfter>,
): Promise<Result> {
  for (let retries = 0; ; retries++) {
    const result = await attempt(retries);
    if (result !== TRY_AGAIN && !(result instanceof TryAgainAfter)) return result;
    const pauseMs = result instanceof TryAgainAfter ? result.pauseMs : Math.min(delayMs * 2 ** retries, maxDelayMs);
    if (pauseMs > 0) await sleep(pauseMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
  }
}
