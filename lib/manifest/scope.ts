import { isFields, type Fields } from '../resource/object.ts';
import type { Budget } from './limits.ts';
import type { Output } from './output.ts';
import type { Slots } from './slots.ts';
import type { Warn } from './yaml.ts';

/** What the templates of one folder share. */
export interface Environment {
  readonly bindings: Fields;
  readonly slots: Slots;
  readonly budget: Budget;
  readonly warn: Warn;
  readonly readFile: (name: string) => Buffer;
  readonly findPartial: (name: string) => Render | undefined;
}

/** A value with those that it hides, each one `../` further. */
export interface Stack<Value> {
  readonly value: Value;
  readonly outer?: Stack<Value>;
}

/** What the names at one point of a template stand for. */
export interface Scope {
  readonly environment: Environment;
  /** `this` */
  readonly context: Stack<unknown>;
  /** `@root`, `@index` and the like. */
  readonly data: Stack<Fields>;
  /** `as |name|` */
  readonly parameters: Fields;
  /** Those that a template has defined inline, and `@partial-block`. */
  readonly partials: ReadonlyMap<string, Render>;
  readonly partialDepth: number;
}

export type Render = (scope: Scope, output: Output) => void;
export type Evaluate = (scope: Scope) => unknown;

const BINDINGS = Symbol('bindings');

export function topScope(environment: Environment): Scope {
  const root = environment.bindings;
  return {
    environment,
    context: { value: root },
    data: { value: { root } },
    parameters: {},
    partials: new Map(),
    partialDepth: 0,
  };
}

/** As in Handlebars, only a change of context adds a level. */
export function entering(context: Stack<unknown>, value: unknown): Stack<unknown> {
  return value === context.value ? context : { value, outer: context };
}

export function outward<Value>(stack: Stack<Value> | undefined, levels: number): Value | undefined {
  return levels === 0 ? stack?.value : outward(stack?.outer, levels - 1);
}

/** A partial sees the bindings under its own context, even when it is called from inside a loop. */
export function withBindings(context: unknown, bindings: Fields): unknown {
  if (!isFields(context)) return context;
  // They are out of sight, or `{{#each this}}` and `{{toYaml this}}` would print every password among them.
  return Object.defineProperty({ ...context }, BINDINGS, { value: bindings });
}

/** Own fields only, so that no template reaches a prototype. */
export function fieldOf(holder: unknown, name: string): unknown {
  if (holder === undefined || holder === null) return holder;
  if (Object.hasOwn(holder, name)) return (holder as Fields)[name];
  return fieldOf((holder as { [BINDINGS]?: Fields })[BINDINGS], name);
}
