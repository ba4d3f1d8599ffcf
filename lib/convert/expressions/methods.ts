import { Unconvertible } from '../ruby.ts';
import {
  asCall,
  asNumber,
  asString,
  at,
  type Block,
  call,
  choose,
  combine,
  concat,
  either,
  equals,
  type Kind,
  literal,
  NIL,
  not,
  orNil,
  type Pipeline,
  truthOf,
  type Value,
} from './values.ts';

/** Converts a call of a Ruby method. Returns undefined for arguments that it has no rule for. */
export type Method = (receiver: Value, args: readonly Value[], block?: Block) => Value | undefined;
export type Methods = Readonly<Record<string, Method>>;

/** What the helper `typeOf` calls Ruby's classes. */
const TYPES = new Map<string | undefined, string>(
  Object.entries({ Hash: 'map', Array: 'list', String: 'text', Numeric: 'number' }),
);
const [ZERO, ONE] = [literal(0), literal(1)];
const length = helper('length', 'integer');
const hasKey = helper('contains', 'boolean', 1);
const same: Method = (receiver, args) => (args.length === 0 ? receiver : undefined);
const isPresent: Method = (value) => call('gt', [call('length', [either(value, literal(''))]), ZERO], 'boolean');

/** The methods of maps, lists and numbers, and those that every value has. */
export const METHODS: Methods = {
  '!': (value) => not(truthOf(value)),
  '==': (a, [b]) => b && equals(a, b),
  '!=': (a, [b]) => b && not(equals(a, b)),
  'eql?': (a, [b]) => b && equals(a, b),
  'is_a?': isOfClass,
  'kind_of?': isOfClass,
  'nil?': (value) => equals(value, NIL),
  'empty?': (value) => equals(call('length', [value]), ZERO),
  'any?': (value, args, block) =>
    block || args[0] ? undefined : call('gt', [call('length', [value]), ZERO], 'boolean'),
  'present?': isPresent,
  'blank?': (value) => not(isPresent(value, []) as Value),
  presence: (value) => choose(isPresent(value, []) as Value, value, NIL),
  freeze: same,
  dup: same,
  clone: same,
  to_sym: same,
  // Handlebars makes no difference between a symbol and a string.
  symbolize_keys: same,
  stringify_keys: same,
  deep_symbolize_keys: same,
  deep_stringify_keys: same,
  with_indifferent_access: same,
  to_a: (value) => (value.kind === 'list' ? value : undefined),
  to_s: (value, args) => (args[0] ? undefined : toText(value)),
  to_i: (value, args) => (args[0] ? undefined : call('int', [orZero(value)], 'integer')),
  to_f: (value) => ({ ...(value.kind === 'integer' ? value : call('add', [orZero(value)])), kind: 'float' }),
  to_json: toJson,
  inspect: toJson,

  '<': helper('lt', 'boolean', 1),
  '<=': helper('le', 'boolean', 1),
  '>': helper('gt', 'boolean', 1),
  '>=': helper('ge', 'boolean', 1),
  '+': (a, [b]) => b && plus(a, b),
  '-': (a, [b]) => b && arithmetic('sub', a, b),
  '*': (a, [b]) => b && arithmetic('mul', a, b),
  '%': (a, [b]) => b && arithmetic('mod', a, b),
  '/': (a, [b]) => b && divide(a, b),
  '-@': (a) => arithmetic('sub', ZERO, a),
  floor: helper('floor', 'integer'),
  ceil: helper('ceil', 'integer'),
  round: helper('round', 'integer'),
  'zero?': (value) => equals(value, ZERO),
  'positive?': (value) => call('gt', [value, ZERO], 'boolean'),
  'even?': (value) => equals(call('mod', [value, literal(2)]), ZERO),
  'odd?': (value) => equals(call('mod', [value, literal(2)]), ONE),
  min: (list, args) => extreme('min', list, args),
  max: (list, args) => extreme('max', list, args),
  times: (count, _, block) => (block ? undefined : call('range', [count], 'list')),
  upto: (start, [last], block) => (block || !last ? undefined : range(start, plus(last, ONE))),

  '[]': index,
  slice: (value, args) =>
    args.every((arg) => asString(arg)) ? combine('pick', [value, ...args], 'map') : index(value, args),
  dig: (value, keys) => keys.reduce(at, value),
  fetch,
  first: (list, [count]) => (count ? index(list, [ZERO, count]) : element(list, 'first')),
  take: (list, [count]) => count && index(list, [ZERO, count]),
  last: (list, [count]) => (count ? undefined : element(list, 'last')),
  length,
  size: length,
  count: length,
  'include?': hasKey,
  'key?': hasKey,
  'has_key?': hasKey,
  'in?': (value, [list]) => list && call('contains', [list, value], 'boolean'),
  keys: helper('keys', 'list'),
  values: helper('values', 'list'),
  sort: helper('sort', 'list'),
  uniq: helper('uniq', 'list'),
  except: (map, keys) => combine('omit', [map, ...keys], 'map'),
  merge: (map, others, block) => (block ? undefined : combine('assign', [map, ...others], 'map')),
  deep_merge: (map, others, block) => (block ? undefined : combine('merge', [map, ...others], 'map')),
  join: (list, [separator = literal('')]) => call('join', [list, separator], 'text'),
  map: step('map'),
  collect: step('map'),
  select: step('select'),
  filter: step('select'),
  reject: (list, args, block) =>
    block && step('select')(list, args, { ...block, apply: (items) => not(truthOf(block.apply(items))) }),
};

