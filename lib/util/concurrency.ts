import { setImmediate } from 'node:timers/promises';
import pMap from 'p-map';
import { InputError, mapReportingAll } from '../errors.ts';

const TURN_MS = 10;

/** `mapReportingAll` that lets the event loop run now and then, so that a connection can open in the meantime. */
export async function mapYielding<Item, Result>(
  items: Iterable<Item>,
  transform: (item: Item) => Result | Promise<Result>,
): Promise<Result[]> {
  const outcomes: (Result | InputError)[] = [];
  let turnStart = Date.now();
  for (const item of items) {
    try {
      outcomes.push(await transform(item));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      outcomes.push(error);
    }
    if (Date.now() - turnStart < TURN_MS) continue;
    await setImmediate();
    turnStart = Date.now();
  }
  return mapReportingAll(outcomes, (outcome) => {
    if (outcome instanceof InputError) throw outcome;
    return outcome;
  });
}

/** Stops waiting for work that others share, and that must therefore go on. */
export function untilAborted<Result>(work: Promise<Result>, signal: AbortSignal): Promise<Result> {
  return new Promise((resolve, reject) => {
    const stop = (): void => reject(signal.reason as Error);
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
  });
}

/** The cluster's queue limits requests. This limits the work that is begun, so that a failure can stop the rest. */
const MAX_OBJECTS_IN_PROGRESS = 64;

/** Runs `work` for several items at a time. Once one has thrown, no further one starts. */
export function mapConcurrently<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  return pMap(items, (item) => work(item), { concurrency: MAX_OBJECTS_IN_PROGRESS }) as Promise<Result[]>;
}
