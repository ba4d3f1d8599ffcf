import type { Budget } from '../input/limits.ts';
import type { ErbProgram } from './erb.ts';
import type { Tag } from './layout.ts';
import { Unconvertible } from './ruby.ts';
import { at, type Block, literal, path, type Value } from './expressions/values.ts';

/** What the templates of one folder know about each other. */
export interface Project {
  /** The partials' arguments that some caller sets to a string which YAML reads as something else. */
  readonly yamlTextArguments: Set<string>;
  /** The partials whose arguments some caller passes as one map that is not written out. */
  readonly calledWithMap: Set<string | undefined>;
  readonly budget: Budget;
}

/** The state of converting one file. */
export interface Conversion {
  readonly project: Project;
  readonly erb: ErbProgram;
  readonly path: string;
  /** Undefined unless the file is a partial. */
  readonly partialName?: string;
  /** The methods that the template defines. */
  readonly methods: Map<string, (args: readonly Value[]) => Value>;
  readonly tags: Tag[];
  readonly problems: { readonly line: number; readonly message: string }[];
  /** The partials that it calls. Undefined stands for a name that is computed. */
  readonly partials: Set<string | undefined>;
  /** The Ruby comments that are not written yet. */
  readonly comments: { readonly offset: number; readonly text: string }[];
  /** The local name for a partial's own context, once nested loops have needed one. */
  contextName?: string;
}

/** One point in a template. */
export interface Scope {
  readonly file: Conversion;
  /** Ruby's variables. An error stands for one whose value Handlebars can't know here. A key `|NAME|` records that Handlebars has a name which Ruby doesn't. */
  readonly locals: Map<string, Value | Unconvertible>;
  /** How many loops enclose it. */
  readonly loops: number;
  /** Whether it is directly inside a loop, with no other block between. */
  readonly isLoopBody?: boolean;
}

export function innerScope(scope: Scope, loops = scope.loops): Scope {
  return { file: scope.file, locals: new Map(scope.locals), loops };
}

/** Returns a variable, or else the binding or partial's argument of that name. */
export function read(name: string, scope: Scope, from: 'binding' | 'maybe' = 'binding'): Value {
  const local = scope.locals.get(name);
  if (local instanceof Unconvertible) throw local;
  if (local) return local;
  if (name.startsWith('@') && from === 'maybe') return literal(null);
  if (name.startsWith('@')) throw new Unconvertible(`${name} is not set before this line`);
  const { partialName, project } = scope.file;
  const isYamlText = partialName !== undefined && project.yamlTextArguments.has(name);
  return path(from, name, { isYamlText, mayBeMissing: from === 'maybe', mayBeNil: from === 'maybe' });
}

/** Returns the names to which the inner scope has given a new value. */
export function changedNames(inner: Scope, outer: Scope): string[] {
  return [...inner.locals].filter(([name, value]) => outer.locals.get(name) !== value).map(([name]) => name);
}

/** Pairs a block's parameters with its arguments. As in Ruby, several parameters unpack a single list. */
export function parameterValues(parameters: Block['parameters'], args: readonly Value[]): [string, Value][] {
  const [only] = args;
  return parameters.flatMap((parameter, index): [string, Value][] => {
    const isUnpacked = only !== undefined && args.length === 1 && parameters.length > 1;
    const value = isUnpacked ? at(only, literal(index)) : (args[index] ?? literal(null));
    return typeof parameter === 'string' ? [[parameter, value]] : parameterValues(parameter, [value]);
  });
}
