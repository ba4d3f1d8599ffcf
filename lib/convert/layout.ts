import { groupBy } from '../util/group-by.ts';
import { hasContent, scalarsIn, SILENT_TAG, VALUE_TAG } from './yaml-position.ts';

// ERB prints the white space around a tag unless the tag trims it. Handlebars removes the whole line of a block's tag
// that stands alone. This file gives tags their own lines wherever that yields the same YAML, and elsewhere keeps
// ERB's white space exactly.

/** Stands for a line break that `-%>` trims. */
export const TRIMMED_BREAK = '\uFDD0';
/** Follows an indentation that `<%-` trims. */
export const TRIMMED_INDENT = '\uFDD3';

export interface Tag {
  readonly text: string;
  /** A silent tag prints nothing: it is a block's tag, a `let` or a comment. */
  readonly type: 'value' | 'partial' | 'silent';
  /** The same object for all the tags of one block. */
  readonly block?: object;
}

interface Line {
  /** The line without its break. It has a reference in the place of each tag. */
  readonly text: string;
  readonly end: string;
  readonly tags: readonly Tag[];
  readonly indent: string;
  /** How much of the indentation ERB prints. */
  readonly printedIndent: number;
  /** Whether its tags can stand alone, so that Handlebars removes the line. */
  isRemoved: boolean;
  /** Whether the blank line that ERB prints here is part of a string. */
  needsBlank: boolean;
}

const REFERENCE = /\uFDD1(\d+)\uFDD2/g;
const EMPTY_COMMENT = '{{!}}';

/** Stores a tag, and returns the reference that stands for it in a draft. */
export function addTag(tags: Tag[], tag: Tag): string {
  return `\uFDD1${tags.push(tag) - 1}\uFDD2`;
}

/** Turns a draft, which has the template's text and references to its tags, into Handlebars. */
export function layOut(draft: string, tags: Tag[]): string {
  const lines = linesOf(draft, tags);
  const blocks = linesByBlock(lines);
  markBlanks(lines, blocks, tags);
  keepLinesThatMatter(lines, blocks);
  let [output, pending] = ['', ''];
  for (const line of lines) {
    if (line.isRemoved) {
      output += ownLines(line.tags, line.indent, tags) + (line.needsBlank ? '\n' : '');
      continue;
    }
    // A `let` or a comment that starts a line reads better above it.
    const leading = pending === '' ? leadingTags(line, tags) : [];
    output += ownLines(leading, line.indent, tags);
    pending += line.text
      .replaceAll(REFERENCE, (reference, index: string) =>
        leading.includes(tags[Number(index)] as Tag) ? '' : reference,
      )
      .replaceAll(/[ \t]*\uFDD3/g, '');
    if (line.end === TRIMMED_BREAK) continue;
    const only = tags[Number(/^\s*\uFDD1(\d+)\uFDD2\s*$/.exec(pending)?.[1])];
    // A second tag on the line stops Handlebars from removing it.
    output +=
      pending + (only?.type === 'silent' ? addTag(tags, { text: EMPTY_COMMENT, type: 'silent' }) : '') + line.end;
    pending = '';
  }
  return withTags(output + pending, tags);
}

function linesOf(draft: string, all: readonly Tag[]): Line[] {
  return [...draft.matchAll(/([^\n\uFDD0]*)([\n\uFDD0]?)/g)].map(([, text = '', end = '']) => {
    const tags = [...text.matchAll(REFERENCE)].map(([, index]) => all[Number(index)] as Tag);
    const indent = /^[ \t]*/.exec(text)?.[0] ?? '';
    const printedIndent = text[indent.length] === TRIMMED_INDENT ? 0 : indent.length;
    const hasOnlyTags = tags.length > 0 && text.replaceAll(REFERENCE, '').replaceAll(TRIMMED_INDENT, '').trim() === '';
    // A partial that has a line to itself ends that line, even after `-%>`.
    const isPartial = hasOnlyTags && tags.at(-1)?.type === 'partial';
    // Before a trimmed break, the indentation is added to that of the next line.
    const shiftsNextLine = printedIndent > 0 && end === TRIMMED_BREAK;
    const isRemoved = hasOnlyTags && !shiftsNextLine && tags.every(({ type }) => type === 'silent');
    return { text, end: isPartial && end ? '\n' : end, tags, indent, printedIndent, isRemoved, needsBlank: false };
  });
}

/** Returns the lines of each block's tags, from the opening one to the closing one. */
function linesByBlock(lines: readonly Line[]): Line[][] {
  const uses = lines.flatMap((line) => line.tags.flatMap(({ block }) => (block ? [{ block, line }] : [])));
  return [...groupBy(uses, ({ block }) => block).values()].map((group) => group.map(({ line }) => line));
}

