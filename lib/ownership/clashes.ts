import { isDeepStrictEqual } from 'node:util';
import type { StoredObject } from '../resource/object.ts';
import { exactObject } from './exact-object.ts';
import { additionsByHand } from './hand-edits.ts';
import { describeField } from './managed-fields.ts';
import type { PlannedWrite } from './transfer.ts';

/** The paths at which other managers' fields are dropped, because the server rejects them alongside the template's. */
export interface ClearedPaths {
  readonly exactPaths: readonly string[];
  /** The manually edited fields of `spec` that have been tried, one at a time. The last one is also in `exactPaths`. */
  readonly guesses: readonly string[];
}

export const NO_CLEARED_PATHS: ClearedPaths = { exactPaths: [], guesses: [] };

/**
 * Returns the paths to clear next, after the server has rejected a write because of `fields`. Returns undefined if no
 * more clearing would help, which means that the template itself is invalid.
 */
export function nextPathsToClear(
  step: PlannedWrite,
  live: StoredObject,
  last: ClearedPaths,
  fields: readonly string[],
): ClearedPaths | undefined {
  const { guesses } = last;
  const confirmed = last.exactPaths.filter((path) => path !== guesses.at(-1));
  const object = exactObject(step, live, confirmed);
  const changesObject = (paths: readonly string[]): boolean =>
    !isDeepStrictEqual(exactObject(step, live, [...confirmed, ...paths]), object);
  // Try the fields that the server names, then their parents, but never a top-level field such as `spec` or `data`.
  const named = [fields, fields.map(parentOf)].map((paths) => paths.filter(isNestedField)).find(changesObject);
  if (named && guesses.length === 0) return { exactPaths: [...confirmed, ...named], guesses };
  if (fields.length === 0) return undefined;
  // The server may name only `spec`, as for a PodDisruptionBudget with both minAvailable and maxUnavailable.
  const added = additionsByHand(live, 'elsewhere').fields.map((path) => describeField(path.slice(0, 2)));
  const guess = added.find((path) => path.startsWith('spec.') && !guesses.includes(path) && changesObject([path]));
  return guess ? { exactPaths: [...confirmed, guess], guesses: [...guesses, guess] } : undefined;
}

function parentOf(path: string): string {
  return path.replace(/\.[^.]*$/, '');
}

function isNestedField(path: string): boolean {
  return path.includes('.') && !path.startsWith('metadata');
}
