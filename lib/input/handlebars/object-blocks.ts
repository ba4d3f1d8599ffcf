import type { Budget } from '../limits.ts';
import { partialsCalledBy, type PartialScope, withInlinePartials } from './partials.ts';
import {
  type Block,
  isBlock,
  isContent,
  isPartialCall,
  type ParsedTemplate,
  type PartialCall,
  type Program,
} from './syntax.ts';

/** Represents any printed value in an expanded template. Templates can't contain this character. */
const ANY_VALUE = '\uFDD2';

/** A template's text with both branches of every block, each loop's body once, and its partials expanded. */
interface ExpandedTemplate {
  readonly text: string;
  /** The range of the text that each block covers. A block in a partial appears once for each call. */
  readonly spans: readonly { readonly block: Block; readonly start: number; readonly end: number }[];
}

/** Offsets of what indicates an object: the start of a document or List item, or a top-level `kind` and `metadata`. */
type ObjectOffsets = Record<'start' | 'kind' | 'metadata', number[]>;

const KEY = /^["']?(\w+)["']?\s*:/;
const VALUE_START = new RegExp(`[{${ANY_VALUE}]`);
/** Matches the path of keys and dashes that leads to an item of a List, including a List inside a List. */
const IN_LIST = /^(items - )*items$/;
const FLOW_LIST = /\bkind["']?:\s*["']?\w*List\b(?:(?!items)[^]){0,500}items["']?:\s*\[/g;

/**
 * Returns the blocks that hold whole objects: documents, or items of a List. It decides by position in the YAML,
 * because an owner reference, a volumeClaimTemplate or a manifest inside a ConfigMap also has a `kind`.
 */
export function blocksWithObjects(template: ParsedTemplate, partials: PartialScope, budget: Budget): Set<Block> {
  const { text, spans } = expandAllBranches(template.program, partials, budget, template.path);
  const { start: starts, kind, metadata } = objectOffsetsIn(text);
  const objectStarts = [...starts, ...flowItemsIn(text)];
  const holding = spans.filter(({ start, end }) => {
    const isInside = (offset: number): boolean => offset >= start && offset < end;
    return objectStarts.some(isInside) || (kind.some(isInside) && metadata.some(isInside));
  });
  return new Set(holding.map(({ block }) => block));
}

/** Returns all the text that a template could render, whatever its conditions evaluate to. */
function expandAllBranches(template: Program, partials: PartialScope, budget: Budget, path: string): ExpandedTemplate {
  const spans: ExpandedTemplate['spans'][number][] = [];
  let text = '';
  let line = '';

  function write(segment: string, indent: string): void {
    if (segment === '') return;
    const added =
      (line === '' ? indent : '') + (indent === '' ? segment : segment.replaceAll(/\n(?!$)/g, `\n${indent}`));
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

  /** Writes a partial. One that shares its line with other text is a YAML value, so it is nested under that line. */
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

function objectOffsetsIn(text: string): ObjectOffsets {
  const offsets: ObjectOffsets = { start: [], kind: [], metadata: [] };
  let parents: { indent: number; key: string }[] = [];
  for (const { 0: line, 1: spaces = '', 2: content = '', index } of text.matchAll(/^( *)([^\s#].*)/gm)) {
    const offset = index + spaces.length;
    if (/^---(\s|$)/.test(line)) {
      // The document may start on the separator's own line.
      offsets.start.push(offset, ...valueOffset(line, offset));
      parents = [];
      continue;
    }
    const isFirstLine = parents.length === 0;
    const isItem = /^-(\s|$)/.test(content) || content.trim() === ANY_VALUE;
    // A list item may be in the same column as its parent key, so count it as slightly deeper.
    const indent = spaces.length + (isItem ? 0.5 : 0);
    parents = parents.filter((parent) => parent.indent < indent);
    const path = parents.map((parent) => parent.key).join(' ');
    const key = isItem ? '-' : (KEY.exec(content)?.[1] ?? '');
    if (isItem && (isFirstLine || IN_LIST.test(path))) offsets.start.push(offset);
    if (isFirstLine && content.startsWith('{')) offsets.start.push(offset);
    if (parents.length === 0 && key === 'items') offsets.start.push(...valueOffset(content, offset));
    if (parents.length === 0 && (key === 'kind' || key === 'metadata')) offsets[key].push(offset);
    parents.push({ indent, key });
  }
  return offsets;
}

/** Returns the offset of the line's first printed value or flow map, as a list of at most one. */
function valueOffset(line: string, lineOffset: number): number[] {
  const column = line.search(VALUE_START);
  return column < 0 ? [] : [lineOffset + column];
}

/** Returns the offsets of the items of each List that is written as `items: [ … ]`. */
function flowItemsIn(text: string): number[] {
  const starts: number[] = [];
  for (const { 0: head, index } of text.matchAll(FLOW_LIST)) {
    for (let offset = index + head.length, depth = 0; offset < text.length && depth >= 0; offset++) {
      const character = text.charAt(offset);
      if (depth === 0 && (character === '{' || character === ANY_VALUE)) starts.push(offset);
      if ('{['.includes(character)) depth++;
      if ('}]'.includes(character)) depth--;
    }
  }
  return starts;
}
