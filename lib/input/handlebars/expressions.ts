import { inputErrorAt } from '../../errors.ts';
import { hook, inside, type Site } from './ast.ts';
import type { Search } from './conditions.ts';
import { HELPERS } from './helpers.ts';
import type { Passage } from './source-map.ts';
import { namedArguments, nameOf } from './syntax.ts';

type Expression = hbs.AST.Expression;
type Path = hbs.AST.PathExpression;
type Call = hbs.AST.MustacheStatement | hbs.AST.SubExpression;

/**
 * How a value is used, which decides what happens if it is missing. A `required` one is an error, and an `optional`
 * one is not. A `condition` follows the rules of conditions.ts, and so do the map and key of a `lookup` in a condition,
 * except that those may be any text.
 */
type Use = 'required' | 'optional' | 'condition' | 'lookup in condition';

/** A path that says where to look, and so can't be mistaken for a binding. */
const EXPLICIT_PATH = /^(@|\.|this\b)/;

/** What a `{{ }}` prints. */
export function printed(mustache: hbs.AST.MustacheStatement, site: Site, before?: Passage): Expression {
  // Without arguments it is a lookup, so a binding may share its name with a helper.
  const isCall = mustache.params.length > 0 || namedArguments(mustache).length > 0;
  const value = isCall ? checked({ ...mustache, type: 'SubExpression' }, site) : mustache.path;
  return hook('$print', site, { place: site.place, name: nameOf(mustache.path), before }, value);
}

/** Wraps an expression in the hooks that check its value. */
export function checked(node: Expression, site: Site, use: Use = 'required'): Expression {
  if (node.type === 'SubExpression') return checkedCall(node as Call, site, use);
  if (node.type !== 'PathExpression') return node;
  const note = { place: site.place, name: nameOf(node) };
  if (use === 'required') return hook('$present', site, note, node);
  if (use === 'optional') return EXPLICIT_PATH.test(note.name) ? node : hook('$optional', site, note, node);
  const { holder, keys, isBareName } = startOf(node as Path, site);
  const condition = { ...note, block: site.block, keys, isBareName, isTested: use === 'condition' };
  return hook('$condition', site, condition, node, ...holder);
}

/**
 * Splits a path into the value that it starts from and the keys that it follows. `@index` starts from no value, and a
 * bare name starts from the context, which the hook has already.
 */
function startOf(path: Path, { blockParams }: Site): Omit<Search, 'holder'> & { holder: Path[] } {
  const [first = '', ...rest] = path.parts;
  const isBareName = !EXPLICIT_PATH.test(path.original);
  const isNamedStart = path.data ? first === 'root' : isBareName && blockParams.includes(first);
  if (isNamedStart) return { holder: [{ ...path, parts: [first], original: first }], keys: rest };
  if (isBareName) return { holder: [], keys: path.parts, isBareName };
  return { holder: path.data ? [] : [{ ...path, parts: [], original: 'this' }], keys: path.parts };
}

function checkedCall(node: Call, site: Site, use: Use): Expression {
  const isLookup = nameOf(node.path) === 'lookup';
  const result = isLookup ? lookupCall(node, inside(site), use) : helperCall(node, inside(site));
  if (use === 'required') {
    return hook('$present', site, { place: site.place, name: `the result of ${nameOf(node.path)}` }, result);
  }
  if (use !== 'condition' || isLookup || HELPERS.get(nameOf(node.path))?.takesConditions) return result;
  return hook('$condition', site, { place: site.place, name: sourceOf(node), keys: [], isTested: true }, result);
}

function lookupCall(node: Call, site: Site, use: Use): Expression {
  const { place, block } = site;
  const { path, params, loc } = node;
  if (params.length !== 2) throw inputErrorAt(place, `write it as {{lookup MAP KEY}}.`);
  if (use === 'required' || use === 'optional') {
    return { type: 'SubExpression', path, params: params.map((param) => checked(param, site, use)), loc } as Expression;
  }
  const args = params.map((param) => checked(param, site, 'lookup in condition'));
  return hook('$lookup', site, { place, name: sourceOf(node), block, isTested: use === 'condition' }, ...args);
}

function helperCall(node: Call, site: Site): Expression {
  const { place } = site;
  const { path, params } = node;
  const name = nameOf(path);
  const helper = HELPERS.get(name);
  if (helper === undefined) {
    throw inputErrorAt(place, `unknown helper ${name}. There are: ${[...HELPERS.keys()].join(', ')}, lookup.`);
  }
  const { usage, takesOptional, takesConditions } = helper;
  const fits = usage.endsWith('…') ? params.length > 0 : params.length === usage.split(' ').length;
  // In Helm's order, `default "a" name`, the fallback would always win without a sound.
  const isBackwards = takesOptional && params[0]?.type.endsWith('Literal');
  if (!fits || isBackwards || namedArguments(node).length > 0) {
    throw inputErrorAt(place, `write it as {{${name} ${usage}}}.`);
  }
  const args = params.map((param, index) => {
    if (takesConditions) return checked(param, site, 'condition');
    return checked(param, site, takesOptional && index === 0 ? 'optional' : 'required');
  });
  return hook('$call', site, { place, helper }, ...args);
}

/** A call as an error message shows it. Literal text is left out, unless it is a key, since it may be a password. */
function sourceOf({ path, params }: Call): string {
  const args = params.map((param) => {
    if (param.type === 'SubExpression') return sourceOf(param as Call);
    if (param.type !== 'StringLiteral') return nameOf(param);
    return nameOf(path) === 'lookup' ? JSON.stringify(nameOf(param)) : '"…"';
  });
  return `(${nameOf(path)} ${args.join(' ')})`;
}
