import { isDeepStrictEqual } from 'node:util';
import type { StoredObject } from '../resource/object.ts';
import { exactObject } from './exact-object.ts';
import { additionsByHand } from './hand-edits.ts';
import { describeField } from './managed-fields.ts';
import type { PlannedWrite } from './transfer.ts';

/** Where an object is made exactly the template's, because the server refuses it with what others have left there. */
export interface Clearing {
  readonly exactPaths: readonly string[];
  /** The fields of `spec` with a person's additions that have been tried, one at a time. The last is in `exactPaths`. */
  readonly guesses: readonly string[];
}

export const NO_CLEARING: Clearing = { exactPaths: [], guesses: [] };

/** What to try after a refusal that names these fields. Nothing, if the refusal is about the template itself. */
export function nextClearing(
  step: PlannedWrite,
  live: StoredObject,
  last: Clearing,
  fields: readonly string[],
): Clearing | undefined {
  const { guesses } = last;
  const certain = last.exactPaths.filter((path) => path !== guesses.at(-1));
  const object = exactObject(step, live, certain);
  const changes = (paths: readonly string[]): boolean =>
    !isDeepStrictEqual(exactObject(step, live, [...certain, ...paths]), object);
  // First the fields that the server names, and then their neighbours, but never all of `spec` or `data`.
  const named = [fields, fields.map(parentOf)].map((paths) => paths.filter(isInner)).find(changes);
  if (named && guesses.length === 0) return { exactPaths: [...certain, ...named], guesses };
  // The server may name only `spec`, as for a budget with both minAvailable and maxUnavailable.
  const added = additionsByHand(live, 'elsewhere').fields.map((path) => describeField(path.slice(0, 2)));
  const guess =
    fields.length > 0 && added.find((path) => path.startsWith('spec.') && !guesses.includes(path) && changes([path]));
  return guess ? { exactPaths: [...certain, guess], guesses: [...guesses, guess] } : undefined;
}

function parentOf(path: string): string {
  return path.replace(/\.[^.]*$/, '');
}

function isInner(path: string): boolean {
  return path.includes('.') && !path.startsWith('metadata');
}
