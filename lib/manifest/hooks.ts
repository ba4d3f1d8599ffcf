import Handlebars from 'handlebars';
import { InputError } from '../errors.ts';
import type { Warn } from '../events.ts';
import { isFields, valueAt, type Fields } from '../resource/object.ts';
import { Fragment } from './fragment.ts';
import type { Helper } from './helpers.ts';
import type { Budget } from './limits.ts';
import { Output, type Passage } from './output.ts';
import { at, type Slots } from './slots.ts';
import { parseYaml } from './yaml.ts';

interface Lookup {
  readonly place: string;
  readonly name: string;
}

/** The helpers that instrumented templates call, each with what it is told about its tag. */
export interface Notes {
  $enter: { readonly place: string; readonly steps: number };
  $text: Passage;
  $print: Lookup & { readonly before?: Passage };
  $present: Lookup;
  $optional: Lookup;
  $collection: { readonly place: string };
  $call: { readonly place: string; readonly helper: Helper };
  $partial: { readonly place: string; readonly indent: string; readonly isValue: boolean };
}

export type Hook = keyof Notes;

/** The rendering of one template with its partials. */
export interface Run {
  readonly bindings: Fields;
  readonly slots: Slots;
  readonly budget: Budget;
  readonly warn: Warn;
  readonly readFile: (name: string) => Buffer;
  /** That of the innermost partial, while there is one. */
  output: Output;
  partialDepth: number;
}

interface Call {
  readonly run: Run;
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
  $collection: collection,
  $call: callHelper,
  $partial: partial,
};

export const KNOWN_HELPERS = Object.fromEntries([...Object.keys(HOOKS), 'raw'].map((name) => [name, true]));

/** The hooks as Handlebars calls them: the key of a note, then the arguments, then its own options. */
export function helpersFor(run: Run, notes: ReadonlyMap<string, Notes[Hook]>): Handlebars.HelperDeclareSpec {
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
    throw new InputError(`${place}: ${name} has no value. Set it with ${flag}, or use default.`);
  }
  if (before) call.run.output.write(before);
  call.run.output.text += call.run.slots.add(value, place);
}

function present({ place, name }: Lookup, call: Call): unknown {
  if (call.args[0] !== undefined) return call.args[0];
  const advice = isHidden(name, call)
    ? `Inside a block, write @root.${name}`
    : 'Set it with --bindings, or use default';
  throw new InputError(`${place}: ${name} is not defined. ${advice}.`);
}

/** `{{#if enabled}}` inside a loop would be false whatever the binding is, and what it guards would be pruned. */
function optional({ place, name }: Lookup, call: Call): unknown {
  if (call.args[0] !== undefined || !isHidden(name, call)) return call.args[0];
  throw new InputError(`${place}: inside a block, write @root.${name} for the binding, or this.${name}.`);
}

/** Whether `name` is a binding that the context of a block hides. */
function isHidden(name: string, { context, run: { bindings } }: Call): boolean {
  const [first = '', ...rest] = name.split('.');
  const isOnlyBound = Object.hasOwn(bindings, first) && !Object.hasOwn(context as object, first);
  return isOnlyBound && valueAt(bindings[first], ...rest) !== undefined;
}

function collection({ place }: Notes['$collection'], { args: [value] }: Call): unknown {
  if (Array.isArray(value) || isFields(value)) return value;
  throw new InputError(`${place}: {{#each}} needs a list or a map.`);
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

function partial({ place, indent, isValue }: Notes['$partial'], { run, context, options }: Call): void {
  const { output, partialDepth } = run;
  if (partialDepth >= MAX_PARTIAL_DEPTH) {
    throw new InputError(`${place}: partials nest more than ${MAX_PARTIAL_DEPTH} deep. Does one include itself?`);
  }
  const rendered = new Output(run.budget);
  Object.assign(run, { output: rendered, partialDepth: partialDepth + 1 });
  try {
    options.fn(context);
  } catch (error) {
    if (!(error instanceof Handlebars.Exception)) throw error;
    throw new InputError(`${place}: ${error.message}. Partials are NAME.yaml.hbs in partials/ or --partials-dir.`);
  }
  Object.assign(run, { output, partialDepth });
  if (isValue) output.text += asValueOfLine(rendered, place, run);
  else output.include(rendered, indent, place);
}

/** The slot for a partial that shares its line with something else. */
function asValueOfLine(rendered: Output, place: string, { slots, warn, budget }: Run): string {
  const value = (): unknown => {
    const [first, second] = parseYaml(slots.toSource(rendered, place), warn, budget);
    if (second) throw new InputError('a partial of several documents must stand on a line of its own.');
    return first?.value ?? null;
  };
  return slots.add(new Fragment(value, () => slots.fill(rendered.text.trim())), place);
}
