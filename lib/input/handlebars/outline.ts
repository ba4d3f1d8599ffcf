import type { Budget } from '../limits.ts';
import { partialsCalledBy, withInlinePartials, type PartialScope } from './partials.ts';
import { isBlock, isContent, isPartialCall, type Block, type PartialCall, type Program } from './syntax.ts';

/** Stands for any printed value in an outline. Templates can't hold this character. */
export const ANY_VALUE = '\uFDD2';

/** A template's text with both branches of every block, each loop's body once, and the partials written out. */
export interface Outline {
  readonly text: string;
  /** Where each block stands in the text. A block in a partial is there once for each call. */
  readonly spans: readonly { readonly block: Block; readonly start: number; readonly end: number }[];
}

/** Shows what a template could render, whichever way its conditions go. */
export function outlineOf(template: Program, partials: PartialScope, budget: Budget, path: string): Outline {
  const spans: Outline['spans'][number][] = [];
  let text = '';
  let line = '';

  function write(passage: string, indent: string): void {
    if (passage === '') return;
    const added =
      (line === '' ? indent : '') + (indent === '' ? passage : passage.replaceAll(/\n(?!$)/g, `\n${indent}`));
    budget.check('rendered', text.length + added.length, path);
    text += added;
    line = added.includes('\n') ? added.slice(added.lastIndexOf('\n') + 1) : line + added;
  }

  function writeProgram(program: Program | undefined, outer: PartialScope, indent: string): void {
    if (program === undefined) return;
    budget.spend('steps', program.body.length + 1, path);
    const scope = withInlinePartials(outer, program);
    for (const node of program.body) {
      if (isContent(node)) write(node.value, indent);
      else if (isBlock(node)) writeBlock(node, scope, indent);
      else if (isPartialCall(node)) writePartial(node, scope, indent);
      else if (node.type === 'MustacheStatement') write(ANY_VALUE, indent);
    }
  }

  function writeBlock(block: Block, scope: PartialScope, indent: string): void {
    const start = text.length;
    writeProgram(block.program, scope, indent);
    writeProgram(block.inverse, scope, indent);
    spans.push({ block, start, end: text.length });
  }

  /** A partial that shares its line is a value, so its lines are nested under that line. */
  function writePartial(call: PartialCall, scope: PartialScope, indent: string): void {
    const isValue = line.trim() !== '';
    const inner = isValue ? ' '.repeat(line.search(/\S/) + 2) : indent + (call.indent ?? '');
    if (isValue) write(`${ANY_VALUE}\n`, indent);
    for (const partial of partialsCalledBy(call, scope)) {
      writeProgram(partial.program, partial.scope, inner);
      if (line !== '') write('\n', inner);
    }
    if (isValue) write(' ', inner);
  }

  writeProgram(template, partials, '');
  return { text, spans };
}
