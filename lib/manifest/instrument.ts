import { InputError } from '../errors.ts';
import { checked, namedArguments, nameOf, printed } from './expressions.ts';
import type { Passage } from './output.ts';
import { hook, inside, type Site, type Template } from './sites.ts';
import { parseTemplate } from './syntax.ts';
import { countOf } from './text.ts';

type Statement = hbs.AST.Statement;
type Program = hbs.AST.Program;
type Block = Omit<hbs.AST.BlockStatement, 'type' | 'program' | 'inverse'> &
  Statement & { program?: Program; inverse?: Program };
type PartialCall = Omit<hbs.AST.PartialStatement, 'indent'> & { program?: Program; indent?: string };

const BLOCK_HELPERS = ['if', 'unless', 'each', 'with', 'raw'];

/**
 * Parses a template and routes its text, lookups and outputs through hooks. Handlebars' strict mode is not enough: it
 * misses helper arguments and block parameters, and throws on `{{#if a.b}}`.
 */
export function instrument(path: string, source: string, keep: Template['keep']): Program {
  const text = source.replaceAll(/\r\n?/g, '\n');
  let lines: string[] | undefined;
  const template = { path, keep, lines: () => (lines ??= text.split('\n')) };
  return body(parseTemplate(path, text), { template, place: path, nesting: 0 });
}

function body({ body: all, blockParams, loc }: Program, around: Site): Program {
  const site = inside(around);
  const nodes = all.filter(({ type }) => type !== 'CommentStatement');
  const { path } = site.template;
  const statements = [mustache(hook('$enter', site, { place: site.place, steps: nodes.length + 1 }))];
  for (const [index, node] of nodes.entries()) {
    // Each call of a hook is costly to compile, so a value's hook also writes the text before it.
    if (isContent(node) && nodes[index + 1]?.type === 'MustacheStatement') continue;
    statements.push(statement(node, nodes[index - 1], { ...site, place: `${path}:${node.loc.start.line}` }));
  }
  return { type: 'Program', body: statements, blockParams, loc };
}

function mustache(call: hbs.AST.Expression): Statement {
  return { ...call, type: 'MustacheStatement' };
}

function isContent(node: Statement | undefined): node is hbs.AST.ContentStatement {
  return node?.type === 'ContentStatement';
}

function statement(node: Statement, previous: Statement | undefined, site: Site): Statement {
  if (isContent(node)) return mustache(hook('$text', site, passage(node, site)));
  if (node.type === 'BlockStatement') return block(node as Block, site);
  if (node.type.startsWith('Partial')) return partial(node as PartialCall, site);
  if (node.type.startsWith('Decorator')) return definition(node as Block, site);
  return mustache(
    printed(node as hbs.AST.MustacheStatement, site, isContent(previous) ? passage(previous, site) : undefined),
  );
}

function passage({ value: text, original, loc }: hbs.AST.ContentStatement, { template: { path } }: Site): Passage {
  // The parser has trimmed the lines of standalone tags.
  const whole = original as unknown as string;
  const firstLine = loc.start.line + countOf('\n', whole.slice(0, whole.indexOf(text)));
  return { text, lineBreaks: countOf('\n', text), path, firstLine };
}

function block(node: Block, site: Site): Block {
  const { place } = site;
  const name = nameOf(node.path);
  if (!BLOCK_HELPERS.includes(name)) {
    throw new InputError(`${place}: {{#${name}}} is no block helper. There are: ${BLOCK_HELPERS.join(', ')}.`);
  }
  if (name !== 'raw' && node.params.length !== 1) {
    throw new InputError(`${place}: {{#${name}}} takes one value. Put a helper in parentheses: {{#if (eq a b)}}.`);
  }
  if (name === 'raw' && node.params.length > 0) throw new InputError(`${place}: {{{{raw}}}} takes no value.`);
  for (const pair of namedArguments(node)) pair.value = checked(pair.value, site, true);
  // A loop over a mistyped name would render nothing, and what it used to render would be pruned.
  const params = node.params.map((param) =>
    name === 'each' ? hook('$collection', site, { place }, checked(param, site)) : checked(param, site, true),
  );
  // `{{^each}}` has no body, and its turns have to be counted all the same.
  const program = body(node.program ?? { ...node, body: [], blockParams: [] }, site);
  const inverse = node.inverse && body(node.inverse, site);
  return { ...node, params, program, inverse, inverseStrip: { open: false, close: false } };
}

function partial({ indent = '', ...node }: PartialCall, site: Site): Statement {
  const { place, template } = site;
  if (node.params.length > 1) throw new InputError(`${place}: name a partial's arguments: {{> NAME key=value}}.`);
  for (const pair of namedArguments(node)) pair.value = checked(pair.value, site);
  const call = {
    ...node,
    name: node.name.type === 'SubExpression' ? checked(node.name, site) : node.name,
    params: node.params.map((param) => checked(param, site)),
    program: node.program && body(node.program, site),
  };
  const { start, end } = node.loc;
  const before = template.lines()[start.line - 1]?.slice(0, start.column) ?? '';
  const after = template.lines()[end.line - 1]?.slice(end.column) ?? '';
  const isValue = node.program === undefined && (before.trim() !== '' || after.trim() !== '');
  const program = { type: 'Program', body: [call], loc: node.loc };
  const wrapper = { ...hook('$partial', site, { place, indent, isValue }), program, openStrip: {}, closeStrip: {} };
  return { ...wrapper, type: 'BlockStatement' };
}

function definition(node: Block, site: Site): Block {
  const { path, params, program } = node;
  // Handlebars runs decorators where no helper is in reach.
  const args = [...params, ...namedArguments(node).map(({ value }) => value)];
  if (nameOf(path) !== 'inline' || !program || !params[0] || args.some(({ type }) => type === 'SubExpression')) {
    throw new InputError(`${site.place}: the only decorator is {{#*inline "NAME"}}.`);
  }
  return { ...node, program: body(program, site) };
}
