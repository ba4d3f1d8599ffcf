import { setImmediate } from 'node:timers/promises';
import pMap from 'p-map';
import { InputError, mapReportingAll } from '../errors.ts';

const YIELD_INTERVAL_MS = 10;
/** Limits how many items are started, so that a failure can stop the rest. The client's queue limits the requests. */
const MAX_OBJECTS_IN_PROGRESS = 64;

/** Like `mapReportingAll`, but yields to the event loop regularly, so that a connection can open in the meantime. */
export async function mapYielding<Item, Result>(
  items: Iterable<Item>,
  transform: (item: Item) => Result | Promise<Result>,
): Promise<Result[]> {
  const outcomes: (Result | InputError)[] = [];
  let lastYield = Date.now();
  for (const item of items) {
    try {
      outcomes.push(await transform(item));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      outcomes.push(error);
    }
    if (Date.now() - lastYield < YIELD_INTERVAL_MS) continue;
    await setImmediate();
    lastYield = Date.now();
  }
  return mapReportingAll(outcomes, (outcome) => {
    if (outcome instanceof InputError) throw outcome;
    return outcome;
  });
}

/**
 * The functions to call when a signal aborts. Adding a listener to a signal takes longer with each that it has, and
 * thousands of queued requests share one signal.
 */
const waitersBySignal = new WeakMap<AbortSignal, Set<(reason: unknown) => void>>();

/** Waits for `work`, but rejects as soon as `signal` aborts. The work itself continues, since others may share it. */
export function untilAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(signal.reason as Error);
    const waiters = waitersBySignal.getOrInsert(signal, new Set());
    if (waiters.size === 0) signal.addEventListener('abort', rejectWaiters);
    waiters.add(reject);
    void work.then(resolve, reject).finally(() => {
      waiters.delete(reject);
      if (waiters.size === 0) signal.removeEventListener('abort', rejectWaiters);
    });
  });
}

function rejectWaiters(this: AbortSignal): void {
  for (const reject of waitersBySignal.get(this) ?? []) reject(this.reason);
}

/** Runs `work` for several items at a time. After one throws, no more are started. */
export function mapConcurrently<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
  concurrency = MAX_OBJECTS_IN_PROGRESS,
): Promise<Result[]> {
  return pMap(items, (item) => work(item), { concurrency }) as Promise<Result[]>;
}
