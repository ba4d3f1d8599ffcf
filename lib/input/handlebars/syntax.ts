import Handlebars from 'handlebars';
import { type InputError, inputErrorAt } from '../../errors.ts';
import { countOccurrences, refuseReservedCharacters } from '../text.ts';

export const MAX_NESTING = 100;
export const TOO_DEEP = `blocks and helpers nest deeper than the limit of ${MAX_NESTING} levels`;
const MAX_TAGS = 20_000;
const MAX_TAG_LENGTH = 10_000;

type Statement = hbs.AST.Statement;
export type Program = hbs.AST.Program;
export type Block = Omit<hbs.AST.BlockStatement, 'type' | 'program' | 'inverse' | 'hash'> &
  Statement & { program?: Program; inverse?: Program; hash?: hbs.AST.Hash };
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

/** Returns a path or literal as it is written in the template. */
export function writtenName(path: hbs.AST.Expression): string {
  return String((path as hbs.AST.PathExpression).original);
}

/** Returns a call's `key=value` arguments. `hash` can be missing, although Handlebars' types say otherwise. */
export function namedArguments({ hash }: { hash?: hbs.AST.Hash }): readonly hbs.AST.HashPair[] {
  return hash?.pairs ?? [];
}

export function parseTemplate(path: string, source: string): ParsedTemplate {
  const text = refuseReservedCharacters(source, path).replaceAll(/\r\n?/g, '\n');
  checkTags(path, text);
  try {
    return { path, text, program: Handlebars.parse(text) };
  } catch (error) {
    throw syntaxError(path, error as Error);
  }
}

/** Checks the limits on tags with a rough scan before parsing, because parse time is quadratic in the nesting depth. */
function checkTags(path: string, text: string): void {
  const pieces = text.split('{{', MAX_TAGS + 2);
  const refuse = (index: number, problem: string): never => {
    throw inputErrorAt(`${path}:${countOccurrences('\n', pieces.slice(0, index).join('')) + 1}`, `${problem}.`);
  };
  let nesting = 0;
  for (let index = 1; index < pieces.length; index++) {
    const tag = pieces[index] ?? '';
    const sign = tag.charAt(tag.startsWith('~') ? 1 : 0);
    if (sign === '#') nesting++;
    if (sign === '/') nesting--;
    if (nesting > MAX_NESTING) refuse(index, TOO_DEEP);
    if (index > MAX_TAGS) refuse(index, 'the template exceeds the limit of 20,000 {{ }}. Split it');
    if (sign !== '!' && tag.indexOf('}}') > MAX_TAG_LENGTH)
      refuse(index, 'a {{ }} is longer than the limit of 10,000 characters');
  }
}

/** Converts a parser error without the source lines that it quotes, since they may belong to a Secret. */
function syntaxError(path: string, { message, lineNumber }: Error & { lineNumber?: number }): InputError {
  const line = lineNumber ?? /on line (\d+)/.exec(message)?.[1] ?? 1;
  const isMismatch = lineNumber !== undefined && message.includes(" doesn't match ");
  const problem = isMismatch ? message : 'a {{ }} is malformed, or a block is not closed';
  const advice = message.includes("got 'CLOSE_UNESCAPED'")
    ? 'Put a space between }} and the } that ends a map'
    : 'For literal braces, write \\{{ or use {{{{raw}}}}';
  return inputErrorAt(`${path}:${line}`, `${problem}. ${advice}.`);
}
