import { readdirSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, posix, resolve } from 'node:path';
import type Picomatch from 'picomatch';
import { InputError } from '../../errors.ts';
import type { Budget } from '../limits.ts';
import { countOccurrences, refuseReservedCharacters, withFileErrors } from '../text.ts';

const TEXT_PARTIAL = /(?<!\.ya?ml)\.hbs$/i;
/** Each wildcard multiplies the time that a failing match can take. */
const MAX_WILDCARDS = 5;

/** Returns the name and path of each partial that is not YAML: `nginx.conf.hbs` is called `nginx.conf`. */
export function textPartialsIn(folder: string, budget: Budget): [name: string, path: string][] {
  return filesBelow(folder, Infinity, budget)
    .filter((path) => TEXT_PARTIAL.test(path))
    .map((path) => [path.replace(TEXT_PARTIAL, ''), join(folder, path)]);
}

/** Returns the files that match a glob pattern, in name order. Their paths start as the pattern does. */
export function filesMatching(pattern: string, folder: string, budget: Budget): string[] {
  // Few templates need this library, so the others don't wait for it to load.
  const picomatch = createRequire(import.meta.url)('picomatch') as typeof Picomatch;
  const { base, glob } = picomatch.scan(pattern);
  if (
    countOccurrences('*', glob.replaceAll('**', '*')) > MAX_WILDCARDS ||
    /[()]|^!/.test(glob) ||
    pattern.startsWith('!')
  ) {
    throw new InputError(`a pattern may have ?, [a-z], {a,b}, and up to ${MAX_WILDCARDS} of * and **.`);
  }
  const start = resolve(folder, base);
  const stats = withFileErrors(start, () => statSync(start, { throwIfNoEntry: false }));
  if (glob === '') return stats?.isFile() ? [pattern] : [];
  if (!stats?.isDirectory()) return [];
  const isMatch = picomatch(glob);
  return filesBelow(start, glob.includes('**') ? Infinity : countOccurrences('/', glob), budget)
    .filter((path) => isMatch(path))
    .map((path) => refuseReservedCharacters(posix.join(base, path), path));
}

/** Lists the files that are not hidden, down to `depth` subfolders. The system's limit on links ends a loop of them. */
function filesBelow(folder: string, depth: number, budget: Budget): string[] {
  const entries = withFileErrors(folder, () => readdirSync(folder, { withFileTypes: true }));
  budget.spend('files', entries.length + 1, folder);
  return entries
    .filter(({ name }) => !name.startsWith('.'))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((entry) => {
      if (entry.isFile()) return [entry.name];
      const path = join(folder, entry.name);
      if (!withFileErrors(path, () => statSync(path)).isDirectory()) return [entry.name];
      return depth === 0 ? [] : filesBelow(path, depth - 1, budget).map((inner) => `${entry.name}/${inner}`);
    });
}
