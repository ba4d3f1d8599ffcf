import { dump, loadAll, type Schema, YAMLException } from 'js-yaml';
import { inputErrorAt } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { Budget } from '../limits.ts';
import { countOf } from '../text.ts';
import { type AlteredKey, alteredKeyAt } from './altered-keys.ts';
import { explain, mistakeIn } from './error-hints.ts';
import { MANIFEST_SCHEMA } from './kubectl-schema.ts';
import { type Listener, separatorChecker, sizeChecker } from './parser-checks.ts';
import { checkTree, copyTree, MAX_DEPTH } from './tree.ts';

export interface YamlSource {
  readonly text: string;
  /** The `file:line` that a line of the text, counted from 0, came from. */
  readonly locate: (line: number) => string;
  readonly schema?: Schema;
  /** Applied to every key and string once the structure is settled. */
  readonly fill?: (text: string) => string;
  /** Hands over the altered keys of the values that the schema has parsed since the last call. */
  readonly takeNestedKeys?: () => AlteredKey[];
}

export interface YamlDocument {
  readonly value: unknown;
  readonly source: string;
  readonly alteredKeys: readonly AlteredKey[];
}

interface Part {
  readonly documents: YamlDocument[];
  readonly hasAnchors: boolean;
}

const MAX_MERGED_KEYS = 1_000_000;
/** A cold process parses this many characters in a few milliseconds. */
const PART_LENGTH = 4096;

export function fileSource(path: string, text: string): YamlSource {
  return { text, locate: (line) => `${path}:${line + 1}` };
}

/** The documents that aren't empty, each a tree that shares no part with another. */
export function parseYaml(input: YamlSource, warn: Warn, budget = new Budget()): YamlDocument[] {
  return [...parseInParts(input, warn, budget)].flat();
}

/** The same documents a few at a time, so that the caller can pause in a long file. */
export function* parseInParts(input: YamlSource, warn: Warn, budget: Budget): Generator<YamlDocument[]> {
  const { fill } = input;
  let firstLine = 0;
  let lastKeyWins = false;
  const onRepeatedKey = (place: string): void => {
    warn(`${place}: a key is repeated in its map. The last one wins.`);
    lastKeyWins = true;
  };
  budget.spend('lines', lineBreaksIn(input.text), input.locate(0));
  // Files that were joined with `cat` each bring their byte-order mark.
  for (const text of partsOf(input.text.replaceAll('\n\uFEFF', '\n'))) {
    const part = { ...input, text, locate: (line: number) => input.locate(firstLine + line) };
    const { documents, hasAnchors } = loadPart(part, budget, lastKeyWins ? undefined : onRepeatedKey);
    firstLine += lineBreaksIn(text);
    for (const { value, source } of documents) checkTree(value, source, budget);
    yield fill || hasAnchors
      ? documents.map((document) => ({ ...document, value: copyTree(document.value, fill ?? String) }))
      : documents;
  }
}

function lineBreaksIn(text: string): number {
  return countOf('\n', text) + (text.includes('\r') ? countOf('\r', text) - countOf('\r\n', text) : 0);
}

/** A line that starts with `---` ends a document wherever it stands, but a `%` directive belongs to the next one. */
function* partsOf(text: string): Generator<string> {
  const separator = /\n(?=---[ \t\r\n])/g;
  const isDivisible = !text.startsWith('%') && !text.includes('\n%');
  for (let start = 0; start < text.length;) {
    separator.lastIndex = start + PART_LENGTH;
    const end = isDivisible && separator.test(text) ? separator.lastIndex : text.length;
    yield text.slice(start, end);
    start = end;
  }
}

export function toYaml(value: unknown): string {
  const limits = { maxDepth: Infinity, maxOutputLength: Infinity };
  const options = { schema: MANIFEST_SCHEMA, lineWidth: -1, noRefs: true, ...limits };
  const text = dump(value, options);
  // A final `|+` block would take in the blank lines that follow it in a template.
  return text.endsWith('\n\n') ? dump(value, { ...options, forceQuotes: true, quotingType: '"' }) : text;
}

/** With no `onRepeatedKey` the last key wins in silence, which takes a slower watch for objects that ran together. */
function loadPart(input: YamlSource, budget: Budget, onRepeatedKey?: (place: string) => void): Part {
  const { text, locate, schema = MANIFEST_SCHEMA } = input;
  const checkSeparators = onRepeatedKey ? undefined : separatorChecker(locate);
  // Each node takes at least a character, so a short text needs no counting yet.
  const checkSize = text.length > budget.left('collections') ? sizeChecker(budget, locate) : undefined;
  const documents: YamlDocument[] = [];
  const openLines: number[] = [];
  const ownKeys: AlteredKey[] = [];
  let hasAnchors = false;
  const listener: Listener = (event, state) => {
    checkSeparators?.(event, state);
    checkSize?.(event, state);
    if (event === 'open') return void openLines.push(state.line);
    const line = openLines.pop() ?? 0;
    const mistake = mistakeIn(state);
    if (mistake) throw inputErrorAt(locate(line), `${mistake}.`);
    if (state.anchor !== null) hasAnchors = true;
    const altered = alteredKeyAt(state, locate);
    if (altered) ownKeys.push(altered);
    if (openLines.length > 0 || state.result === null) return;
    const alteredKeys = [...ownKeys.splice(0), ...(input.takeNestedKeys?.() ?? [])];
    documents.push({ value: state.result, source: locate(line), alteredKeys });
  };
  const limits = { maxDepth: MAX_DEPTH, maxTotalMergeKeys: MAX_MERGED_KEYS };
  try {
    loadAll(text, null, { schema, json: !onRepeatedKey, listener, ...limits });
    return { documents, hasAnchors };
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const place = locate(error.mark.line);
    if (error.reason !== 'duplicated mapping key') throw inputErrorAt(place, `invalid YAML: ${explain(error, text)}.`);
    onRepeatedKey?.(place);
    return loadPart(input, budget);
  }
}
