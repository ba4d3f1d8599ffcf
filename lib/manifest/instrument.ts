import Handlebars from 'handlebars';
import { InputError } from '../errors.ts';
import { HELPERS } from './helpers.ts';
import { lineMarker } from './slots.ts';

type Statement = hbs.AST.Statement;
type Expression = hbs.AST.Expression;
type Call = hbs.AST.MustacheStatement | hbs.AST.SubExpression;

/** The helpers that instrumented templates call. Each takes the `file:line` of the call as its first argument. */
export const HOOKS = ['$output', '$present', '$optional', '$call', '$collection', '$partial', '$inline'] as const;
export type Hook = (typeof HOOKS)[number];

interface Template {
  readonly path: string;
  readonly lines: readonly string[];
}

const BLOCK_HELPERS = ['if', 'unless', 'each', 'with', 'raw'];

/**
 * Parses a template and routes its lookups and outputs through hooks. Handlebars' strict mode is not enough: it
 * misses helper arguments and block parameters, and throws on `{{#if a.b}}`.
 */
export function instrument(path: string, text: string): hbs.AST.Program {
  const lines = text.split(/\r\n?|\n/);
  const program = parse(path, lines.join('\n'));
  instrumentProgram(program, { path, lines });
  return program;
}

function parse(path: string, text: string): hbs.AST.Program {
  try {
    return Handlebars.parse(text);
  } catch (error) {
    // The parser's message quotes the lines around the mistake, and they may belong to a Secret.
    const { message, lineNumber } = error as Error & { lineNumber?: number };
    const line = lineNumber ?? /on line (\d+)/.exec(message)?.[1] ?? 1;
    const problem = lineNumber === undefined ? 'a {{ }} is malformed, or a block is not closed' : message;
    const advice = message.includes("got 'CLOSE_UNESCAPED'")
      ? 'Put a space between }} and the } that ends a map'
      : 'For literal braces, write \\{{ or use {{{{raw}}}}';
    throw new InputError(`${path}:${line}: ${problem}. ${advice}.`);
  }
}

function instrumentProgram(program: hbs.AST.Program | undefined, template: Template): void {
  if (program) program.body = program.body.map((statement) => instrumentStatement(statement, template));
}

function instrumentStatement(statement: Statement, template: Template): Statement {
  const place = `${template.path}:${statement.loc.start.line}`;
  switch (statement.type) {
    case 'ContentStatement':
      return markedContent(statement as hbs.AST.ContentStatement, template);
    case 'MustacheStatement':
      return output(statement as hbs.AST.MustacheStatement, place);
    case 'BlockStatement':
      return block(statement as hbs.AST.BlockStatement, place, template);
    case 'PartialStatement':
    case 'PartialBlockStatement':
      return partial(statement as hbs.AST.PartialBlockStatement, place, template);
    case 'Decorator':
    case 'DecoratorBlock':
      return inlinePartial(statement as hbs.AST.BlockStatement, place, template);
    default:
      return statement;
  }
}

/** Leads the text with a marker of its own first line, so that an error in the YAML can point into the template. */
function markedContent(content: hbs.AST.ContentStatement, { path }: Template): hbs.AST.ContentStatement {
  if (content.value === '') return content;
  const original = content.original as unknown as string;
  const stripped = original.slice(0, original.indexOf(content.value));
  const line = content.loc.start.line + stripped.split('\n').length - 1;
  return { ...content, value: lineMarker(path, line) + content.value };
}

function output(mustache: hbs.AST.MustacheStatement, place: string): hbs.AST.MustacheStatement {
  // Without arguments it is a lookup, so a binding may share its name with a helper.
  const isCall = mustache.params.length > 0 || (mustache.hash as hbs.AST.Hash | undefined) !== undefined;
  const value = isCall ? expression({ ...mustache, type: 'SubExpression' }, place) : mustache.path;
  return { ...mustache, ...hook('$output', place, value, literal(nameOf(mustache.path))), type: 'MustacheStatement' };
}

function block(statement: hbs.AST.BlockStatement, place: string, template: Template): hbs.AST.BlockStatement {
  const name = nameOf(statement.path);
  if (!BLOCK_HELPERS.includes(name)) {
    throw new InputError(`${place}: {{#${name}}} is no block helper. There are: ${BLOCK_HELPERS.join(', ')}.`);
  }
  if (name !== 'raw' && statement.params.length !== 1) {
    throw new InputError(`${place}: {{#${name}}} takes one value. Put a helper in parentheses: {{#if (eq a b)}}.`);
  }
  if (name === 'raw' && statement.params.length > 0) throw new InputError(`${place}: {{{{raw}}}} takes no value.`);
  instrumentProgram(statement.program, template);
  instrumentProgram(statement.inverse, template);
  // A loop over a mistyped name would render nothing, and what it used to render would be pruned.
  const argument = (value: Expression): Expression =>
    name === 'each' ? hook('$collection', place, expression(value, place)) : expression(value, place, true);
  return { ...statement, params: statement.params.map(argument) };
}

