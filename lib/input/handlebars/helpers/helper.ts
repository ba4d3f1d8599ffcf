import { InputError } from '../../../errors.ts';
import type { Warn } from '../../../events.ts';
import { type Fields, isFields } from '../../../resource/object.ts';
import type { Budget } from '../../limits.ts';
import { encryptedError, isEncrypted } from '../../secrets/sops.ts';
import { asText, HelperResult } from '../helper-result.ts';

/**
 * How a value is used, which decides what happens if it is missing: `required` throws, `optional` doesn't, and
 * `optional keys` throws only if the name that starts the path is undefined. `condition` follows the rules in
 * conditions.ts. `lookup in condition` is for the map and key of a `lookup` inside a condition. It follows the same
 * rules, but allows strings such as "no".
 */
export type Use = 'required' | 'optional' | 'optional keys' | 'condition' | 'lookup in condition';

/** What a helper can reach besides its arguments. */
export interface Tools {
  readonly location: string;
  readonly budget: Budget;
  readonly warn: Warn;
  readonly readFile: (name: string) => Buffer;
  readonly findFiles: (pattern: string) => readonly string[];
  /** Renders a partial as text, or as the YAML value that it holds. */
  readonly renderPartial: (name: string, args: Fields, form: 'text' | 'value') => unknown;
}

export interface Helper {
  /** The arguments as error messages show them: one word for each, `[WORD]` if optional, and `…` for any number more. */
  readonly usage: string;
  /** Whether the first argument may be a missing value. */
  readonly takesOptional?: boolean;
  /** How every argument is used. The default is `required`. */
  readonly use?: Use;
  /** Whether it takes `key=value` arguments. `call` receives them last, each key followed by its value. */
  readonly takesNamed?: boolean;
  /** The error if the result is missing where a value is required. */
  readonly whenMissing?: string;
  readonly call: (args: readonly unknown[], tools: Tools) => unknown;
}

export type Helpers = Readonly<Record<string, Helper>>;

/** Returns the value behind the result of a helper such as `toJson`. Unlike `asValue`, it doesn't look inside. */
export function unwrapped(value: unknown): unknown {
  return value instanceof HelperResult ? value.value() : value;
}

/** Returns an argument as text. It refuses a SOPS value, because a helper's changes could hide that it is encrypted. */
export function textOf(value: unknown): string {
  const text = asText(value);
  if (isEncrypted(text)) throw encryptedError('the argument of a helper');
  return text;
}

export function numberOf(value: unknown): number {
  const text = asText(value);
  if (text.trim() === '' || Number.isNaN(Number(text))) throw new InputError('a number is needed here.');
  return Number(text);
}

export function integerOf(value: unknown): number {
  const number = numberOf(value);
  if (!Number.isSafeInteger(number)) throw new InputError('a whole number is needed here.');
  return number;
}

/** Returns an argument as a list, and counts a step for each item, since the helper will visit them. */
export function listOf(value: unknown, { budget, location }: Tools): readonly unknown[] {
  const list = unwrapped(value);
  if (!Array.isArray(list)) throw new InputError('a list is needed here.');
  budget.spend('steps', list.length, location);
  return list;
}

/** Returns an argument as a map, and counts a step for each key, since the helper will visit them. */
export function mapOf(value: unknown, { budget, location }: Tools): Fields {
  const map = unwrapped(value);
  if (!isFields(map)) throw new InputError('a map is needed here.');
  budget.spend('steps', Object.keys(map).length, location);
  return map;
}

/** Makes a map from keys and values that alternate. */
export function mapFromPairs(args: readonly unknown[]): Fields {
  if (args.length % 2 !== 0) throw new InputError('each key needs a value. Write key=value.');
  return Object.fromEntries(args.flatMap((key, index) => (index % 2 === 0 ? [[textOf(key), args[index + 1]]] : [])));
}

/**
 * Counts a new map or list against the limits at its full size. `(list a a)` takes no memory, but repeating it doubles
 * what is printed.
 */
export function counted<Value>(root: Value, { budget, location }: Tools): Value {
  let characters = 0;
  const visit = (wrapped: unknown): void => {
    const value = unwrapped(wrapped);
    budget.spend('steps', 1, location);
    if (typeof value === 'string' || Buffer.isBuffer(value)) characters += value.length;
    else if (Array.isArray(value)) value.forEach(visit);
    else if (isFields(value)) Object.entries(value).flat().forEach(visit);
  };
  visit(root);
  budget.check('rendered', characters, location);
  return root;
}
