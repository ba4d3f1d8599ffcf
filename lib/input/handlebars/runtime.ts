import { isProxy } from 'node:util/types';
import Handlebars from 'handlebars';
import { InputError, inputErrorAt } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { type Fields, isFields, valueAt } from '../../resource/object.ts';
import { BooleanWord } from '../bindings/boolean-words.ts';
import type { Budget } from '../limits.ts';
import { checkMissing, type Condition, refuseBooleanText, type KeyLookup } from './conditions.ts';
import { counted, type Helper, type Tools } from './helpers/helper.ts';
import { isTruthy } from './helpers/logic.ts';
import { partialAsValue } from './partials.ts';
import { withLocation, type Placeholders } from './placeholders.ts';
import { RenderedText, type TextSegment } from './source-map.ts';
import type { Block } from './syntax.ts';

interface Located {
  readonly location: string;
}

interface NamedValue extends Located {
  readonly name: string;
}

/** `isTested` is false for the map and the key of a `lookup`, which are not themselves taken as true or false. */
type ConditionInfo = Condition & { readonly isTested: boolean };

/** The runtime functions that instrumented templates call, each with the details that it receives about its tag. */
export interface TagInfo {
  $enter: { readonly location: string; readonly steps: number };
  $text: TextSegment;
  $print: NamedValue & { readonly before?: TextSegment };
  $required: NamedValue & { readonly whenMissing?: string };
  $keys: NamedValue;
  $optional: NamedValue;
  $condition: ConditionInfo & Omit<KeyLookup, 'holder'>;
  $lookup: ConditionInfo;
  $collection: Located;
  $let: Located;
  $then: Located;
  $else: Located;
  $choose: Located;
  $call: { readonly location: string; readonly helper: Helper };
  $partial: {
    readonly location: string;
    readonly indent: string;
    readonly isValue: boolean;
    readonly hasContext: boolean;
  };
}

export type RuntimeFunction = keyof TagInfo;

/** The state of rendering one template and its partials. */
export interface RenderState {
  /** The names such as `namespace` that the user has not bound, and that have davit's own value. */
  readonly builtInNames: ReadonlySet<string>;
  readonly bindings: Fields;
  readonly placeholders: Placeholders;
  readonly budget: Budget;
  readonly warn: Warn;
  readonly readFile: (name: string) => Buffer;
  readonly findFiles: Tools['findFiles'];
  /** Renders the partial file of this name to `output`. Returns false if there is none. */
  readonly runPartial: (name: string, context: Fields, args: Fields, data: unknown) => boolean;
  readonly holdsObjects: (block: Block) => boolean;
  /** Where text is written: the output of the partial being rendered, or else that of the template. */
  output: RenderedText;
  partialDepth: number;
  /** For each inline `if` that is being evaluated, whether the current value is the chosen one. */
  readonly branches: boolean[];
  /** Whether the innermost partial was called with no map as its context, so that it has only arguments and bindings. */
  hasOnlyArguments?: boolean;
}

interface Call {
  readonly state: RenderState;
  readonly context: unknown;
  readonly args: readonly unknown[];
  readonly options: Handlebars.HelperOptions;
}

const MAX_PARTIAL_DEPTH = 32;
/** The functions that run even inside a value that an inline `if` has not chosen. */
const BRANCHING = new Set(['$then', '$else', '$choose']);

const RUNTIME_FUNCTIONS: { readonly [Name in RuntimeFunction]: (info: TagInfo[Name], call: Call) => unknown } = {
  $enter: ({ location, steps }, { state }) => state.budget.spend('steps', steps, location),
  $text: (segment, { state }) => state.output.write(segment),
  $print: print,
  $required: requireValue,
  $optional: optionalValue,
  $condition: pathInCondition,
  $lookup: lookupInCondition,
  $collection: requireCollection,
  $let: (_, { context, args, options }) =>
    options.fn(context, { data: options.data as unknown, blockParams: [...args] }),
  $keys: optionalKeys,
  $then: (_, { state, args }) => state.branches.push(isTruthy(args[0])),
  $else: (_, { state }) => state.branches.push(!state.branches.pop()),
  $choose: (_, { state, args: [, whenTrue, , whenFalse] }) => (state.branches.pop() ? whenFalse : whenTrue),
  $call: callHelper,
  $partial: renderPartial,
};