/** Describes a method that is a helper with the receiver as its first argument. */
export function helper(name: string, kind: Kind | undefined, argumentCount = 0): Method {
  return (receiver, args, block) => {
    if (block || args.length !== argumentCount) return undefined;
    const isYamlText = receiver.isYamlText && (kind === 'text' || kind === 'list');
    return { ...call(name, [receiver, ...args], kind), isYamlText };
  };
}

/** Returns the whole numbers from `start` up to, but not including, `end`. */
export function range(start: Value, end: Value): Value {
  return call('range', [start, end], 'list');
}

export function plus(a: Value, b: Value): Value {
  const kinds = [a.kind, b.kind];
  if (kinds.includes('text')) return concat([a, b]);
  if (kinds.includes('list')) return combine('append', [a, b], 'list');
  if (!kinds.includes('integer') && !kinds.includes('float')) {
    throw new Unconvertible('+ could join text or add numbers here. Use concat or add');
  }
  const [x, y] = [asNumber(a), asNumber(b)];
  return x !== undefined && y !== undefined && !kinds.includes('float')
    ? literal(x + y)
    : (arithmetic('add', a, b) as Value);
}

function arithmetic(name: string, a: Value, b: Value): Value | undefined {
  const kinds = [a.kind, b.kind];
  if (kinds.includes('text') || kinds.includes('list')) return undefined;
  return call(name, [a, b], kinds.includes('float') ? 'float' : 'integer');
}

/** Ruby rounds the quotient of two whole numbers down. */
function divide(a: Value, b: Value): Value | undefined {
  const quotient = arithmetic('div', a, b);
  return quotient?.kind === 'integer' ? call('floor', [quotient], 'integer') : quotient;
}

/** Templates use `to_s` to make nil an empty string, so a value of an unknown kind may well be nil. */
function toText(value: Value): Value {
  if (value.kind || value.mayBeNil) return concat([value]);
  // `default` alone would also accept a name that nothing defines.
  const isName = value.type === 'path' && value.from === 'binding' && value.keys.length === 1;
  return concat([{ ...(isName ? call('optional', [value]) : value), mayBeNil: true }]);
}

function isOfClass(value: Value, [rubyClass]: readonly Value[]): Value | undefined {
  const type = TYPES.get(asString(rubyClass));
  return type === undefined ? undefined : equals(call('typeOf', [orNil(value)]), literal(type));
}

function orZero(value: Value): Value {
  return value.mayBeMissing || value.mayBeNil ? call('default', [value, ZERO]) : value;
}

function extreme(name: string, list: Value, args: readonly Value[]): Value | undefined {
  const items = asCall(list, 'list')?.args;
  return items?.length && args.length === 0 ? call(name, items, 'integer') : undefined;
}

function toJson(value: Value): Value {
  return value.kind === 'text' && !value.mayBeNil
    ? call('quote', [value], 'text')
    : call('toOrderedJson', [orNil(value)], 'text');
}

function index(value: Value, [key, count]: readonly Value[]): Value | undefined {
  if (key === undefined) return undefined;
  const [start, end] = count
    ? [key, asNumber(key) === 0 ? count : plus({ ...key, kind: 'integer' }, count)]
    : (asCall(key, 'range')?.args ?? []);
  if (!start || !end) return value.kind === 'text' && key.kind !== 'integer' ? undefined : at(value, key);
  const last = asNumber(end);
  // `[1..-1]` and `[-3, 3]` go to the end.
  const isOpen = last === 0 && (!count || (asNumber(start) ?? 0) < 0);
  if (value.kind === 'text' && asNumber(start) === 0 && (last ?? 0) > 0) return call('truncate', [value, end], 'text');
  return { ...call('slice', isOpen ? [value, start] : [value, start, end], value.kind), isYamlText: value.isYamlText };
}

function fetch(map: Value, [key, given]: readonly Value[], block?: Block): Value | undefined {
  if (key === undefined) return undefined;
  const found = { ...at(map, key), mayBeMissing: false, mayBeNil: false };
  const fallback = block ? block.apply([key]) : given;
  return fallback ? choose(call('isDefined', [found], 'boolean'), found, fallback) : found;
}

function element(list: Value, end: 'first' | 'last'): Value | undefined {
  if (list.type !== 'pipeline') return { ...combine(end, [list]), mayBeMissing: true };
  if (list.steps.some(({ action }) => action === 'select')) return undefined;
  return list.steps.reduce<Value>((item, { block }) => block.apply([item]), combine(end, [list.source]));
}

function step(action: Pipeline['steps'][number]['action']): Method {
  return (list, _, block) => {
    if (block === undefined) return undefined;
    const items = asCall(list, 'list')?.args;
    if (items && action === 'map')
      return combine(
        'list',
        items.map((item) => orNil(block.apply([item]))),
        'list',
      );
    const { source, steps } = list.type === 'pipeline' ? list : { source: list, steps: [] };
    return { type: 'pipeline', source, steps: [...steps, { action, block }], kind: 'list' };
  };
}
