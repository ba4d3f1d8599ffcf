import { InputError } from '../errors.ts';
import { HELPERS } from './helpers.ts';
import type { Passage } from './output.ts';
import { hook, inside, type Site } from './sites.ts';

type Expression = hbs.AST.Expression;
type Call = hbs.AST.MustacheStatement | hbs.AST.SubExpression;

/** A path that says where to look, and so can't be mistaken for a binding. */
const EXPLICIT_PATH = /^(@|\.|this\b)/;

export function nameOf(path: Expression): string {
  return String((path as hbs.AST.PathExpression).original);
}

/** The parser's types say that there always is a hash. */
export function namedArguments({ hash }: { hash?: hbs.AST.Hash }): readonly hbs.AST.HashPair[] {
  return hash?.pairs ?? [];
}

/** What a `{{ }}` prints. */
export function printed(mustache: hbs.AST.MustacheStatement, site: Site, before?: Passage): Expression {
  // Without arguments it is a lookup, so a binding may share its name with a helper.
  const isCall = mustache.params.length > 0 || namedArguments(mustache).length > 0;
  const value = isCall ? checked({ ...mustache, type: 'SubExpression' }, site) : mustache.path;
  return hook('$print', site, { place: site.place, name: nameOf(mustache.path), before }, value);
}

export function checked(node: Expression, site: Site, mayBeMissing = false): Expression {
  const { place } = site;
  if (node.type === 'SubExpression') {
    const result = helperCall(node as Call, inside(site), mayBeMissing);
    const name = `the result of ${nameOf((node as Call).path)}`;
    return mayBeMissing ? result : hook('$present', site, { place, name }, result);
  }
  const name = nameOf(node);
  if (node.type !== 'PathExpression' || (mayBeMissing && EXPLICIT_PATH.test(name))) return node;
  return hook(mayBeMissing ? '$optional' : '$present', site, { place, name }, node);
}

function helperCall(node: Call, site: Site, mayBeMissing: boolean): Expression {
  const { place } = site;
  const { path, params, loc } = node;
  const name = nameOf(path);
  if (name === 'lookup') {
    if (params.length !== 2) throw new InputError(`${place}: write it as {{lookup MAP KEY}}.`);
    const args = params.map((param) => checked(param, site, mayBeMissing));
    return { type: 'SubExpression', path, params: args, loc } as Expression;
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
  const args = params.map((param, index) => checked(param, site, index < tolerates));
  return hook('$call', site, { place, helper }, ...args);
}
