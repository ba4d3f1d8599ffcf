import { dump, loadAll, type Schema, YAMLException } from 'js-yaml';
import { inputErrorAt } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { Budget } from '../limits.ts';
import { countOccurrences } from '../text.ts';
import { type AlteredKey, alteredKeyAt } from './altered-keys.ts';
import { explainSyntaxError, mistakeIn } from './error-hints.ts';
import { MANIFEST_SCHEMA } from './kubectl-schema.ts';
import { type Listener, separatorChecker, sizeChecker } from './parser-checks.ts';
import { checkTree, copyTree, MAX_DEPTH } from './tree.ts';

export interface YamlSource {
  readonly text: string;
  /** Returns the `file:line` that a zero-based line of the text came from. */
  readonly locate: (line: number) => string;
  readonly schema?: Schema;
  /** Replaces the placeholders in a key or string. It is called after parsing. */
  readonly fill?: (text: string) => string;
  /** Returns and clears the altered keys found in partials that were parsed as values since the last call. */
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
/**
 * Long files are parsed in parts of about this many characters, which take a few milliseconds even before JIT warm-up.
 */
const PART_LENGTH = 4096;

export function fileSource(path: string, text: string): YamlSource {
  return { text, locate: (line) => `${path}:${line + 1}` };
}

/** Parses the non-empty documents. Aliases are expanded into copies, so no two values share a map or list. */
export function parseYaml(input: YamlSource, warn: Warn, budget = new Budget()): YamlDocument[] {
  return [...parseInParts(input, warn, budget)].flat();
}

/** Like `parseYaml`, but yields a few documents at a time, so that a long file doesn't block the event loop. */
export function* parseInParts(input: YamlSource, warn: Warn, budget: Budget): Generator<YamlDocument[]> {
  const { fill } = input;
  let firstLine = 0;
  let lastKeyWins = false;
  const onRepeatedKey = (location: string): void => {
    warn(`${location}: a key is repeated in its map. The last one wins.`);
    lastKeyWins = true;
  };
  budget.spend('lines', lineBreaksIn(input.text), input.locate(0));
  // Files that were concatenated with `cat` may each start with a byte-order mark.
  for (const text of splitIntoParts(input.text.replaceAll('\n\uFEFF', '\n'))) {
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
  return (
    countOccurrences('\n', text) +
    (text.includes('\r') ? countOccurrences('\r', text) - countOccurrences('\r\n', text) : 0)
  );
}

/**
 * Splits the text at `---` lines, which always end a document. Text with a `%` directive is not split, because the
 * directive belongs to the document after the separator.
 */
function* splitIntoParts(text: string): Generator<string> {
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
  // A final `|+` block scalar would absorb the blank lines that follow it in a template.
  return text.endsWith('\n\n') ? dump(value, { ...options, forceQuotes: true, quotingType: '"' }) : text;
}

/**
 * Parses one part of a file. At a repeated key, it calls `onRepeatedKey` and parses again without it. The last key then
 * wins, and a slower check looks for objects with no `---` between them.
 */
function loadPart(input: YamlSource, budget: Budget, onRepeatedKey?: (location: string) => void): Part {
  const { text, locate, schema = MANIFEST_SCHEMA } = input;
  const checkSeparators = onRepeatedKey ? undefined : separatorChecker(locate);
  // Each node takes at least one character, so a short text can't exceed the limit while it is parsed.
  const checkSize = text.length > budget.remaining('collections') ? sizeChecker(budget, locate) : undefined;
  const documents: YamlDocument[] = [];
  const openLines: number[] = [];
  const ownKeys: AlteredKey[] = [];
  let hasAnchors = false;
  const listener: Listener = (event, state) => {
    checkSeparators?.(event, state);
    checkSize?.(event, state);
    if (event === 'open') {
      openLines.push(state.line);
      return;
    }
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
    const location = locate(error.mark.line);
    if (error.reason !== 'duplicated mapping key')
      throw inputErrorAt(location, `invalid YAML: ${explainSyntaxError(error, text)}.`);
    onRepeatedKey?.(location);
    return loadPart(input, budget);
  }
}
