import { loadAll, YAMLException } from 'js-yaml';
import { isFields } from '../../resource/object.ts';
import { SPELLING_SCHEMA } from './kubectl-schema.ts';
import type { Listener } from './parser-checks.ts';
import { MAX_DEPTH } from './tree.ts';

/** A value, with its offsets in the text. */
interface YamlNode {
  readonly start: number;
  end: number;
  value?: unknown;
  readonly children: YamlNode[];
}

/** A key or a list item, and the node of its value if it has one. */
interface Entry {
  readonly start: number;
  readonly key?: string;
  node?: YamlNode;
}

/**
 * Returns a function that gives the 1-based line of the key or list item at a path in a one-document text, or else of
 * its nearest ancestor. It doesn't follow aliases or merges. Invalid YAML gives line 1, since `parseYaml` reports it.
 */
export function keyLinesOf(text: string): (path: readonly (string | number)[]) => number {
  const source = text.replace(/^\uFEFF/, '').replaceAll(/\r\n?/g, '\n');
  const root = parseNodes(source);
  return (path) => {
    let found: Entry = { start: root?.start ?? 0, node: root };
    for (const step of path) {
      const entry = found.node && entryAt(found.node, step, source);
      if (!entry) break;
      found = entry;
    }
    return source.slice(0, found.start).split('\n').length;
  };
}

function parseNodes(source: string): YamlNode | undefined {
  const stream: YamlNode = { start: 0, end: 0, children: [] };
  const open = [stream];
  const listener: Listener = (event, { position, result }) => {
    if (event === 'open') {
      const node = { start: position, end: position, children: [] };
      open.at(-1)?.children.push(node);
      open.push(node);
    } else {
      Object.assign(open.pop() ?? {}, { end: position, value: result });
    }
  };
  const limits = { maxDepth: MAX_DEPTH };
  try {
    loadAll(source, null, { schema: SPELLING_SCHEMA, json: true, listener, ...limits });
  } catch (error) {
    if (error instanceof YAMLException) return undefined;
    throw error;
  }
  return stream.children.find(({ value }) => value !== null);
}

function entryAt(node: YamlNode, step: string | number, source: string): Entry | undefined {
  const [first] = node.children;
  // The parser wraps a node in another if it first tried it as a key.
  if (first && first.value === node.value) return entryAt(first, step, source);
  if (isFields(node.value)) return pairsOf(node, source).findLast(({ key }) => key === String(step));
  if (!Array.isArray(node.value)) return undefined;
  const items = blockItemsOf(node, source);
  return (items.length > 0 ? items : flowItemsOf(node, source))[Number(step)];
}

/** Pairs each key with its value. A key of a flow map may have none, so only a colon shows that a value follows. */
function pairsOf({ children }: YamlNode, source: string): Entry[] {
  const pairs: Entry[] = [];
  for (const [index, child] of children.entries()) {
    const [last, previous] = [pairs.at(-1), children[index - 1]];
    if (last && !last.node && /^\s*:/.test(source.slice(previous?.end, child.start))) last.node = child;
    else pairs.push({ start: child.start, key: String(child.value) });
  }
  return pairs;
}

/** Finds the items by the dashes between the nodes, because the parser reports no node for an empty item. */
function blockItemsOf({ start, end, children }: YamlNode, source: string): Entry[] {
  return [...children, undefined].flatMap((node, index) => {
    const from = children[index - 1]?.end ?? start;
    const marks = source.slice(from, node?.start ?? end).matchAll(/#.*|(?<!\S)-(?!\S)/g);
    const dashes = [...marks].filter(([mark]) => mark === '-');
    return dashes.map((dash) => ({ start: from + dash.index, node: dash === dashes.at(-1) ? node : undefined }));
  });
}

/** Returns one entry for each item. In `[a: 1]`, a key and its value make one item. */
function flowItemsOf(list: YamlNode, source: string): Entry[] {
  const nodes = new Map(list.children.map((child) => [child.start, child]));
  return pairsOf(list, source).map(({ start }) => ({ start, node: nodes.get(start) }));
}
