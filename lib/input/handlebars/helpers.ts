import { InputError } from '../../errors.ts';
import { sha256, toJson } from '../../util/json.ts';
import { isFields } from '../../resource/object.ts';
import { BooleanWord } from '../bindings/boolean-words.ts';
import { BOOLEAN_STRING } from './conditions.ts';
import { asText, asValue, HelperResult } from './helper-result.ts';
import { encryptedError, isEncrypted } from '../secrets/sops.ts';
import { toYaml } from '../yaml/parse.ts';

export interface Helper {
  /** The arguments as error messages show them: one word for each, and `…` for any number more. */
  readonly usage: string;
  /** Whether the first argument may be a missing value. */
  readonly takesOptional?: boolean;
  /** Whether each argument is a condition. */
  readonly takesConditions?: boolean;
  readonly call: (args: readonly unknown[], readFile: (name: string) => Buffer) => unknown;
}

export const HELPERS = new Map<string, Helper>([
  ['quote', { usage: 'VALUE', call: ([value]) => serialized(asText(value), toJson) }],
  ['toJson', { usage: 'VALUE', call: ([value]) => serialized(asValue(value), toJson) }],
  ['toYaml', { usage: 'VALUE', call: ([value]) => yamlOf(asValue(value)) }],
  ['base64', { usage: 'VALUE', call: base64 }],
  ['sha256', { usage: 'VALUE', call: ([value]) => sha256(bytesOf(value)) }],
  ['file', { usage: 'PATH', call: ([name], readFile) => readFile(asText(name)) }],
  ['concat', { usage: 'VALUE …', call: (values) => values.map(asText).join('') }],
  ['truncate', { usage: 'VALUE LENGTH', call: truncate }],
  [
    'default',
    { usage: 'VALUE FALLBACK', takesOptional: true, call: ([value, other]) => (isAbsent(value) ? other : value) },
  ],
  ['required', { usage: 'VALUE MESSAGE', takesOptional: true, call: required }],
  ['eq', { usage: 'VALUE VALUE', call: ([a, b]) => areEqual(a, b) }],
  ['ne', { usage: 'VALUE VALUE', call: ([a, b]) => !areEqual(a, b) }],
  ['lt', comparison((a, b) => a < b)],
  ['le', comparison((a, b) => a <= b)],
  ['gt', comparison((a, b) => a > b)],
  ['ge', comparison((a, b) => a >= b)],
  ['and', { usage: 'VALUE …', takesConditions: true, call: (values) => values.every(isTruthy) }],
  ['or', { usage: 'VALUE …', takesConditions: true, call: (values) => values.some(isTruthy) }],
  ['not', { usage: 'VALUE', takesConditions: true, call: ([value]) => !isTruthy(value) }],
]);

function bytesOf(value: unknown): Buffer {
  return Buffer.isBuffer(value) ? value : Buffer.from(asText(value));
}

/** Encodes a value as base64. It checks for SOPS values first, because they can't be recognized after encoding. */
function base64([value]: readonly unknown[]): string {
  const bytes = bytesOf(value);
  if (isEncrypted(bytes.toString('latin1'))) throw encryptedError('the argument of base64');
  return bytes.toString('base64');
}

function isAbsent(value: unknown): boolean {
  return value === undefined || value === null || value === '';
}

/** Applies the same test as Handlebars' own `if`. */
function isTruthy(value: unknown): boolean {
  return Array.isArray(value) ? value.length > 0 : Boolean(value);
}

/** Compares two values. Scalars are compared as text, so that `--bindings n=3` equals `"3"` in a template. */
function areEqual(a: unknown, b: unknown): boolean {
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

function numberOf(value: unknown): number {
  const text = asText(value);
  if (text.trim() === '' || Number.isNaN(Number(text))) throw new InputError('a number is needed here.');
  return Number(text);
}

function comparison(compare: (a: number, b: number) => boolean): Helper {
  return { usage: 'NUMBER NUMBER', call: ([a, b]) => compare(numberOf(a), numberOf(b)) };
}

function serialized(value: unknown, write: (value: unknown) => string, isBlock = false): HelperResult {
  return new HelperResult(
    () => value,
    () => write(value),
    isBlock,
  );
}

function yamlOf(value: unknown): HelperResult {
  return serialized(value, (data) => toYaml(data).slice(0, -1), Array.isArray(value) || isFields(value));
}

function required([value, message]: readonly unknown[]): unknown {
  if (isAbsent(value)) throw new InputError(asText(message));
  return value;
}

/** Truncates by code points, so that a surrogate pair is never cut in half. */
function truncate([value, length]: readonly unknown[]): string {
  return Array.from(asText(value)).slice(0, numberOf(length)).join('');
}
