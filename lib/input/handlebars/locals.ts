import { inputErrorAt } from '../../errors.ts';
import { type Block, isContent, namedArguments, type ParsedTemplate, type Program, writtenName } from './syntax.ts';

type Statement = hbs.AST.Statement;
type Let = hbs.AST.MustacheStatement;

/** A block that gives its one value a name, as a block parameter. */
export type Local = Block & { readonly isLocal: true; readonly program: Program };

const LET_TAG = /\{\{~?\s*let\s/;
/** Handlebars would take a local name for the block, helper or `@` variable that has the same name. */
export const RESERVED_NAMES: ReadonlySet<string> = new Set(
  'if unless each with raw lookup this else true false null undefined root arguments'.split(' '),
);

export function isLocal(node: Block): node is Local {
  return 'isLocal' in node;
}

/** Turns each `{{let NAME=VALUE}}` into a block around the rest of the block or file that it stands in. */
export function withLocals(template: ParsedTemplate): ParsedTemplate {
  if (!LET_TAG.test(template.text)) return template;
  const lines = template.text.split('\n');

  function rewrite(program: Program): Program {
    const body = withoutLetLines(program.body, lines).map((node: Statement & Pick<Block, 'program' | 'inverse'>) =>
      Object.assign(
        node,
        node.program && { program: rewrite(node.program) },
        node.inverse && { inverse: rewrite(node.inverse) },
      ),
    );
    // Inline partials stay outside, where the whole block can call them.
    const isInline = ({ type }: Statement): boolean => type === 'DecoratorBlock';
    let rest: Statement[] = [];
    for (const node of body.filter((each) => !isInline(each)).reverse()) {
      if (isLet(node)) rest = blocksAround(rest.reverse(), node, template.path);
      else rest.push(node);
    }
    return { ...program, body: [...body.filter(isInline), ...rest.reverse()] };
  }

  return { ...template, program: rewrite(template.program) };
}

function isLet(node: Statement): node is Let {
  if (node.type !== 'MustacheStatement') return false;
  const tag = node as Let;
  return writtenName(tag.path) === 'let' && tag.params.length === 0 && namedArguments(tag).length > 0;
}

/** Nests a block for each name, so that each value can use the names before it. */
function blocksAround(rest: Statement[], tag: Let, path: string): Statement[] {
  const { loc } = tag;
  return namedArguments(tag).reduceRight((body, { key, value }) => {
    if (RESERVED_NAMES.has(key))
      throw inputErrorAt(`${path}:${loc.start.line}`, `${key} is reserved. Choose another name.`);
    const program = { type: 'Program', body, blockParams: [key], loc };
    const strip = { open: false, close: false };
    const strips = { openStrip: strip, inverseStrip: strip, closeStrip: strip };
    const local: Local = {
      type: 'BlockStatement',
      isLocal: true,
      path: tag.path as Local['path'],
      params: [value],
      program,
      loc,
      ...strips,
    };
    return [local];
  }, rest);
}

/** Removes the line of each `let` that stands alone on it, as Handlebars does for a block's tags. */
function withoutLetLines(body: readonly Statement[], lines: readonly string[]): Statement[] {
  const isAlone = (node: Statement | undefined): boolean => {
    if (node === undefined || !isLet(node)) return false;
    const { start, end } = node.loc;
    return `${lines[start.line - 1]?.slice(0, start.column)}${lines[end.line - 1]?.slice(end.column)}`.trim() === '';
  };
  return body.map((node, index) => {
    if (!isContent(node)) return node;
    const text = isAlone(body[index - 1]) ? node.value.replace(/^[ \t]*\n?/, '') : node.value;
    return { ...node, value: isAlone(body[index + 1]) ? text.slice(0, text.lastIndexOf('\n') + 1) : text };
  });
}
