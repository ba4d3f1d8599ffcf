import { load } from 'js-yaml';
import { MANIFEST_SCHEMA } from '../../input/yaml/kubectl-schema.ts';
import { Unconvertible } from '../ruby.ts';

export type Kind = 'text' | 'integer' | 'float' | 'boolean' | 'list' | 'map';

/** What is known about a value without running the Ruby. */
export interface Traits {
  readonly kind?: Kind;
  /** Whether it is a key that may be absent. Ruby reads that as nil, and davit as an error unless told otherwise. */
  readonly mayBeMissing?: boolean;
  /** Whether the template itself makes it nil at times, and then prints nothing for it. */
  readonly mayBeNil?: boolean;
  /** Whether it is, or holds, a string such as "80" that YAML reads as something else once ERB has printed it. */
  readonly isYamlText?: boolean;
  /** Whether evaluating it can raise an error on purpose. */
  readonly mayRaise?: boolean;
}

export interface Literal extends Traits {
  readonly type: 'literal';
  readonly value: string | number | boolean | null;
}

export interface Path extends Traits {
  readonly type: 'path';
  /** What the first key names. `maybe` is a binding or a partial's argument that need not exist. */
  readonly from: 'binding' | 'maybe' | 'local';
  readonly keys: readonly string[];
}

export interface Call extends Traits {
  readonly type: 'call';
  readonly helper: string;
  readonly args: readonly Value[];
  readonly named: readonly Pair[];
}

/** A list after `map`, `select` or `reject`. Handlebars has no functions, so the loop that uses it applies the steps. */
export interface Pipeline extends Traits {
  readonly type: 'pipeline';
  readonly source: Value;
  readonly steps: readonly { readonly action: 'map' | 'select'; readonly block: Block }[];
}

/** A Ruby block that gives a value. */
export interface Block {
  readonly parameters: readonly (string | readonly string[])[];
  readonly apply: (args: readonly Value[]) => Value;
}

export type Pair = readonly [key: string, value: Value];

/** A Handlebars expression. */
export type Value = Literal | Path | Call | Pipeline;

export const NIL = literal(null);

export function literal(value: Literal['value']): Literal {
  if (typeof value === 'string') return { type: 'literal', value, kind: 'text', isYamlText: !readsAsItself(value) };
  if (typeof value === 'number') return { type: 'literal', value, kind: Number.isInteger(value) ? 'integer' : 'float' };
  return value === null ? { type: 'literal', value, mayBeNil: true } : { type: 'literal', value, kind: 'boolean' };
}

function readsAsItself(text: string): boolean {
  try {
    return load(text, { schema: MANIFEST_SCHEMA }) === text;
  } catch {
    // It is then only ever printed inside quotes or other text.
    return true;
  }
}

export function path(from: Path['from'], name: string, traits: Traits = {}): Path {
  return { ...traits, type: 'path', from, keys: [name] };
}

export function call(helper: string, args: readonly Value[], kind?: Kind, named: readonly Pair[] = []): Call {
  const mayRaise = helper === 'fail' || [...args, ...named.map(([, value]) => value)].some((arg) => arg.mayRaise);
  return { type: 'call', helper, args, named, kind, mayRaise };
}

/** Like `call`, for a helper whose result is made of its arguments. */
export function combine(helper: string, args: readonly Value[], kind?: Kind, named: readonly Pair[] = []): Call {
  const isYamlText = [...args, ...named.map(([, value]) => value)].some((arg) => arg.isYamlText);
  return { ...call(helper, args, kind, named), isYamlText };
}

/** Returns the call, if the value is a call of one of these helpers. */
export function asCall(value: Value | undefined, ...helpers: string[]): Call | undefined {
  return value?.type === 'call' && helpers.includes(value.helper) ? value : undefined;
}

/** Returns the string, if the value is a literal string or symbol. */
export function asString(value: Value | undefined): string | undefined {
  return value?.type === 'literal' && typeof value.value === 'string' ? value.value : undefined;
}

