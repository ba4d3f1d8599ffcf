import { isProxy } from 'node:util/types';
import { inputErrorAt } from '../../errors.ts';
import { type Fields, isFields } from '../../resource/object.ts';
import { closestMatch } from '../../util/text.ts';
import type { Block } from './syntax.ts';

/** A value that decides a block, or an argument of `and`, `or` or `not`. */
export interface Condition {
  readonly place: string;
  /** The value as the template writes it. */
  readonly name: string;
  /** There is none outside a block's head, as in `enabled: {{not paused}}`. */
  readonly block?: Block;
}

/** Where a condition looked for its value: it followed `keys`, starting from `holder`. */
export interface Search {
  readonly holder: unknown;
  readonly keys: readonly string[];
  /** Whether the path starts with a plain name, and not with `this`, `@root` or a block parameter. */
  readonly isBareName?: boolean;
}

interface Surroundings {
  readonly bindings: Fields;
  readonly hasOnlyArguments?: boolean;
  readonly holdsObjects: (block: Block) => boolean;
}

export const BOOLEAN_WORD = /^\s*(true|false|yes|no|y|n|on|off)\s*$/i;

/** Refuses text such as `no`. Any text is true in a condition, whatever it says. */
export function refuseBooleanText({ place, name }: Condition, value: unknown): void {
  const text = Buffer.isBuffer(value) ? value.toString() : value;
  if (typeof text !== 'string' || !(BOOLEAN_WORD.test(text) || text === 'null')) return;
  throw inputErrorAt(
    place,
    `${name} is a string that spells ${text === 'null' ? 'null' : 'a boolean'}, and a condition takes every such string as true. ` +
      'Set it to true or false without quotes, or compare it with eq.',
  );
}

/** Refuses a missing value, unless it is an absent key of an existing map and no whole object depends on it. */
export function checkMissing(condition: Condition, search: Search, surroundings: Surroundings): void {
  const { place, name, block } = condition;
  const { holder, key } = deadEnd(search);
  const isUndefinedName = holder === search.holder && startsAtRoot(search, surroundings);
  if (!isUndefinedName && (block === undefined || !surroundings.holdsObjects(block))) return;
  const known = { ...(isUndefinedName && surroundings.bindings), ...(isFields(holder) && holder) };
  const nearest = closestMatch(
    key,
    Object.keys(known).filter((other) => other !== key),
  );
  const problem = isUndefinedName ? 'is not defined' : 'is not defined, and whole objects depend on this condition';
  const suggestion = nearest === undefined ? '' : ` Did you mean ${nearest}?`;
  const advice = isUndefinedName ? 'Set it with --bindings' : 'Set it to true or false';
  throw inputErrorAt(
    place,
    `${name} ${problem}.${suggestion} ${advice}, or write (default ${name} false) if it is optional.`,
  );
}

/** The last value that the search found, and the key that this value lacks. */
function deadEnd(search: Search): { holder: unknown; key: string } {
  let { holder } = search;
  for (const key of search.keys) {
    if (!isFields(holder) || !Object.hasOwn(holder, key) || holder[key] === undefined) return { holder, key };
    holder = holder[key];
  }
  return { holder, key: '' };
}

/** Whether the search began among the bindings and arguments, and not in a map or item that may lack a key. */
function startsAtRoot({ holder, isBareName }: Search, { bindings, hasOnlyArguments }: Surroundings): boolean {
  // In a loop over strings, a bare name can't be a field of the item.
  if (!isFields(holder)) return holder === undefined || (isBareName === true && typeof holder !== 'object');
  return isTopContext(holder, bindings) || (hasOnlyArguments === true && isProxy(holder));
}

/** Whether this is the map of bindings, or the copy of it that Handlebars gives a partial with its arguments added. */
function isTopContext(holder: Fields, bindings: Fields): boolean {
  if (holder === bindings) return true;
  const keys = new Set(Object.keys(holder));
  return Object.keys(bindings).every((name) => keys.has(name));
}
