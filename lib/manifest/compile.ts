import { InputError } from '../errors.ts';
import { BLOCK_HELPERS } from './blocks.ts';
import { compileExpression, compileOutput, inside, namedArguments, nameOf, type Site } from './expressions.ts';
import { asValueOfLine, definedIn, renderPartial, withPartials } from './partials.ts';
import type { Evaluate, Render, Scope } from './scope.ts';
import { parseTemplate } from './syntax.ts';
import { countOf } from './text.ts';

type Statement = hbs.AST.Statement;
type PartialCall = hbs.AST.PartialStatement & { program?: hbs.AST.Program };

interface Template {
  readonly path: string;
  readonly lines: () => readonly string[];
}

/** A template, or the inside of a block. */
interface Body {
  readonly render: Render;
  /** Adds the partials that it defines inline. */
  readonly define: (scope: Scope) => Scope;
}

/**
 * Turns Handlebars' syntax tree into closures. Handlebars' own compiler writes JavaScript, which takes about a
 * millisecond a template, and its strict mode misses helper arguments and block parameters.
 */
export function compile(path: string, source: string): Render {
  const text = source.replaceAll(/\r\n?/g, '\n');
  let lines: string[] | undefined;
  const template = { path, lines: () => (lines ??= text.split('\n')) };
  return body(parseTemplate(path, text), { place: path, nesting: 0 }, template).render;
}

function body(program: hbs.AST.Program | undefined, around: Site, template: Template): Body {
  const { place, nesting } = inside(around);
  const steps: Render[] = [];
  const definitions: { name: Evaluate; render: Render }[] = [];
  for (const node of program?.body ?? []) {
    const site = { place: `${template.path}:${node.loc.start.line}`, nesting };
    if (node.type.startsWith('Decorator')) definitions.push(definition(node, site, template));
    else if (node.type !== 'CommentStatement') steps.push(statement(node, site, template));
  }
  const define = (scope: Scope): Scope =>
    definitions.length === 0
      ? scope
      : withPartials(
          scope,
          definitions.map(({ name, render }) => [String(name(scope)), definedIn(scope, render)]),
        );
  const render: Render = (outer, output) => {
    const scope = define(outer);
    scope.environment.budget.spend('steps', steps.length + 1, place);
    for (const step of steps) step(scope, output);
  };
  return { render, define };
}

function statement(node: Statement, site: Site, template: Template): Render {
  if (node.type === 'ContentStatement') return content(node as hbs.AST.ContentStatement, template);
  if (node.type === 'BlockStatement') return block(node as hbs.AST.BlockStatement, site, template);
  if (node.type !== 'MustacheStatement') return partial(node as PartialCall, site, template);
  const evaluate = compileOutput(node as hbs.AST.MustacheStatement, site);
  return (scope, output) => void (output.text += scope.environment.slots.add(evaluate(scope), site.place));
}

function content({ value: text, original, loc }: hbs.AST.ContentStatement, { path }: Template): Render {
  if (text === '') return () => {};
  // The parser has trimmed the lines of standalone tags.
  const whole = original as unknown as string;
  const firstLine = loc.start.line + countOf('\n', whole.slice(0, whole.indexOf(text)));
  const passage = { text, lineBreaks: countOf('\n', text), path, firstLine };
  return (_scope, output) => output.write(passage);
}

function block(node: hbs.AST.BlockStatement, site: Site, template: Template): Render {
  const { place } = site;
  const name = nameOf(node.path);
  const helper = BLOCK_HELPERS.get(name);
  if (helper === undefined) {
    throw new InputError(
      `${place}: {{#${name}}} is no block helper. There are: ${[...BLOCK_HELPERS.keys()].join(', ')}.`,
    );
  }
  if (name !== 'raw' && node.params.length !== 1) {
    throw new InputError(`${place}: {{#${name}}} takes one value. Put a helper in parentheses: {{#if (eq a b)}}.`);
  }
  if (name === 'raw' && node.params.length > 0) throw new InputError(`${place}: {{{{raw}}}} takes no value.`);
  // A loop over a mistyped name would render nothing, and what it used to render would be pruned.
  const [value] = node.params.map((param) => compileExpression(param, site, name !== 'each'));
  const zero = namedArguments(node).find(({ key }) => key === 'includeZero');
  const includeZero = zero && compileExpression(zero.value, site, true);
  const parameters = (node.program as Partial<hbs.AST.Program> | undefined)?.blockParams ?? [];
  const main = body(node.program, site, template).render;
  const otherwise = body(node.inverse, site, template).render;
  return (scope, output) => {
    const call = { value: value?.(scope), includeZero: Boolean(includeZero?.(scope)), place, parameters, body: main };
    if (!helper(call, scope, output)) otherwise(scope, output);
  };
}

function partial(node: PartialCall, site: Site, template: Template): Render {
  const { place } = site;
  const [context, surplus] = node.params.map((param) => compileExpression(param, site));
  if (surplus) throw new InputError(`${place}: name a partial's arguments: {{> NAME key=value}}.`);
  const name = node.name.type === 'SubExpression' ? compileExpression(node.name, site) : () => nameOf(node.name);
  const args = namedArguments(node).map(({ key, value }) => [key, compileExpression(value, site)] as const);
  const inner = node.program && body(node.program, site, template);
  const { start, end } = node.loc;
  const before = template.lines()[start.line - 1]?.slice(0, start.column) ?? '';
  const after = template.lines()[end.line - 1]?.slice(end.column) ?? '';
  const isValue = inner === undefined && (before.trim() !== '' || after.trim() !== '');
  const indent = (node as { indent?: string }).indent ?? '';
  return (scope, output) => {
    const given = context ? context(scope) : scope.context.value;
    const named = Object.fromEntries(args.map(([key, evaluate]) => [key, evaluate(scope)]));
    const call = {
      name: String(name(scope)),
      context: args.length === 0 ? given : { ...(given as object), ...named },
      block: inner && definedIn(scope, inner.render, scope.partials),
      place,
    };
    const rendered = renderPartial(call, inner?.define(scope) ?? scope);
    if (isValue) output.text += asValueOfLine(rendered, place, scope.environment);
    else output.include(rendered, indent, place);
  };
}

function definition(node: Statement, site: Site, template: Template): { name: Evaluate; render: Render } {
  const { type, path, params, program } = node as Omit<hbs.AST.BlockStatement, 'type'> & Statement;
  if (type !== 'DecoratorBlock' || nameOf(path) !== 'inline' || params[0] === undefined) {
    throw new InputError(`${site.place}: the only decorator is {{#*inline "NAME"}}.`);
  }
  return { name: compileExpression(params[0], site), render: body(program, site, template).render };
}