function partial(statement: hbs.AST.PartialBlockStatement, place: string, template: Template): Statement {
  if (statement.params.length > 1) throw new InputError(`${place}: name a partial's arguments: {{> NAME key=value}}.`);
  instrumentProgram(statement.program, template);
  for (const pair of (statement.hash as hbs.AST.Hash | undefined)?.pairs ?? []) {
    pair.value = expression(pair.value, place);
  }
  const call = {
    ...statement,
    name: statement.name.type === 'SubExpression' ? expression(statement.name, place) : statement.name,
    params: statement.params.map((value) => expression(value, place)),
  };
  const { start, end } = statement.loc;
  const before = template.lines[start.line - 1]?.slice(0, start.column) ?? '';
  const after = template.lines[end.line - 1]?.slice(end.column) ?? '';
  const isInline = !('program' in (statement as Statement)) && (before + after).trim() !== '';
  const program = { type: 'Program', body: [call], loc: statement.loc };
  const wrapper = { ...hook(isInline ? '$inline' : '$partial', place), type: 'BlockStatement', program };
  return { ...wrapper, openStrip: {}, closeStrip: {} } as Statement;
}

function inlinePartial(statement: hbs.AST.BlockStatement, place: string, template: Template): Statement {
  if (nameOf(statement.path) !== 'inline' || !('program' in (statement as Statement))) {
    throw new InputError(`${place}: the only decorator is {{#*inline "NAME"}}.`);
  }
  instrumentProgram(statement.program, template);
  return statement;
}

function expression(value: Expression, place: string, mayBeMissing = false): Expression {
  if (value.type !== 'SubExpression' && value.type !== 'PathExpression') return value;
  const isCall = value.type === 'SubExpression';
  const result = isCall ? helperCall(value as Call, place, mayBeMissing) : value;
  const name = isCall ? `the result of ${nameOf((value as Call).path)}` : nameOf(value);
  if (!mayBeMissing) return hook('$present', place, result, literal(name));
  return isCall || /^(@|\.|this\b)/.test(name) ? result : hook('$optional', place, result, literal(name));
}

function helperCall({ path, params, hash, loc }: Call, place: string, mayBeMissing: boolean): Expression {
  const name = nameOf(path);
  if (name === 'lookup') {
    if (params.length !== 2) throw new InputError(`${place}: write it as {{lookup MAP KEY}}.`);
    const checked = params.map((value) => expression(value, place, mayBeMissing));
    return { type: 'SubExpression', path, params: checked, loc } as Expression;
  }
  const helper = HELPERS.get(name);
  if (helper === undefined) {
    throw new InputError(`${place}: unknown helper ${name}. There are: ${[...HELPERS.keys()].join(', ')}, lookup.`);
  }
  const { usage, tolerates = 0 } = helper;
  const fits = usage.endsWith('…') ? params.length > 0 : params.length === usage.split(' ').length;
  // In Helm's order, `default "a" name`, the fallback would always win without a sound.
  const isBackwards = tolerates === 1 && params[0]?.type.endsWith('Literal');
  const hasNamedArguments = (hash as hbs.AST.Hash | undefined) !== undefined;
  if (!fits || isBackwards || hasNamedArguments) throw new InputError(`${place}: write it as {{${name} ${usage}}}.`);
  const args = params.map((value, index) => expression(value, place, index < tolerates));
  return hook('$call', place, literal(name), ...args);
}

function nameOf(path: Expression): string {
  return String((path as hbs.AST.PathExpression).original);
}

const NOWHERE = { source: '', start: { line: 0, column: 0 }, end: { line: 0, column: 0 } };

function literal(value: string): hbs.AST.StringLiteral {
  return { type: 'StringLiteral', value, original: value, loc: NOWHERE };
}

function hook(name: Hook, place: string, ...params: Expression[]): hbs.AST.SubExpression {
  const path = { type: 'PathExpression', data: false, depth: 0, parts: [name], original: name, loc: NOWHERE };
  return { type: 'SubExpression', path, params: [literal(place), ...params], loc: NOWHERE } as hbs.AST.SubExpression;
}
