import { readdirSync, statSync } from 'node:fs';
import { join, posix, resolve } from 'node:path';
import { InputError } from '../../errors.ts';
import type { Budget } from '../limits.ts';
import { countOccurrences, refuseReservedCharacters, withFileErrors } from '../text.ts';

const TEXT_PARTIAL = /(?<!\.ya?ml)\.hbs$/i;
/** Each wildcard multiplies the time that a failing match can take. */
const MAX_WILDCARDS = 5;
/** Node expands a pattern's braces into every combination, so twenty pairs would take minutes. */
const MAX_COMBINATIONS = 100;
/** Matches negations, groups, escapes and ranges in braces, none of which the manual offers. */
const UNSUPPORTED = /^!|[()\\]|\{-?\w+\.\.-?\w/;

/** Returns the name and path of each partial that is not YAML: `nginx.conf.hbs` is called `nginx.conf`. */
export function textPartialsIn(folder: string, budget: Budget): [name: string, path: string][] {
  return filesBelow(folder, Infinity, budget)
    .filter((path) => TEXT_PARTIAL.test(path))
    .map((path) => [path.replace(TEXT_PARTIAL, ''), join(folder, path)]);
}

/** Returns the files that match a glob pattern, in name order. Their paths start as the pattern does. */
export function filesMatching(pattern: string, folder: string, budget: Budget): string[] {
  const { base, glob } = splitPattern(pattern);
  if (pattern.startsWith('!') || !isSupported(glob)) {
    throw new InputError(
      `a pattern may have ?, [a-z], {a,b} in up to ${MAX_COMBINATIONS} combinations, and up to ${MAX_WILDCARDS} of * and **.`,
    );
  }
  const start = resolve(folder, base);
  const stats = withFileErrors(start, () => statSync(start, { throwIfNoEntry: false }));
  if (glob === '') return stats?.isFile() ? [pattern] : [];
  if (!stats?.isDirectory()) return [];
  return filesBelow(start, glob.includes('**') ? Infinity : countOccurrences('/', glob), budget)
    .filter((path) => posix.matchesGlob(path, glob))
    .map((path) => refuseReservedCharacters(posix.join(base, path), path));
}

/** Splits a pattern before its first segment that has a wildcard. Only the folder before that has to be listed. */
function splitPattern(pattern: string): { base: string; glob: string } {
  const wildcard = pattern.search(/[*?[{(]/);
  if (wildcard < 0) return { base: pattern, glob: '' };
  const start = pattern.lastIndexOf('/', wildcard) + 1;
  return { base: pattern.slice(0, start), glob: pattern.slice(start) };
}

function isSupported(glob: string): boolean {
  const wildcards = countOccurrences('*', glob.replaceAll('**', '*'));
  const combinations = glob.split('{').reduce((product, part) => product * (countOccurrences(',', part) + 1), 1);
  return wildcards <= MAX_WILDCARDS && combinations <= MAX_COMBINATIONS && !UNSUPPORTED.test(glob);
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
