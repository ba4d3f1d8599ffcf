import { setImmediate } from 'node:timers/promises';
import { InputError, mapReportingAll } from '../errors.ts';

const TURN_MS = 10;

/** `mapReportingAll` that lets the event loop run now and then, so that a connection can open in the meantime. */
export async function mapInTurns<Item, Result>(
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
