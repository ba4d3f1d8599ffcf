import { InputError } from '../errors.ts';
import { valueAt } from '../resource/object.ts';
import { HELPERS } from './helpers.ts';
import { fieldOf, outward, type Evaluate, type Scope } from './scope.ts';
import { at } from './slots.ts';
import { MAX_NESTING, TOO_DEEP } from './syntax.ts';

type Expression = hbs.AST.Expression;
type Call = hbs.AST.MustacheStatement | hbs.AST.SubExpression;

/** Where a tag stands: its `file:line`, and how many blocks and parentheses are around it. */
export interface Site {
  readonly place: string;
  readonly nesting: number;
}

/** A path that says where to look, and so can't be mistaken for a binding. */
const EXPLICIT_PATH = /^(@|\.|this\b)/;

export function inside({ place, nesting }: Site): Site {
  if (nesting < MAX_NESTING) return { place, nesting: nesting + 1 };
  throw new InputError(`${place}: ${TOO_DEEP}.`);
}

export function nameOf(path: Expression): string {
  return String((path as hbs.AST.PathExpression).original);
}

/** The parser's types say that there always is a hash. */
export function namedArguments({ hash }: { hash?: hbs.AST.Hash }): readonly hbs.AST.HashPair[] {
  return hash?.pairs ?? [];
}

/** What a `{{ }}` prints. */
export function compileOutput(mustache: hbs.AST.MustacheStatement, site: Site): Evaluate {
  // Without arguments it is a lookup, so a binding may share its name with a helper.
  const isCall = mustache.params.length > 0 || namedArguments(mustache).length > 0;
  const evaluate = compileExpression(isCall ? { ...mustache, type: 'SubExpression' } : mustache.path, site);
  const name = nameOf(mustache.path);
  return (scope) => {
    const value = evaluate(scope);
    if (value !== null && value !== undefined) return value;
    const flag = name.endsWith('current_sha') ? '--current-sha' : '--bindings';
    throw new InputError(`${site.place}: ${name} has no value. Set it with ${flag}, or use default.`);
  };
}

export function compileExpression(node: Expression, site: Site, mayBeMissing = false): Evaluate {
  const isCall = node.type === 'SubExpression';
  if (!isCall && node.type !== 'PathExpression') return () => (node as hbs.AST.StringLiteral).value;
  const evaluate = isCall ? call(node as Call, inside(site), mayBeMissing) : lookup(node as hbs.AST.PathExpression);
  return (scope) => {
    const value = evaluate(scope);
    if (value !== undefined) return value;
    const name = isCall ? `the result of ${nameOf((node as Call).path)}` : nameOf(node);
    const isHidden = !isCall && !EXPLICIT_PATH.test(name) && isHiddenBinding(name, scope);
    if (!mayBeMissing) {
      const advice = isHidden ? `Inside a block, write @root.${name}` : 'Set it with --bindings, or use default';
      throw new InputError(`${site.place}: ${name} is not defined. ${advice}.`);
    }
    if (!isHidden) return undefined;
    // `{{#if enabled}}` inside a loop would be false whatever the binding is, and what it guards would be pruned.
    throw new InputError(`${site.place}: inside a block, write @root.${name} for the binding, or this.${name}.`);
  };
}

function isHiddenBinding(name: string, { context, environment }: Scope): boolean {
  const [first = '', ...rest] = name.split('.');
  const isOwn = fieldOf(context.value ?? undefined, first) !== undefined;
  return !isOwn && valueAt(fieldOf(environment.bindings, first), ...rest) !== undefined;
}

function lookup({ data, depth, parts, original }: hbs.AST.PathExpression): Evaluate {
  if (data) return (scope) => parts.reduce(fieldOf, outward(scope.data, depth));
  const parameter = EXPLICIT_PATH.test(original) ? undefined : parts[0];
  return ({ parameters, context }) => {
    const isParameter = parameter !== undefined && Object.hasOwn(parameters, parameter);
    return parts.reduce(fieldOf, isParameter ? parameters : outward(context, depth));
  };
}

function lengthOf(value: unknown): number {
  return typeof value === 'string' || Buffer.isBuffer(value) ? value.length : 0;
}

function call(node: Call, site: Site, mayBeMissing: boolean): Evaluate {
  const { place } = site;
  const { params } = node;
  const name = nameOf(node.path);
  if (name === 'lookup') {
    const [map, key, surplus] = params.map((param) => compileExpression(param, site, mayBeMissing));
    if (!map || !key || surplus) throw new InputError(`${place}: write it as {{lookup MAP KEY}}.`);
    return (scope) => fieldOf(map(scope), String(key(scope)));
  }
  const helper = HELPERS.get(name);
  if (helper === undefined) {
    throw new InputError(`${place}: unknown helper ${name}. There are: ${[...HELPERS.keys()].join(', ')}, lookup.`);
  }
  const { usage, tolerates = 0 } = helper;
  const fits = usage.endsWith('…') ? params.length > 0 : params.length === usage.split(' ').length;
  // In Helm's order, `default "a" name`, the fallback would always win without a sound.
  const isBackwards = tolerates === 1 && params[0]?.type.endsWith('Literal');
  if (!fits || isBackwards || namedArguments(node).length > 0) {
    throw new InputError(`${place}: write it as {{${name} ${usage}}}.`);
  }
  const args = params.map((param, index) => compileExpression(param, site, index < tolerates));
  return (scope) => {
    const { readFile, budget } = scope.environment;
    const values = args.map((evaluate) => evaluate(scope));
    // A partial that hands `concat a a` to itself doubles it at every level, without printing anything.
    budget.check(
      'rendered',
      values.reduce<number>((sum, value) => sum + lengthOf(value), 0),
      place,
    );
    const result = at(place, () => helper.call(values, readFile));
    if (typeof result === 'string' && !values.includes(result)) budget.spend('rendered', result.length, place);
    return result;
  };
}
