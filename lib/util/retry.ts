import { setTimeout as sleep } from 'node:timers/promises';

/** What an attempt returns to be made again. */
export const TRY_AGAIN = Symbol('try again');

export interface RetrySchedule {
  /** The pause after the first attempt. By default there is none. */
  readonly delayMs?: number;
  /** If this is given, each pause is twice as long as the last, up to this limit. */
  readonly maxDelayMs?: number;
  /** Ends a pause at once. `retry` then throws the signal's reason. */
  readonly signal?: AbortSignal;
}

/**
 * Calls `attempt` until it returns something other than `TRY_AGAIN`, or throws. It passes the number of earlier
 * attempts. The attempt checks its own deadline, because only it can say what was still missing by then.
 */
export async function retry<Result>(
  { delayMs = 0, maxDelayMs = delayMs, signal }: RetrySchedule,
  attempt: (retries: number) => Promise<Result | typeof TRY_AGAIN>,
): Promise<Result> {
  for (let retries = 0; ; retries++) {
    const result = await attempt(retries);
    if (result !== TRY_AGAIN) return result;
    const pauseMs = Math.min(delayMs * 2 ** retries, maxDelayMs);
    if (pauseMs > 0) await sleep(pauseMs, undefined, { signal }).catch(() => signal?.throwIfAborted());
  }
}