/** Finds the lines of tags inside strings, where the white space that ERB prints is part of the value. */
function markBlanks(lines: readonly Line[], blocks: readonly Line[][], tags: readonly Tag[]): void {
  const mask = (_: string, index: string): string => (tags[Number(index)]?.type === 'silent' ? SILENT_TAG : VALUE_TAG);
  const masked = lines.map(({ text }) => text.replaceAll(REFERENCE, mask).replaceAll(TRIMMED_INDENT, ''));
  const scalars = scalarsIn(masked);
  const inside = new Set<Line>();
  let next: (typeof scalars)[number];
  for (const [index, line] of [...lines.entries()].reverse()) {
    const scalar = scalars[index];
    if (hasContent(masked[index] ?? '')) next = scalar;
    else if (scalar && (scalar === next || scalar.keepsEnd)) inside.add(line);
    if (scalar && line.printedIndent > scalar.indent) line.isRemoved = false;
  }
  // A block that ends with the string can still be followed by more of it, in the next turn of a loop.
  const marked = [...inside, ...blocks.filter(([open]) => open && inside.has(open)).flat()];
  for (const line of marked) line.needsBlank = line.end === '\n';
}

/** Keeps the lines whose removal would change the lines around them. Keeping one can make another matter. */
function keepLinesThatMatter(lines: readonly Line[], blocks: readonly Line[][]): void {
  const continuesLine = (index: number): boolean =>
    lines[index - 1]?.end === TRIMMED_BREAK && !lines[index - 1]?.isRemoved;
  for (;;) {
    const kept = [
      ...lines.filter((_, index) => continuesLine(index)),
      ...blocks.filter((block) => block.some(({ isRemoved }) => !isRemoved) || carriesIndent(block)).flat(),
    ].filter(({ isRemoved }) => isRemoved);
    if (kept.length === 0) return;
    for (const line of kept) line.isRemoved = false;
  }
}

/** Checks whether rendering can jump from a tag whose indentation is printed to one whose line break is trimmed. */
function carriesIndent(block: readonly Line[]): boolean {
  const isLoop = block[0]?.tags.some(({ text }) => text.startsWith('{{#each'));
  const trims = (line: Line | undefined): boolean => line?.end === TRIMMED_BREAK;
  return block.some(
    ({ printedIndent }, index) =>
      printedIndent > 0 && (index === 0 || isLoop ? block.some(trims) : trims(block.at(-1))),
  );
}

function leadingTags({ text, tags }: Line, all: readonly Tag[]): Tag[] {
  const start = /^[ \t]*\uFDD3?(\uFDD1\d+\uFDD2)*/.exec(text)?.[0] ?? '';
  const first = [...start.matchAll(REFERENCE)].map(([, index]) => all[Number(index)] as Tag);
  const count = first.findIndex(({ type, block }) => type !== 'silent' || block !== undefined);
  return tags.slice(0, count < 0 ? first.length : count);
}

function ownLines(own: readonly Tag[], indent: string, all: Tag[]): string {
  // Handlebars doesn't remove the indentation of the tag that closes an `{{else if}}`.
  const closesChain = ({ text, block }: Tag): boolean =>
    text.startsWith('{{/') && all.some((other) => other.block === block && other.text.startsWith('{{else '));
  return own.map((tag) => (tag.text === '' ? '' : `${closesChain(tag) ? '' : indent}${addTag(all, tag)}\n`)).join('');
}

/** Writes the tags in the place of their references, and escapes the text that Handlebars would misread. */
function withTags(draft: string, tags: readonly Tag[]): string {
  const textOf = (index: string | undefined): string => tags[Number(index)]?.text ?? '';
  const parts = draft.replaceAll(REFERENCE, (reference, index: string) => textOf(index) && reference).split(REFERENCE);
  return parts
    .map((part, index) => {
      if (index % 2 === 0) return escaped(part, index < parts.length - 1);
      // Three braces in a row are another kind of tag. `~` separates them, and removes the space that is added.
      const tag = parts[index - 1]?.endsWith('{') ? ` {{~${textOf(part).slice(2)}` : textOf(part);
      return parts[index + 1]?.startsWith('}') ? `${tag.slice(0, -2)}~}}` : tag;
    })
    .join('');
}

function escaped(text: string, isBeforeTag: boolean): string {
  const result = text
    .replaceAll(/(\\?)\{\{/g, (_, backslash: string) => `${backslash && `\\\\${EMPTY_COMMENT}`}\\{{`)
    .replaceAll(/\\?<%/g, (match) => `{{{{raw}}}}${match}{{{{/raw}}}}`);
  return isBeforeTag && result.endsWith('\\') ? `${result}\\` : result;
}