export const KNOWN_HELPERS = Object.fromEntries([...Object.keys(RUNTIME_FUNCTIONS), 'raw'].map((name) => [name, true]));

/** Wraps the runtime functions as Handlebars helpers. Each is called with a TagInfo key, its arguments and options. */
export function helpersFor(
  state: RenderState,
  tagInfos: ReadonlyMap<string, TagInfo[RuntimeFunction]>,
): Handlebars.HelperDeclareSpec {
  const helpers: Handlebars.HelperDeclareSpec = { raw };
  for (const [name, runtimeFunction] of Object.entries(RUNTIME_FUNCTIONS)) {
    const isBranching = BRANCHING.has(name);
    helpers[name] = function (this: unknown, key: string, ...args: unknown[]): unknown {
      if (!isBranching && state.branches.includes(false)) return undefined;
      const options = args.pop() as Handlebars.HelperOptions;
      return runtimeFunction(tagInfos.get(key) as never, { state, context: this, args, options });
    };
  }
  return helpers;
}

function raw(this: unknown, options: Handlebars.HelperOptions): string {
  return options.fn(this);
}

/** Writes the text before a `{{ }}`, and a placeholder for its value. Throws if the value is missing or null. */
function print(info: TagInfo['$print'], call: Call): void {
  const { location, name, before } = info;
  const value = requireValue(info, call);
  if (value === null) {
    const flag = name.endsWith('current_sha') ? '--current-sha' : '--bindings';
    throw inputErrorAt(location, `${name} has no value. Set it with ${flag}, or use default.`);
  }
  if (before) call.state.output.write(before);
  call.state.output.text += call.state.placeholders.add(value, location);
}

function requireValue({ location, name, whenMissing }: TagInfo['$required'], call: Call): unknown {
  if (call.args[0] !== undefined) return call.args[0];
  if (whenMissing) throw inputErrorAt(location, `${whenMissing}.`);
  const advice = isHidden(name, call)
    ? `Inside a block, write @root.${name}`
    : 'Set it with --bindings, or use default';
  throw inputErrorAt(location, `${name} is not defined. ${advice}.`);
}

/** Takes the values of a path's first name and of the whole path. Only the second may be missing. */
function optionalKeys(info: NamedValue, call: Call): unknown {
  requireValue(info, call);
  return call.args[1];
}

/**
 * Returns a value that is allowed to be missing, but throws if it is a binding that a block hides. Otherwise, inside a
 * loop, `{{#if enabled}}` would always be false, and the objects in that block would be pruned.
 */
function optionalValue({ location, name }: NamedValue, call: Call): unknown {
  // A loop's item may well have an optional `namespace` of its own.
  if (call.args[0] !== undefined || call.state.builtInNames.has(name) || !isHidden(name, call)) return call.args[0];
  throw inputErrorAt(location, `inside a block, write @root.${name} for the binding, or this.${name}.`);
}

/** Checks whether `name` is a binding that the context of a block hides. */
function isHidden(name: string, { context, state: { bindings } }: Call): boolean {
  const [first = '', ...rest] = name.split('.');
  const isOnlyBound = Object.hasOwn(bindings, first) && !Object.hasOwn(context as object, first);
  return isOnlyBound && valueAt(bindings[first], ...rest) !== undefined;
}

function checkCondition(info: ConditionInfo, value: unknown, lookup: KeyLookup, state: RenderState): unknown {
  if (value === undefined) checkMissing(info, lookup, state);
  else if (info.isTested) refuseBooleanText(info, value);
  return value instanceof BooleanWord ? value.value() : value;
}

