import { FAILSAFE_SCHEMA, Type, type Schema, type TypeConstructorOptions } from 'js-yaml';

// kubectl reads a dialect between YAML 1.1 and 1.2: it has octals and yes/no, but no timestamps and no base 60.
const WORDS = new Map<string, boolean | null>([
  ...['', '~', 'null', 'Null', 'NULL'].map((word) => [word, null] as const),
  ...['y', 'Y', 'yes', 'Yes', 'YES', 'on', 'On', 'ON', 'true', 'True', 'TRUE'].map((word) => [word, true] as const),
  ...['n', 'N', 'no', 'No', 'NO', 'off', 'Off', 'OFF', 'false', 'False', 'FALSE'].map((word) => [word, false] as const),
]);
/** Matches YAML 1.1's other spellings of true and false, anywhere in a text. */
export const YES_NO_WORD = /\b(y|n|yes|no|on|off)\b/i;
/** The tag of an unquoted null, boolean or number. */
export const PLAIN_TAG = 'tag:yaml.org,2002:plain';
const LONGEST_WORD = 'false'.length;
const NINE = '9'.charCodeAt(0);
/** Matches the common case: a decimal integer that is small enough not to need a BigInt. */
const SMALL_INTEGER = /^(0|[1-9]\d{0,14})$/;
const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[bB][01]+|0[oO][0-7]+|0[0-7]*|[1-9]\d{0,19})$/;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;
const NOT_FINITE = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;

/** Returns the number that kubectl reads from an unquoted scalar, or undefined if kubectl reads a string. */
function readNumber(text: string): number | bigint | undefined {
  // Fast path: signs, the dot and digits all have lower character codes than letters.
  if (text.charCodeAt(0) > NINE || !/^[-+.\d]/.test(text)) return undefined;
  if (SMALL_INTEGER.test(text)) return Number(text);
  if (NOT_FINITE.test(text)) return NaN;
  const plain = text.replaceAll(text.startsWith('.') ? /(?<=\d)_(?=\d)/g : '_', '');
  const float = FLOAT.test(plain) ? Number(plain) : NaN;
  return readInteger(plain) ?? (Number.isFinite(float) ? float : undefined);
}

function readInteger(text: string): number | bigint | undefined {
  // kubectl also takes a sign after 0b.
  const [, sign, digits] = INTEGER.exec(text.replace(/^0b([-+])/, (_, innerSign: string) => `${innerSign}0b`)) ?? [];
  if (digits === undefined) return undefined;
  const value = BigInt(digits.replace(/^0(?=\d)/, '0o')) * (sign === '-' ? -1n : 1n);
  if (value < -(2n ** 63n) || value >= 2n ** 64n) return undefined;
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}

/**
 * Returns the number only if it prints exactly as it was typed. `1.10`, `007` and `1234e56` don't, and are probably a
 * version, a code and a SHA.
 */
export function readExactNumber(text: string): number | bigint | undefined {
  const value = readNumber(text);
  return String(value) === text ? value : undefined;
}

function scalarType(tag: string, read: (text: string) => unknown, dumpOptions?: TypeConstructorOptions): Type {
  return new Type(`tag:yaml.org,2002:${tag}`, {
    kind: 'scalar',
    resolve: (text: string | null) => read(text ?? '~') !== undefined,
    construct: (text: string | null) => read(text ?? '~'),
    ...dumpOptions,
  });
}

function schemaWith(number: (text: string) => number | bigint | undefined, words = WORDS): Schema {
  const plain = (text: string): unknown => {
    const word = text.length <= LONGEST_WORD ? words.get(text) : undefined;
    return word === undefined ? number(text) : word;
  };
  const dumpOptions = {
    predicate: (value: unknown) =>
      value === null || typeof value === 'boolean' || typeof value === 'number' || typeof value === 'bigint',
    represent: (value: unknown) => String(value),
  };
  return FAILSAFE_SCHEMA.extend({
    // The parser tries each implicit type on every scalar, so null, booleans and numbers share one type for speed.
    implicit: [
      scalarType('plain', plain, dumpOptions),
      new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' }),
    ],
    explicit: [
      scalarType('null', (text) => (WORDS.get(text) === null ? null : undefined)),
      scalarType('bool', (text) => WORDS.get(text) ?? undefined),
      scalarType('int', number),
      scalarType('float', number),
      scalarType('binary', (text) => Buffer.from(text, 'base64').toString()),
      new Type('tag:yaml.org,2002:timestamp', { kind: 'scalar' }),
    ],
  });
}

export const MANIFEST_SCHEMA = schemaWith(readNumber);

/** Reads numbers only where that keeps their spelling, because a binding is often printed inside a string. */
export const BINDINGS_SCHEMA = schemaWith(readExactNumber);

/** Like `BINDINGS_SCHEMA`, except that `yes`, `no`, `on`, `off`, `y` and `n` stay strings. */
export const SPELLING_SCHEMA = schemaWith(
  readExactNumber,
  new Map([...WORDS].filter(([word]) => !YES_NO_WORD.test(word))),
);