export function asNumber(value: Value | undefined): number | undefined {
  return value?.type === 'literal' && typeof value.value === 'number' ? value.value : undefined;
}

/** Makes an absent key null, as it is nil in Ruby. */
export function orNil(value: Value): Value {
  return value.mayBeMissing ? { ...combine('optional', [value]), mayBeNil: value.mayBeNil } : value;
}

/** Makes nil an empty string, as Ruby does when it needs text. */
export function orEmpty(value: Value): Value {
  return value.mayBeNil ? combine('default', [value, literal('')]) : value;
}

export function concat(parts: readonly Value[]): Value {
  const flat = parts.flatMap((part) => asCall(part, 'concat')?.args ?? [part]).filter((part) => asString(part) !== '');
  if (flat.every((part) => part.type === 'literal')) return literal(flat.map(({ value }) => value ?? '').join(''));
  const isYamlText = flat.length === 1 || /^["'[{]/.test(asString(flat[0]) ?? '');
  return { ...call('concat', flat.map(orEmpty), 'text'), isYamlText };
}

/** Returns the value at a key or an index. */
export function at(holder: Value, key: Value): Value {
  const traits = { kind: undefined, mayBeMissing: true, isYamlText: holder.isYamlText, mayBeNil: holder.mayBeNil };
  const position = asNumber(key);
  if (position !== undefined && position < 0) {
    return { ...call('first', [call('slice', [holder, key])]), ...traits };
  }
  const name = asString(key) ?? position?.toString();
  if (holder.type !== 'path' || !name || /[\]\\\n]|^(this|\.\.?)$/.test(name)) {
    return { ...call('lookup', [holder, key]), ...traits };
  }
  return { ...holder, ...traits, keys: [...holder.keys, name] };
}

/** Returns a condition that is true when Ruby takes the value as true. For Ruby, that includes 0, "" and []. */
export function truthOf(value: Value): Value {
  if (value.kind === 'boolean') return value;
  if (value.type === 'literal') return literal(value.value !== null);
  return call('isSet', asCall(value, 'optional')?.args ?? [value], 'boolean');
}

export function not(condition: Value): Value {
  if (condition.type === 'literal') return literal(!condition.value);
  const equality = asCall(condition, 'eq', 'ne');
  if (equality) return { ...equality, helper: equality.helper === 'eq' ? 'ne' : 'eq' };
  return asCall(condition, 'not')?.args[0] ?? call('not', [condition], 'boolean');
}

export function equals(a: Value, b: Value): Value {
  return call('eq', [orNil(a), orNil(b)], 'boolean');
}

export function choose(condition: Value, whenTrue: Value, whenFalse: Value): Value {
  if (condition.type === 'literal') return condition.value ? whenTrue : whenFalse;
  const negated = asCall(condition, 'not')?.args[0];
  if (negated) return choose(negated, whenFalse, whenTrue);
  return {
    ...call('if', [condition, whenTrue, whenFalse], whenTrue.kind === whenFalse.kind ? whenTrue.kind : undefined),
    mayBeMissing: whenTrue.mayBeMissing || whenFalse.mayBeMissing,
    mayBeNil: whenTrue.mayBeNil || whenFalse.mayBeNil,
    isYamlText: whenTrue.isYamlText || whenFalse.isYamlText,
  };
}

/** Returns Ruby's `a || b`. */
export function either(a: Value, b: Value): Value {
  if (b.mayRaise) return choose(truthOf(a), { ...a, mayBeNil: false, mayBeMissing: false }, b);
  const args = [...(asCall(a, 'firstSet')?.args ?? [a]), b];
  // A fallback shows what kind of value is expected. After `|| false` it can still be anything.
  return { ...combine('firstSet', args, b.kind === 'boolean' ? undefined : b.kind), mayBeNil: b.mayBeNil };
}

export function requireString(value: Value | undefined, what: string): string {
  const text = asString(value);
  if (text === undefined) throw new Unconvertible(`${what} must be written out as a string`);
  return text;
}
