import { isProxy } from 'node:util/types';
import Handlebars from 'handlebars';
import { inputErrorAt } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { type Fields, isFields, valueAt } from '../../resource/object.ts';
import { BooleanWord } from '../bindings/boolean-words.ts';
import type { Budget } from '../limits.ts';
import { checkMissing, type Condition, refuseBooleanText, type Search } from './conditions.ts';
import type { Helper } from './helpers.ts';
import { partialAsValue } from './partials.ts';
import { at, type Slots } from './placeholders.ts';
import { Output, type Passage } from './source-map.ts';
import type { Block } from './syntax.ts';

interface Lookup {
  readonly place: string;
  readonly name: string;
}

/** `isTested` is false for the map and the key of a `lookup`, which are not themselves taken as true or false. */
type ConditionNote = Condition & { readonly isTested: boolean };

/** The helpers that instrumented templates call, each with what it is told about its tag. */
export interface Notes {
  $enter: { readonly place: string; readonly steps: number };
  $text: Passage;
  $print: Lookup & { readonly before?: Passage };
  $present: Lookup;
  $optional: Lookup;
  $condition: ConditionNote & Omit<Search, 'holder'>;
  $lookup: ConditionNote;
  $collection: { readonly place: string };
  $call: { readonly place: string; readonly helper: Helper };
  $partial: {
    readonly place: string;
    readonly indent: string;
    readonly isValue: boolean;
    readonly hasContext: boolean;
  };
}

export type Hook = keyof Notes;

/** The rendering of one template with its partials. */
export interface RenderContext {
  readonly bindings: Fields;
  readonly slots: Slots;
  readonly budget: Budget;
  readonly warn: Warn;
  readonly readFile: (name: string) => Buffer;
  readonly holdsObjects: (block: Block) => boolean;
  /** That of the innermost partial, while there is one. */
  output: Output;
  partialDepth: number;
  /** Whether the innermost partial was called with no map as its context, so that it has only arguments and bindings. */
  hasOnlyArguments?: boolean;
}

interface Call {
  readonly run: RenderContext;
  readonly context: unknown;
  readonly args: readonly unknown[];
  readonly options: Handlebars.HelperOptions;
}

const MAX_PARTIAL_DEPTH = 32;

const HOOKS: { readonly [Name in Hook]: (note: Notes[Name], call: Call) => unknown } = {
  $enter: ({ place, steps }, { run }) => run.budget.spend('steps', steps, place),
  $text: (passage, { run }) => run.output.write(passage),
  $print: print,
  $present: present,
  $optional: optional,
  $condition: pathInCondition,
  $lookup: lookupInCondition,
  $collection: collection,
  $call: callHelper,
  $partial: partial,
};

export const KNOWN_HELPERS = Object.fromEntries([...Object.keys(HOOKS), 'raw'].map((name) => [name, true]));

/** The hooks as Handlebars calls them: the key of a note, then the arguments, then its own options. */
export function helpersFor(run: RenderContext, notes: ReadonlyMap<string, Notes[Hook]>): Handlebars.HelperDeclareSpec {
  const helpers: Handlebars.HelperDeclareSpec = { raw };
  for (const [name, hook] of Object.entries(HOOKS)) {
    helpers[name] = function (this: unknown, key: string, ...args: unknown[]): unknown {
      const options = args.pop() as Handlebars.HelperOptions;
      return hook(notes.get(key) as never, { run, context: this, args, options });
    };
  }
  return helpers;
}

function raw(this: unknown, options: Handlebars.HelperOptions): string {
  return options.fn(this);
}

function print(lookup: Notes['$print'], call: Call): void {
  const { place, name, before } = lookup;
  const value = present(lookup, call);
  if (value === null) {
    const flag = name.endsWith('current_sha') ? '--current-sha' : '--bindings';
    throw inputErrorAt(place, `${name} has no value. Set it with ${flag}, or use default.`);
  }
  if (before) call.run.output.write(before);
  call.run.output.text += call.run.slots.add(value, place);
}

