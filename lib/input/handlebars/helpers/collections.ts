import { InputError } from '../../../errors.ts';
import { type Fields, isFields, mergeDeep, withValueAt } from '../../../resource/object.ts';
import { toJson } from '../../../util/json.ts';
import { asValue } from '../helper-result.ts';
import {
  counted,
  type Helper,
  type Helpers,
  integerOf,
  listOf,
  mapFromPairs,
  mapOf,
  textOf,
  type Tools,
  unwrapped,
} from './helper.ts';
import { areEqual } from './logic.ts';

export const COLLECTION_HELPERS: Helpers = {
  list: building('[VALUE] …', (values) => values),
  dict: { ...building('[KEY=VALUE] …', mapFromPairs), takesNamed: true },
  merge: building('MAP …', (maps, tools) => mapsOf(maps, tools).reduce(mergeDeep)),
  assign: building('MAP …', (maps, tools) => Object.fromEntries(mapsOf(maps, tools).flatMap(Object.entries))),
  set: building('MAP PATH VALUE', ([map, path, value], tools) => withValueAt(mapOf(map, tools), keysIn(path), value)),
  pick: { usage: 'MAP KEY …', call: (args, tools) => withKeys(args, true, tools) },
  omit: { usage: 'MAP KEY …', call: (args, tools) => withKeys(args, false, tools) },
  keys: { usage: 'MAP', call: ([map], tools) => Object.keys(mapOf(map, tools)) },
  values: { usage: 'MAP', call: ([map], tools) => Object.values(mapOf(map, tools)) },
  append: building('LIST LIST …', (lists, tools) => lists.flatMap((list) => listOf(list, tools))),
  first: { usage: 'LIST', whenMissing: 'the list is empty', call: ([list], tools) => listOf(list, tools).at(0) },
  last: { usage: 'LIST', whenMissing: 'the list is empty', call: ([list], tools) => listOf(list, tools).at(-1) },
  sort: { usage: 'LIST', call: ([list], tools) => listOf(list, tools).toSorted(compare) },
  uniq: { usage: 'LIST', call: uniq },
  slice: { usage: 'VALUE START [END]', call: slice },
  length: { usage: 'VALUE', call: ([value], tools) => partsOf(value, tools).length },
  contains: { usage: 'VALUE PART', call: contains },
};

/** Describes a helper whose result can be larger than any of its arguments. */
function building(usage: string, build: Helper['call']): Helper {
  return { usage, call: (args, tools) => counted(build(args, tools), tools) };
}

function mapsOf(values: readonly unknown[], tools: Tools): Fields[] {
  return values.map((value) => counted(mapOf(value, tools), tools));
}

/** Splits a path at its dots. As in `--bindings`, `\.` is a dot inside a key. */
function keysIn(path: unknown): string[] {
  return textOf(path)
    .split(/(?<!\\)\./)
    .map((key) => key.replaceAll('\\.', '.'));
}

function withKeys([map, ...keys]: readonly unknown[], isKept: boolean, tools: Tools): Fields {
  const named = new Set(keys.map(textOf));
  return Object.fromEntries(Object.entries(mapOf(map, tools)).filter(([key]) => named.has(key) === isKept));
}

function compare(a: unknown, b: unknown): number {
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  return Number(textOf(a) > textOf(b)) - Number(textOf(a) < textOf(b));
}

function uniq([list]: readonly unknown[], tools: Tools): unknown[] {
  const items = counted(listOf(list, tools), tools);
  return [...new Map(items.map((item) => [toJson(asValue(item)), item])).values()];
}

/** Returns the items of a list, the keys of a map, or the characters of a text. */
function partsOf(value: unknown, tools: Tools): readonly unknown[] {
  if (Array.isArray(value)) return listOf(value, tools);
  if (isFields(value)) return Object.keys(mapOf(value, tools));
  const text = textOf(value);
  tools.budget.spend('rendered', text.length, tools.location);
  return Array.from(text);
}

function slice([value, ...bounds]: readonly unknown[], tools: Tools): unknown {
  if (isFields(value)) throw new InputError('a list or a text is needed here.');
  const parts = partsOf(value, tools).slice(...bounds.map(integerOf));
  return Array.isArray(value) ? parts : parts.join('');
}

function contains([wrapped, part]: readonly unknown[], tools: Tools): boolean {
  const value = unwrapped(wrapped);
  if (Array.isArray(value)) return listOf(value, tools).some((item) => areEqual(item, part));
  return isFields(value) ? Object.hasOwn(value, textOf(part)) : textOf(value).includes(textOf(part));
}
