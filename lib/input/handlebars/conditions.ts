import { isProxy } from 'node:util/types';
import { inputErrorAt } from '../../errors.ts';
import { type Fields, isFields } from '../../resource/object.ts';
import { closestMatch } from '../../util/text.ts';
import type { Block } from './syntax.ts';

/** A value that decides a block, or an argument of `and`, `or` or `not`. */
export interface Condition {
  readonly location: string;
  /** The expression as it is written in the template. */
  readonly name: string;
  /** The block that it decides. Absent outside a block's opening tag, as in `enabled: {{not paused}}`. */
  readonly block?: Block;
}

/** How a condition's value was looked up: by following `keys`, starting from `holder`. */
export interface KeyLookup {
  readonly holder: unknown;
  readonly keys: readonly string[];
  /** Whether the path starts with a plain name, and not with `this`, `@root` or a block parameter. */
  readonly isBareName?: boolean;
}

interface ConditionScope {
  readonly bindings: Fields;
  readonly hasOnlyArguments?: boolean;
  readonly holdsObjects: (block: Block) => boolean;
}

export const BOOLEAN_STRING = /^\s*(true|false|yes|no|y|n|on|off)\s*$/i;

/** Throws for a string such as "no" or "null", because a condition treats every non-empty string as true. */
export function refuseBooleanText({ location, name }: Condition, value: unknown): void {
  const text = Buffer.isBuffer(value) ? value.toString() : value;
  if (typeof text !== 'string' || !(BOOLEAN_STRING.test(text) || text === 'null')) return;
  throw inputErrorAt(
    location,
    `${name} is a string that spells ${text === 'null' ? 'null' : 'a boolean'}, and a condition takes every such string as true. ` +
      'Set it to true or false without quotes, or compare it with eq.',
  );
}

/** Throws for a missing value, unless it is an absent key of an existing map and the block holds no whole objects. */
export function checkMissing(condition: Condition, lookup: KeyLookup, scope: ConditionScope): void {
  const { location, name, block } = condition;
  const { holder, key } = findMissingKey(lookup);
  const isUndefinedName = holder === lookup.holder && startsAtRoot(lookup, scope);
  if (!isUndefinedName && (block === undefined || !scope.holdsObjects(block))) return;
  const known = { ...(isUndefinedName ? scope.bindings : {}), ...(isFields(holder) ? holder : {}) };
  const nearest = closestMatch(
    key,
    Object.keys(known).filter((other) => other !== key),
  );
  const problem = isUndefinedName ? 'is not defined' : 'is not defined, and whole objects depend on this condition';
  const suggestion = nearest === undefined ? '' : ` Did you mean ${nearest}?`;
  const advice = isUndefinedName ? 'Set it with --bindings' : 'Set it to true or false';
  throw inputErrorAt(
    location,
    `${name} ${problem}.${suggestion} ${advice}, or write (default ${name} false) if it is optional.`,
  );
}

/** Returns the last value that the lookup reached, and the key that is missing from it. */
function findMissingKey(lookup: KeyLookup): { holder: unknown; key: string } {
  let { holder } = lookup;
  for (const key of lookup.keys) {
    if (!isFields(holder) || !Object.hasOwn(holder, key) || holder[key] === undefined) return { holder, key };
    holder = holder[key];
  }
  return { holder, key: '' };
}

/** Checks whether the lookup started at the bindings or a partial's arguments, and not at a map or loop item. */
function startsAtRoot({ holder, isBareName }: KeyLookup, { bindings, hasOnlyArguments }: ConditionScope): boolean {
  // In a loop over strings, a bare name can't be a field of the item.
  if (!isFields(holder)) return holder === undefined || (isBareName === true && typeof holder !== 'object');
  return isTopContext(holder, bindings) || (hasOnlyArguments === true && isProxy(holder));
}

/**
 * Checks whether this is the bindings map, or the copy of it that Handlebars passes to a partial with its arguments.
 */
function isTopContext(holder: Fields, bindings: Fields): boolean {
  if (holder === bindings) return true;
  const keys = new Set(Object.keys(holder));
  return Object.keys(bindings).every((name) => keys.has(name));
}
