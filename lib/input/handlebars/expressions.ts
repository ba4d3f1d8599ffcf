import { inputErrorAt } from '../../errors.ts';
import { closestMatch } from '../../util/text.ts';
import type { KeyLookup } from './conditions.ts';
import type { Use } from './helpers/helper.ts';
import { HELPERS } from './helpers/index.ts';
import type { RuntimeFunction, TagInfo } from './runtime.ts';
import type { TextSegment } from './source-map.ts';
import { type Block, MAX_NESTING, namedArguments, TOO_DEEP, writtenName } from './syntax.ts';

export interface Template {
  readonly path: string;
  readonly lines: () => readonly string[];
  /** Stores the details of a tag for a runtime function, and returns the key that the compiled code passes to it. */
  readonly storeInfo: (info: TagInfo[RuntimeFunction]) => string;
}

/** The position of a tag: its `file:line`, and how many blocks and parentheses enclose it. */
export interface TagSite {
  readonly template: Template;
  readonly location: string;
  readonly nesting: number;
  /** The names that the blocks around it define with `as |name|`. */
  readonly blockParams: readonly string[];
  /** The block whose condition the tag is part of. */
  readonly block?: Block;
  /** Whether it is inside a raw block. */
  readonly isRaw?: boolean;
}

type Expression = hbs.AST.Expression;
type Path = hbs.AST.PathExpression;
type Call = hbs.AST.MustacheStatement | hbs.AST.SubExpression;

/** Matches a path that starts with `@`, `.` or `this`, and so can't be mistaken for the name of a binding. */
const EXPLICIT_PATH = /^(@|\.|this\b)/;

const EMPTY_LOC = { source: '', start: { line: 0, column: 0 }, end: { line: 0, column: 0 } };

/** Returns the site one nesting level deeper. Throws if that exceeds the limit. */
export function nested(site: TagSite): TagSite {
  if (site.nesting < MAX_NESTING) return { ...site, nesting: site.nesting + 1 };
  throw inputErrorAt(site.location, `${TOO_DEEP}.`);
}

/** Builds the syntax tree of a call to one of the functions in runtime.ts. */
export function runtimeCall<Name extends RuntimeFunction>(
  name: Name,
  { template }: TagSite,
  info: TagInfo[Name],
  ...args: Expression[]
): Expression {
  const path = { type: 'PathExpression', parts: [name], original: name, loc: EMPTY_LOC };
  const key = stringLiteral(template.storeInfo(info));
  return { type: 'SubExpression', path, params: [key, ...args], loc: EMPTY_LOC } as Expression;
}

/** Builds the call that prints the value of a `{{ }}`, and the text before it. */
export function printCall(mustache: hbs.AST.MustacheStatement, site: TagSite, before?: TextSegment): Expression {
  // Without arguments it is a lookup, so a binding may share its name with a helper.
  const isCall = mustache.params.length > 0 || namedArguments(mustache).length > 0;
  const value = isCall ? withChecks({ ...mustache, type: 'SubExpression' }, site) : mustache.path;
  return runtimeCall('$print', site, { location: site.location, name: writtenName(mustache.path), before }, value);
}

/** Wraps an expression in the runtime calls that check its value. */
export function withChecks(node: Expression, site: TagSite, use: Use = 'required'): Expression {
  if (node.type === 'SubExpression') return callWithChecks(node as Call, site, use);
  if (node.type !== 'PathExpression') return node;
  const info = { location: site.location, name: writtenName(node) };
  if (use === 'required') return runtimeCall('$required', site, info, node);
  if (use === 'optional') return EXPLICIT_PATH.test(info.name) ? node : runtimeCall('$optional', site, info, node);
  if (use === 'optional keys') return withOptionalKeys(node as Path, site);
  const { holder, keys, isBareName } = startOf(node as Path, site);
  const condition = { ...info, block: site.block, keys, isBareName, isTested: use === 'condition' };
  return runtimeCall('$condition', site, condition, node, ...holder);
}

/**
 * Splits a path into the value that it starts from and the keys that it follows. `holder` is empty for variables such
 * as `@index`, and for a bare name, which starts from the context that the runtime already has.
 */
function startOf(path: Path, { blockParams }: TagSite): Omit<KeyLookup, 'holder'> & { holder: Path[] } {
  const [first = '', ...rest] = path.parts;
  const isBareName = !EXPLICIT_PATH.test(path.original);
  const isNamedStart = path.data ? first === 'root' : isBareName && blockParams.includes(first);
  if (isNamedStart) return { holder: [{ ...path, parts: [first], original: first }], keys: rest };
  if (isBareName) return { holder: [], keys: path.parts, isBareName };
  return { holder: path.data ? [] : [{ ...path, parts: [], original: 'this' }], keys: path.parts };
}

/** Requires the name that starts a path, and lets the keys after it be missing. */
function withOptionalKeys(path: Path, site: TagSite): Expression {
  const isFromRoot = path.data && path.parts[0] === 'root';
  if (!isFromRoot && path.depth === 0 && EXPLICIT_PATH.test(path.original)) return path;
  const parts = path.parts.slice(0, isFromRoot ? 2 : 1);
  const info = { location: site.location, name: (isFromRoot ? '@' : '') + parts.join('.') };
  return runtimeCall('$keys', site, info, { ...path, parts } as Path, path);
}

