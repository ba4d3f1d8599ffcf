import { ANY_VALUE, type Outline } from './outline.ts';
import type { Block } from './syntax.ts';

/** Offsets in an outline. An object shows in its start, or else in a top-level `kind` with a top-level `metadata`. */
type Landmarks = Record<'start' | 'kind' | 'metadata', number[]>;

const KEY = /^["']?(\w+)["']?\s*:/;
const VALUE_START = new RegExp(`[{${ANY_VALUE}]`);
/** The keys and dashes above an item of a List, which may itself be in a List. */
const IN_LIST = /^(items - )*items$/;
const FLOW_LIST = /\bkind["']?:\s*["']?\w*List\b(?:(?!items)[^]){0,500}items["']?:\s*\[/g;

/**
 * The blocks that hold whole objects: documents, or items of a List. It goes by where the text stands, since an owner
 * reference, a volume claim template or a manifest inside a ConfigMap has a `kind` too.
 */
export function blocksWithObjects({ text, spans }: Outline): Set<Block> {
  const { start: starts, kind, metadata } = landmarksIn(text);
  const objectStarts = [...starts, ...flowItemsIn(text)];
  const holding = spans.filter(({ start, end }) => {
    const isInside = (offset: number): boolean => offset >= start && offset < end;
    return objectStarts.some(isInside) || (kind.some(isInside) && metadata.some(isInside));
  });
  return new Set(holding.map(({ block }) => block));
}

function landmarksIn(text: string): Landmarks {
  const landmarks: Landmarks = { start: [], kind: [], metadata: [] };
  let parents: { indent: number; key: string }[] = [];
  for (const { 0: line, 1: spaces = '', 2: content = '', index } of text.matchAll(/^( *)([^\s#].*)/gm)) {
    const offset = index + spaces.length;
    if (/^---(\s|$)/.test(line)) {
      // The document may start on the separator's own line.
      landmarks.start.push(offset, ...valueOffset(line, offset));
      parents = [];
      continue;
    }
    const isFirstLine = parents.length === 0;
    const isItem = /^-(\s|$)/.test(content) || content.trim() === ANY_VALUE;
    // A list's dashes, or a printed list, may stand in the same column as the key that they belong to.
    const indent = spaces.length + (isItem ? 0.5 : 0);
    parents = parents.filter((parent) => parent.indent < indent);
    const path = parents.map((parent) => parent.key).join(' ');
    const key = isItem ? '-' : (KEY.exec(content)?.[1] ?? '');
    if (isItem && (isFirstLine || IN_LIST.test(path))) landmarks.start.push(offset);
    if (isFirstLine && content.startsWith('{')) landmarks.start.push(offset);
    if (parents.length === 0 && key === 'items') landmarks.start.push(...valueOffset(content, offset));
    if (parents.length === 0 && (key === 'kind' || key === 'metadata')) landmarks[key].push(offset);
    parents.push({ indent, key });
  }
  return landmarks;
}

/** Where the line's first printed value or flow map starts, if it has one. */
function valueOffset(line: string, lineOffset: number): number[] {
  const column = line.search(VALUE_START);
  return column < 0 ? [] : [lineOffset + column];
}

/** Where the items start in each List that is written as `items: [ … ]`. */
function flowItemsIn(text: string): number[] {
  const starts: number[] = [];
  for (const { 0: head, index } of text.matchAll(FLOW_LIST)) {
    for (let offset = index + head.length, depth = 0; offset < text.length && depth >= 0; offset++) {
      const character = text.charAt(offset);
      if (depth === 0 && (character === '{' || character === ANY_VALUE)) starts.push(offset);
      depth += Number('{['.includes(character)) - Number('}]'.includes(character));
    }
  }
  return starts;
}