function pathInCondition(info: TagInfo['$condition'], call: Call): unknown {
  const { keys, isBareName } = info;
  const [value, holder] = isBareName ? [optionalValue(info, call), call.context] : call.args;
  return checkCondition(info, value, { holder, keys, isBareName }, call.state);
}

function lookupInCondition(info: ConditionInfo, { state, args: [map, name] }: Call): unknown {
  // A missing map was already checked when the argument was evaluated.
  if (map === undefined) return undefined;
  const key = String(name);
  const value = map !== null && Object.hasOwn(map, key) ? (map as Fields)[key] : undefined;
  return checkCondition(info, value, { holder: map, keys: [key] }, state);
}

function requireCollection({ location }: TagInfo['$collection'], { args: [value] }: Call): unknown {
  if (Array.isArray(value) || isFields(value)) return value;
  throw inputErrorAt(location, `{{#each}} needs a list or a map.`);
}

function callHelper({ location, helper }: TagInfo['$call'], call: Call): unknown {
  const { args, state } = call;
  const { budget, warn, readFile, findFiles } = state;
  // Check the size first: a recursive partial that passes `concat a a` doubles it at every level without printing it.
  const length = args.reduce<number>((sum, value) => sum + lengthOf(value), 0);
  budget.check('rendered', length, location);
  const tools: Tools = {
    location,
    budget,
    warn,
    readFile,
    findFiles,
    renderPartial(name, named, form) {
      const rendered = renderNamedPartial(name, named, location, call);
      if (form === 'text') return state.placeholders.fill(rendered.text);
      return counted(partialAsValue(rendered, location, state).value(), tools);
    },
  };
  const result = withLocation(location, () => helper.call(args, tools));
  if (typeof result === 'string' && !args.includes(result)) budget.spend('rendered', result.length, location);
  return result;
}

function lengthOf(value: unknown): number {
  return typeof value === 'string' || Buffer.isBuffer(value) ? value.length : 0;
}

/** Renders `{{> NAME}}`, and adds it to the caller's output as a value or as indented lines. */
function renderPartial({ location, indent, isValue, hasContext }: TagInfo['$partial'], call: Call): void {
  const { state, context, options } = call;
  const rendered = captureOutput(location, hasContext, call, () => options.fn(context));
  if (isValue) state.output.text += state.placeholders.add(partialAsValue(rendered, location, state), location);
  else state.output.include(rendered, indent, location);
}

/** Renders the partial that `include` or `partial` names. */
function renderNamedPartial(name: string, args: Fields, location: string, call: Call): RenderedText {
  const { state, context, options } = call;
  return captureOutput(location, false, call, () => {
    if (state.runPartial(name, { ...(isFields(context) ? context : {}), ...args }, args, options.data)) return;
    throw new InputError(
      'there is no partial of this name. Partials are NAME.hbs or NAME.yaml.hbs in partials/ or --partials-dir.',
    );
  });
}

/** Runs `render`, which renders a partial, with an output of its own, and returns that. */
function captureOutput(
  location: string,
  hasContext: boolean,
  { state, context }: Call,
  render: () => void,
): RenderedText {
  const { output, partialDepth, hasOnlyArguments } = state;
  if (partialDepth >= MAX_PARTIAL_DEPTH) {
    throw inputErrorAt(location, `partials nest more than ${MAX_PARTIAL_DEPTH} deep. Does one include itself?`);
  }
  const rendered = new RenderedText(state.budget);
  // A proxy context means that the caller is itself a partial, so the called partial inherits its setting.
  const lacksMap = !hasContext && (isProxy(context) ? hasOnlyArguments : !isFields(context));
  Object.assign(state, { output: rendered, partialDepth: partialDepth + 1, hasOnlyArguments: lacksMap });
  try {
    render();
  } catch (error) {
    if (!(error instanceof Handlebars.Exception)) throw error;
    throw inputErrorAt(location, `${error.message}. Partials are NAME.yaml.hbs in partials/ or --partials-dir.`);
  }
  Object.assign(state, { output, partialDepth, hasOnlyArguments });
  return rendered;
}
