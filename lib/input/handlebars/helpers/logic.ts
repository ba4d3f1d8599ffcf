import { InputError } from '../../../errors.ts';
import { toJson } from '../../../util/json.ts';
import { BooleanWord } from '../../bindings/boolean-words.ts';
import { BOOLEAN_STRING } from '../conditions.ts';
import { asText, asValue } from '../helper-result.ts';
import { type Helpers, unwrapped } from './helper.ts';

export const LOGIC_HELPERS: Helpers = {
  default: {
    usage: 'VALUE FALLBACK',
    takesOptional: true,
    call: ([value, other]) => (isAbsent(value) ? other : value),
  },
  required: { usage: 'VALUE MESSAGE', takesOptional: true, call: required },
  fail: { usage: 'MESSAGE', call: ([message]) => required([undefined, message]) },
  optional: { usage: 'VALUE', use: 'optional keys', call: ([value]) => value ?? null },
  isDefined: { usage: 'VALUE', use: 'optional', call: ([value]) => value !== undefined },
  isSet: { usage: 'VALUE', use: 'optional keys', call: ([value]) => isSet(value) },
  firstSet: {
    usage: 'VALUE VALUE …',
    use: 'optional keys',
    call: (values) => values.find(isSet) ?? values.at(-1) ?? null,
  },
  typeOf: { usage: 'VALUE', call: ([value]) => typeOf(unwrapped(value)) },
  eq: { usage: 'VALUE VALUE', call: ([a, b]) => areEqual(a, b) },
  ne: { usage: 'VALUE VALUE', call: ([a, b]) => !areEqual(a, b) },
  and: { usage: 'VALUE …', use: 'condition', call: (values) => values.every(isTruthy) },
  or: { usage: 'VALUE …', use: 'condition', call: (values) => values.some(isTruthy) },
  not: { usage: 'VALUE', use: 'condition', call: ([value]) => !isTruthy(value) },
};

function typeOf(value: unknown): string {
  if (value === null) return 'null';
  if (typeof value === 'string' || Buffer.isBuffer(value)) return 'text';
  if (typeof value === 'object') return Array.isArray(value) ? 'list' : 'map';
  return typeof value === 'boolean' ? 'boolean' : 'number';
}

/** Applies Ruby's test, in which 0, "" and [] are true. */
function isSet(value: unknown): boolean {
  return (unwrapped(value) ?? false) !== false;
}

function isAbsent(value: unknown): boolean {
  return value === undefined || value === null || value === '';
}

/** Applies the same test as Handlebars' own `if`. */
export function isTruthy(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

/** Compares two values. Scalars are compared as text, so that `--bindings n=3` equals `"3"` in a template. */
export function areEqual(a: unknown, b: unknown): boolean {
  const comparable = (value: unknown): string => (typeof value === 'object' ? toJson(value) : asText(value));
  // If `country: no` is compared with a string, it was meant as text. `asText` throws the error that says so.
  const operand = (value: unknown, other: unknown): unknown =>
    value instanceof BooleanWord && typeof other === 'string' ? asText(value) : asValue(value);
  if (isMisspeltBoolean(a, b) || isMisspeltBoolean(b, a)) {
    throw new InputError('a string that spells a boolean is compared with true or false. Set it to true or false.');
  }
  return comparable(operand(a, b)) === comparable(operand(b, a));
}

function isMisspeltBoolean(text: unknown, other: unknown): boolean {
  return (
    typeof other === 'boolean' && typeof text === 'string' && BOOLEAN_STRING.test(text) && !/^(true|false)$/.test(text)
  );
}

function required([value, message]: readonly unknown[]): unknown {
  if (isAbsent(value)) throw new InputError(asText(message));
  return value;
}