function present({ place, name }: Lookup, call: Call): unknown {
  if (call.args[0] !== undefined) return call.args[0];
  const advice = isHidden(name, call)
    ? `Inside a block, write @root.${name}`
    : 'Set it with --bindings, or use default';
  throw inputErrorAt(place, `${name} is not defined. ${advice}.`);
}

/** `{{#if enabled}}` inside a loop would be false whatever the binding is, and what it guards would be pruned. */
function optional({ place, name }: Lookup, call: Call): unknown {
  if (call.args[0] !== undefined || !isHidden(name, call)) return call.args[0];
  throw inputErrorAt(place, `inside a block, write @root.${name} for the binding, or this.${name}.`);
}

/** Whether `name` is a binding that the context of a block hides. */
function isHidden(name: string, { context, run: { bindings } }: Call): boolean {
  const [first = '', ...rest] = name.split('.');
  const isOnlyBound = Object.hasOwn(bindings, first) && !Object.hasOwn(context as object, first);
  return isOnlyBound && valueAt(bindings[first], ...rest) !== undefined;
}

function condition(note: ConditionNote, value: unknown, search: Search, run: RenderContext): unknown {
  if (value === undefined) checkMissing(note, search, run);
  else if (note.isTested) refuseBooleanText(note, value);
  return value instanceof BooleanWord ? value.value() : value;
}

function pathInCondition(note: Notes['$condition'], call: Call): unknown {
  const { keys, isBareName } = note;
  const [value, holder] = isBareName ? [optional(note, call), call.context] : call.args;
  return condition(note, value, { holder, keys, isBareName }, call.run);
}

function lookupInCondition(note: ConditionNote, { run, args: [map, name] }: Call): unknown {
  // The map's own absence has been checked already.
  if (map === undefined) return undefined;
  const key = String(name);
  const value = map !== null && Object.hasOwn(map, key) ? (map as Fields)[key] : undefined;
  return condition(note, value, { holder: map, keys: [key] }, run);
}

function collection({ place }: Notes['$collection'], { args: [value] }: Call): unknown {
  if (Array.isArray(value) || isFields(value)) return value;
  throw inputErrorAt(place, `{{#each}} needs a list or a map.`);
}

function callHelper({ place, helper }: Notes['$call'], { args, run: { budget, readFile } }: Call): unknown {
  // A partial that hands `concat a a` to itself doubles it at every level, without printing anything.
  const length = args.reduce<number>((sum, value) => sum + lengthOf(value), 0);
  budget.check('rendered', length, place);
  const result = at(place, () => helper.call(args, readFile));
  if (typeof result === 'string' && !args.includes(result)) budget.spend('rendered', result.length, place);
  return result;
}

function lengthOf(value: unknown): number {
  return typeof value === 'string' || Buffer.isBuffer(value) ? value.length : 0;
}

function partial({ place, indent, isValue, hasContext }: Notes['$partial'], { run, context, options }: Call): void {
  const { output, partialDepth, hasOnlyArguments } = run;
  if (partialDepth >= MAX_PARTIAL_DEPTH) {
    throw inputErrorAt(place, `partials nest more than ${MAX_PARTIAL_DEPTH} deep. Does one include itself?`);
  }
  const rendered = new Output(run.budget);
  // A partial's own context is a proxy. One that calls another hands on what it has.
  const lacksMap = !hasContext && (isProxy(context) ? hasOnlyArguments : !isFields(context));
  Object.assign(run, { output: rendered, partialDepth: partialDepth + 1, hasOnlyArguments: lacksMap });
  try {
    options.fn(context);
  } catch (error) {
    if (!(error instanceof Handlebars.Exception)) throw error;
    throw inputErrorAt(place, `${error.message}. Partials are NAME.yaml.hbs in partials/ or --partials-dir.`);
  }
  Object.assign(run, { output, partialDepth, hasOnlyArguments });
  if (isValue) output.text += run.slots.add(partialAsValue(rendered, place, run), place);
  else output.include(rendered, indent, place);
}
