import Handlebars from 'handlebars';
import { type InputError, inputErrorAt } from '../../errors.ts';
import { countOf, withoutReserved } from '../text.ts';

export const MAX_NESTING = 100;
export const TOO_DEEP = `blocks and helpers nest deeper than the limit of ${MAX_NESTING} levels`;
const MAX_TAGS = 20_000;
const MAX_TAG_LENGTH = 10_000;

type Statement = hbs.AST.Statement;
export type Program = hbs.AST.Program;
export type Block = Omit<hbs.AST.BlockStatement, 'type' | 'program' | 'inverse'> &
  Statement & { program?: Program; inverse?: Program };
export type PartialCall = Omit<hbs.AST.PartialStatement, 'indent'> & { program?: Program; indent?: string };

export interface ParsedTemplate {
  readonly path: string;
  /** The source, with `\n` for every line break. */
  readonly text: string;
  readonly program: Program;
}

export function isContent(node: Statement | undefined): node is hbs.AST.ContentStatement {
  return node?.type === 'ContentStatement';
}

export function isBlock(node: Statement): node is Block {
  return node.type === 'BlockStatement';
}

export function isPartialCall(node: Statement): node is PartialCall {
  return node.type.startsWith('Partial');
}

export function nameOf(path: hbs.AST.Expression): string {
  return String((path as hbs.AST.PathExpression).original);
}

/** The parser's types say that there always is a hash. */
export function namedArguments({ hash }: { hash?: hbs.AST.Hash }): readonly hbs.AST.HashPair[] {
  return hash?.pairs ?? [];
}

export function parseTemplate(path: string, source: string): ParsedTemplate {
  const text = withoutReserved(source, path).replaceAll(/\r\n?/g, '\n');
  checkTags(path, text);
  try {
    return { path, text, program: Handlebars.parse(text) };
  } catch (error) {
    throw syntaxError(path, error as Error);
  }
}

/** The parser takes time by the square of the nesting, so a rough count comes before it. */
function checkTags(path: string, text: string): void {
  const pieces = text.split('{{', MAX_TAGS + 2);
  const refuse = (index: number, problem: string): never => {
    throw inputErrorAt(`${path}:${countOf('\n', pieces.slice(0, index).join('')) + 1}`, `${problem}.`);
  };
  let nesting = 0;
  for (let index = 1; index < pieces.length; index++) {
    const tag = pieces[index] ?? '';
    const sign = tag.charAt(tag.startsWith('~') ? 1 : 0);
    nesting += Number(sign === '#') - Number(sign === '/');
    if (nesting > MAX_NESTING) refuse(index, TOO_DEEP);
    if (index > MAX_TAGS) refuse(index, 'the template passes the limit of 20,000 {{ }}. Split it');
    if (sign !== '!' && tag.indexOf('}}') > MAX_TAG_LENGTH)
      refuse(index, 'a {{ }} is longer than the limit of 10,000 characters');
  }
}

/** The parser's message quotes the lines around the mistake, and they may belong to a Secret. */
function syntaxError(path: string, { message, lineNumber }: Error & { lineNumber?: number }): InputError {
  const line = lineNumber ?? /on line (\d+)/.exec(message)?.[1] ?? 1;
  const isMismatch = lineNumber !== undefined && message.includes(" doesn't match ");
  const problem = isMismatch ? message : 'a {{ }} is malformed, or a block is not closed';
  const advice = message.includes("got 'CLOSE_UNESCAPED'")
    ? 'Put a space between }} and the } that ends a map'
    : 'For literal braces, write \\{{ or use {{{{raw}}}}';
  return inputErrorAt(`${path}:${line}`, `${problem}. ${advice}.`);
}
