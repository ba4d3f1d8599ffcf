import { inputErrorAt } from '../../errors.ts';
import { countOf } from '../text.ts';
import { hook, inside, type Site, type Template } from './ast.ts';
import { refuseErbTags } from './erb.ts';
import { checked, printed } from './expressions.ts';
import type { Passage } from './source-map.ts';
import {
  type Block,
  isBlock,
  isContent,
  isPartialCall,
  namedArguments,
  nameOf,
  type ParsedTemplate,
  type PartialCall,
  type Program,
} from './syntax.ts';

type Statement = hbs.AST.Statement;

const BLOCK_HELPERS = ['if', 'unless', 'each', 'with', 'raw'];

/**
 * Routes a template's text, lookups and outputs through hooks. Handlebars' strict mode is not enough: it
 * misses helper arguments and block parameters, and throws on `{{#if a.b}}`.
 */
export function instrument({ path, text, program }: ParsedTemplate, keep: Template['keep']): Program {
  let lines: string[] | undefined;
  const template = { path, keep, lines: () => (lines ??= text.split('\n')) };
  return body(program, { template, place: path, nesting: 0, blockParams: [], block: undefined, isRaw: false });
}

function body({ body: all, blockParams, loc }: Program, around: Site): Program {
  const site = inside(blockParams ? { ...around, blockParams: [...around.blockParams, ...blockParams] } : around);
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

function statement(node: Statement, previous: Statement | undefined, site: Site): Statement {
  if (isContent(node)) return mustache(hook('$text', site, passage(node, site)));
  if (isBlock(node)) return block(node, site);
  if (isPartialCall(node)) return partial(node, site);
  if (node.type.startsWith('Decorator')) return definition(node as Block, site);
  return mustache(
    printed(node as hbs.AST.MustacheStatement, site, isContent(previous) ? passage(previous, site) : undefined),
  );
}

function passage({ value: text, original, loc }: hbs.AST.ContentStatement, { template, isRaw }: Site): Passage {
  // The parser has trimmed the lines of standalone tags.
  const whole = original as unknown as string;
  const firstLine = loc.start.line + countOf('\n', whole.slice(0, whole.indexOf(text)));
  const result = { text, lineBreaks: countOf('\n', text), path: template.path, firstLine };
  if (!isRaw) refuseErbTags(result, template);
  return result;
}

function block(node: Block, site: Site): Block {
  const { place } = site;
  const name = nameOf(node.path);
  if (!BLOCK_HELPERS.includes(name)) {
    throw inputErrorAt(place, `{{#${name}}} is no block helper. There are: ${BLOCK_HELPERS.join(', ')}.`);
  }
  if (name !== 'raw' && node.params.length !== 1) {
    throw inputErrorAt(place, `{{#${name}}} takes one value. Put a helper in parentheses: {{#if (eq a b)}}.`);
  }
  if (name === 'raw' && node.params.length > 0) throw inputErrorAt(place, `{{{{raw}}}} takes no value.`);
  const hash = checkedHash(node, (value) => checked(value, site, 'optional'));
  // A loop over a mistyped name would render nothing, and what it used to render would be pruned.
  const params = node.params.map((param) =>
    name === 'each'
      ? hook('$collection', site, { place }, checked(param, site))
      : checked(param, { ...site, block: node }, 'condition'),
  );
  // `{{^each}}` has no body, and its turns have to be counted all the same.
  const program = body(node.program ?? { ...node, body: [], blockParams: [] }, { ...site, isRaw: name === 'raw' });
  const inverse = node.inverse && body(node.inverse, site);
  return { ...node, params, hash, program, inverse, inverseStrip: { open: false, close: false } };
}

/** A copy of a call's named arguments. The parsed template stays as it is, since other checks read it too. */
function checkedHash(
  { hash }: { hash?: hbs.AST.Hash },
  check: (value: hbs.AST.Expression) => hbs.AST.Expression,
): hbs.AST.Hash {
  return (hash && {
    ...hash,
    pairs: hash.pairs.map((pair) => ({ ...pair, value: check(pair.value) })),
  }) as hbs.AST.Hash;
}

function partial({ indent = '', ...node }: PartialCall, site: Site): Statement {
  const { place, template } = site;
  if (node.params.length > 1) throw inputErrorAt(place, `name a partial's arguments: {{> NAME key=value}}.`);
  const call = {
    ...node,
    hash: checkedHash(node, (value) => checked(value, site)),
    name: node.name.type === 'SubExpression' ? checked(node.name, site) : node.name,
    params: node.params.map((param) => checked(param, site)),
    program: node.program && body(node.program, site),
  };
  const { start, end } = node.loc;
  const before = template.lines()[start.line - 1]?.slice(0, start.column) ?? '';
  const after = template.lines()[end.line - 1]?.slice(end.column) ?? '';
  const isValue = node.program === undefined && (before.trim() !== '' || after.trim() !== '');
  const hasContext = node.params.length > 0;
  const program = { type: 'Program', body: [call], loc: node.loc };
  const wrapper = {
    ...hook('$partial', site, { place, indent, isValue, hasContext }),
    program,
    openStrip: {},
    closeStrip: {},
  };
  return { ...wrapper, type: 'BlockStatement' };
}

function definition(node: Block, site: Site): Block {
  const { path, params, program } = node;
  // Handlebars runs decorators where no helper is in reach.
  const args = [...params, ...namedArguments(node).map(({ value }) => value)];
  if (nameOf(path) !== 'inline' || !program || !params[0] || args.some(({ type }) => type === 'SubExpression')) {
    throw inputErrorAt(site.place, `the only decorator is {{#*inline "NAME"}}.`);
  }
  return { ...node, program: body(program, site) };
}
