import { inputErrorAt } from '../../errors.ts';
import { countOccurrences } from '../text.ts';
import { refuseErbTags } from './erb.ts';
import { nested, printCall, runtimeCall, type TagSite, type Template, withChecks } from './expressions.ts';
import { isLocal, type Local } from './locals.ts';
import type { TextSegment } from './source-map.ts';
import {
  type Block,
  isBlock,
  isContent,
  isPartialCall,
  namedArguments,
  type ParsedTemplate,
  type PartialCall,
  type Program,
  writtenName,
} from './syntax.ts';

type Statement = hbs.AST.Statement;

const BLOCK_HELPERS = ['if', 'unless', 'each', 'with', 'raw'];

/**
 * Rewrites a template so that its text, lookups and output go through the functions in runtime.ts. Handlebars' strict
 * mode is not enough: it misses helper arguments and block parameters, and throws on `{{#if a.b}}`.
 */
export function instrument({ path, text, program }: ParsedTemplate, storeInfo: Template['storeInfo']): Program {
  let lines: string[] | undefined;
  const template = { path, storeInfo, lines: () => (lines ??= text.split('\n')) };
  return instrumentProgram(program, {
    template,
    location: path,
    nesting: 0,
    blockParams: [],
    block: undefined,
    isRaw: false,
  });
}

function instrumentProgram({ body: all, blockParams, loc }: Program, around: TagSite): Program {
  const site = nested(blockParams ? { ...around, blockParams: [...around.blockParams, ...blockParams] } : around);
  const nodes = all.filter(({ type }) => type !== 'CommentStatement');
  const { path } = site.template;
  const statements = [asStatement(runtimeCall('$enter', site, { location: site.location, steps: nodes.length + 1 }))];
  for (const [index, node] of nodes.entries()) {
    // Each runtime call is slow to compile, so the call that prints a value also writes the text before it.
    if (isContent(node) && nodes[index + 1]?.type === 'MustacheStatement') continue;
    statements.push(
      instrumentStatement(node, nodes[index - 1], { ...site, location: `${path}:${node.loc.start.line}` }),
    );
  }
  return { type: 'Program', body: statements, blockParams, loc };
}

function asStatement(call: hbs.AST.Expression): Statement {
  return { ...call, type: 'MustacheStatement' };
}

function instrumentStatement(node: Statement, previous: Statement | undefined, site: TagSite): Statement {
  if (isContent(node)) return asStatement(runtimeCall('$text', site, toTextSegment(node, site)));
  if (isBlock(node)) return instrumentBlock(node, site);
  if (isPartialCall(node)) return instrumentPartial(node, site);
  if (node.type.startsWith('Decorator')) return instrumentInlinePartial(node as Block, site);
  return asStatement(
    printCall(node as hbs.AST.MustacheStatement, site, isContent(previous) ? toTextSegment(previous, site) : undefined),
  );
}

function toTextSegment(
  { value: text, original, loc }: hbs.AST.ContentStatement,
  { template, isRaw }: TagSite,
): TextSegment {
  // The parser has trimmed the lines of standalone tags.
  const whole = original as unknown as string;
  const firstLine = loc.start.line + countOccurrences('\n', whole.slice(0, whole.indexOf(text)));
  const result = { text, lineBreaks: countOccurrences('\n', text), path: template.path, firstLine };
  if (!isRaw) refuseErbTags(result, template.lines);
  return result;
}

function instrumentBlock(node: Block, site: TagSite): Block {
  const { location } = site;
  const name = writtenName(node.path);
  if (isLocal(node)) return instrumentLocal(node, site);
  if (!BLOCK_HELPERS.includes(name)) {
    throw inputErrorAt(
      location,
      `{{#${name}}} is not a block helper. The block helpers are: ${BLOCK_HELPERS.join(', ')}.`,
    );
  }
  if (name !== 'raw' && node.params.length !== 1) {
    throw inputErrorAt(location, `{{#${name}}} takes one value. Put a helper in parentheses: {{#if (eq a b)}}.`);
  }
  if (name === 'raw' && node.params.length > 0) throw inputErrorAt(location, `{{{{raw}}}} takes no value.`);
  const hash = hashWithChecks(node, (value) => withChecks(value, site, 'optional'));
  // `each` requires its value: a loop over a mistyped name would render nothing, and its objects would be pruned.
  const params = node.params.map((param) =>
    name === 'each'
      ? runtimeCall('$collection', site, { location }, withChecks(param, site))
      : withChecks(param, { ...site, block: node }, 'condition'),
  );
  // `{{^each}}` has no body, but its iterations must still count against the limit.
  const program = instrumentProgram(node.program ?? { ...node, body: [], blockParams: [] }, {
    ...site,
    isRaw: name === 'raw',
  });
  const inverse = node.inverse && instrumentProgram(node.inverse, site);
  return { ...node, params, hash, program, inverse, inverseStrip: { open: false, close: false } };
}

function instrumentLocal(node: Local, site: TagSite): Block {
  const call = runtimeCall(
    '$let',
    site,
    { location: site.location },
    ...node.params.map((value) => withChecks(value, site)),
  );
  return { ...node, ...call, type: 'BlockStatement', program: instrumentProgram(node.program, site) };
}

/** Returns a copy of a call's named arguments with checks added. Other code still reads the original syntax tree. */
function hashWithChecks(
  { hash }: { hash?: hbs.AST.Hash },
  check: (value: hbs.AST.Expression) => hbs.AST.Expression,
): hbs.AST.Hash | undefined {
  if (hash === undefined) return undefined;
  return { ...hash, pairs: hash.pairs.map((pair) => ({ ...pair, value: check(pair.value) })) };
}

function instrumentPartial({ indent = '', ...node }: PartialCall, site: TagSite): Statement {
  const { location, template } = site;
  if (node.params.length > 1) throw inputErrorAt(location, `a partial's arguments need names: {{> NAME key=value}}.`);
  const call = {
    ...node,
    hash: hashWithChecks(node, (value) => withChecks(value, site)),
    name: node.name.type === 'SubExpression' ? withChecks(node.name, site) : node.name,
    params: node.params.map((param) => withChecks(param, site)),
    program: node.program && instrumentProgram(node.program, site),
  };
  const { start, end } = node.loc;
  const before = template.lines()[start.line - 1]?.slice(0, start.column) ?? '';
  const after = template.lines()[end.line - 1]?.slice(end.column) ?? '';
  const isValue = node.program === undefined && (before.trim() !== '' || after.trim() !== '');
  const hasContext = node.params.length > 0;
  const program = { type: 'Program', body: [call], loc: node.loc };
  const wrapper = {
    ...runtimeCall('$partial', site, { location, indent, isValue, hasContext }),
    program,
    openStrip: {},
    closeStrip: {},
  };
  return { ...wrapper, type: 'BlockStatement' };
}

function instrumentInlinePartial(node: Block, site: TagSite): Block {
  const { path, params, program } = node;
  // Helpers are not available where Handlebars runs decorators, so their arguments can't be calls.
  const args = [...params, ...namedArguments(node).map(({ value }) => value)];
  if (writtenName(path) !== 'inline' || !program || !params[0] || args.some(({ type }) => type === 'SubExpression')) {
    throw inputErrorAt(site.location, `the only decorator is {{#*inline "NAME"}}.`);
  }
  return { ...node, program: instrumentProgram(program, site) };
}