function callWithChecks(node: Call, site: TagSite, use: Use): Expression {
  const { location } = site;
  const name = writtenName(node.path);
  if (name === 'if') return inlineIf(node, nested(site), use);
  const isLookup = name === 'lookup';
  const helper = HELPERS.get(name);
  const result = isLookup ? lookupCall(node, nested(site), use) : helperCall(node, nested(site));
  const info = { location, name: `the result of ${name}`, whenMissing: helper?.whenMissing };
  if (use === 'required') return runtimeCall('$required', site, info, result);
  if (use !== 'condition' || isLookup || helper?.use === 'condition') return result;
  return runtimeCall('$condition', site, { location, name: describeCall(node), keys: [], isTested: true }, result);
}

/**
 * Builds `(if CONDITION A B)`. Handlebars evaluates all arguments, from left to right, so `$then` and `$else` switch
 * the runtime off for the value that is not chosen. That value may then be missing, or fail.
 */
function inlineIf(node: Call, site: TagSite, use: Use): Expression {
  const [condition, whenTrue, whenFalse, surplus] = node.params;
  if (!condition || !whenTrue || !whenFalse || surplus || namedArguments(node).length > 0) {
    throw inputErrorAt(site.location, `write it as {{if CONDITION VALUE VALUE}}, or as a block: {{#if CONDITION}}.`);
  }
  const info = { location: site.location };
  const first = [
    runtimeCall('$then', site, info, withChecks(condition, site, 'condition')),
    withChecks(whenTrue, site, use),
  ];
  const second = [runtimeCall('$else', site, info), withChecks(whenFalse, site, use)];
  return runtimeCall('$choose', site, info, ...first, ...second);
}

function lookupCall(node: Call, site: TagSite, use: Use): Expression {
  const { location, block } = site;
  const { path, params, loc } = node;
  if (params.length !== 2) throw inputErrorAt(location, `write it as {{lookup MAP KEY}}.`);
  if (use !== 'condition' && use !== 'lookup in condition') {
    const args = params.map((param) => withChecks(param, site, use));
    return { type: 'SubExpression', path, params: args, loc } as Expression;
  }
  const args = params.map((param) => withChecks(param, site, 'lookup in condition'));
  const info = { location, name: describeCall(node), block, isTested: use === 'condition' };
  return runtimeCall('$lookup', site, info, ...args);
}

function helperCall(node: Call, site: TagSite): Expression {
  const { location } = site;
  const { path, params } = node;
  const name = writtenName(path);
  const helper = HELPERS.get(name) ?? refuseUnknownHelper(node, location);
  const { usage, takesOptional, takesNamed, use = 'required' } = helper;
  const named = namedArguments(node);
  // With the arguments in Helm's order, `default "a" name`, the fallback would silently always win.
  const isBackwards = takesOptional && params[0]?.type.endsWith('Literal');
  if (!fitsUsage(params.length, usage) || isBackwards || (named.length > 0 && !takesNamed)) {
    throw inputErrorAt(location, `write it as {{${name} ${usage}}}.`);
  }
  const args = params.map((param, index) => withChecks(param, site, takesOptional && index === 0 ? 'optional' : use));
  const pairs = named.flatMap(({ key, value }) => [stringLiteral(key), withChecks(value, site)]);
  return runtimeCall('$call', site, { location, helper }, ...args, ...pairs);
}

function fitsUsage(count: number, usage: string): boolean {
  const words = usage.split(' ');
  const least = words.filter((word) => /^\w/.test(word)).length;
  return count >= least && (count <= words.length || usage.endsWith('…'));
}

function refuseUnknownHelper({ path }: Call, location: string): never {
  const name = writtenName(path);
  // `davit convert` leaves this marker. It fails here, and so even in a branch that is not rendered.
  if (name === 'unconverted') {
    throw inputErrorAt(location, `davit convert could not convert this ERB. Replace the marker with Handlebars.`);
  }
  if (name === 'let') throw inputErrorAt(location, `write it as {{let NAME=VALUE}}.`);
  const names = [...HELPERS.keys(), 'lookup', 'if'];
  const nearest = closestMatch(name, names);
  const advice = nearest === undefined ? `The helpers are: ${names.sort().join(', ')}.` : `Did you mean ${nearest}?`;
  throw inputErrorAt(location, `unknown helper ${name}. ${advice}`);
}

function stringLiteral(value: string): Expression {
  return { type: 'StringLiteral', value, loc: EMPTY_LOC } as Expression;
}

/** Formats a call for an error message. String literals may be passwords, so only the keys of `lookup` are shown. */
function describeCall({ path, params }: Call): string {
  const args = params.map((param) => {
    if (param.type === 'SubExpression') return describeCall(param as Call);
    if (param.type !== 'StringLiteral') return writtenName(param);
    return writtenName(path) === 'lookup' ? JSON.stringify(writtenName(param)) : '"…"';
  });
  return `(${writtenName(path)} ${args.join(' ')})`;
}
