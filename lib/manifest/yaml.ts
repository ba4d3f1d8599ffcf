import { dump, loadAll, YAMLException, type EventType, type Schema, type State } from 'js-yaml';
import { InputError } from '../errors.ts';
import { isFields } from '../resource/object.ts';
import { Budget } from './limits.ts';
import { MANIFEST_SCHEMA } from './scalars.ts';
import { checkTree, copyTree, MAX_DEPTH } from './tree.ts';

export type Warn = (message: string) => void;

export interface YamlSource {
  readonly text: string;
  /** The `file:line` that a line of the text, counted from 0, came from. */
  readonly locate: (line: number) => string;
  readonly schema?: Schema;
  /** Applied to every key and string once the structure is settled. */
  readonly fill?: (text: string) => string;
}

export interface YamlDocument {
  readonly value: unknown;
  readonly source: string;
}

/** The parser's state, as far as it is used here. */
type ParserState = Omit<State, 'result'> & { result: unknown; anchor?: string | null };
type Listener = (event: EventType, state: ParserState) => void;

interface Part {
  readonly documents: YamlDocument[];
  readonly lineCount: number;
  readonly hasAnchors: boolean;
}

const MAX_MERGED_KEYS = 1_000_000;
/** About as many characters as a cold process parses in a few milliseconds. */
const PART_LENGTH = 16_384;
const MAP_AS_KEY = 'it has a map for a key. If that is an unquoted {{ }} in a plain file, name it .yaml.hbs';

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
  for (const text of partsOf(input.text)) {
    const part = { ...input, text, locate: (line: number) => input.locate(firstLine + line) };
    const { documents, lineCount, hasAnchors } = loadPart(part, budget, lastKeyWins ? undefined : onRepeatedKey);
    firstLine += lineCount;
    for (const { value, source } of documents) checkTree(value, source, budget);
    yield fill || hasAnchors
      ? documents.map(({ value, source }) => ({ value: copyTree(value, fill ?? String), source }))
      : documents;
  }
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
  const checkSeparators = onRepeatedKey ? undefined : separatorChecker(input);
  const allowedNodes = budget.left('values');
  const documents: YamlDocument[] = [];
  const openLines: number[] = [];
  let nodes = 0;
  let hasAnchors = false;
  let lastState: ParserState | undefined;
  const listener: Listener = (event, state) => {
    checkSeparators?.(event, state);
    if (event === 'open') {
      openLines.push(state.line);
      // The tree is charged for once it is whole, but it could fill the memory before that.
      if (++nodes > allowedNodes) budget.spend('values', nodes, locate(state.line));
      return;
    }
    const line = openLines.pop() ?? 0;
    const { result } = state;
    if (state.anchor !== null) hasAnchors = true;
    // `{{ name }}` is valid YAML: a map whose key is a map.
    if (state.kind === 'mapping' && '[object Object]' in (result as object))
      throw new InputError(`${locate(line)}: ${MAP_AS_KEY}.`);
    if (openLines.length > 0) return;
    if (result !== null) documents.push({ value: result, source: locate(line) });
    lastState = state;
  };
  const limits = { maxDepth: MAX_DEPTH, maxTotalMergeKeys: MAX_MERGED_KEYS };
  try {
    loadAll(text, null, { schema, json: !onRepeatedKey, listener, ...limits });
    return { documents, lineCount: lastState?.line ?? 0, hasAnchors };
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const place = locate(error.mark.line);
    if (error.reason !== 'duplicated mapping key') throw new InputError(`${place}: ${explain(error.reason)}.`);
    onRepeatedKey?.(place);
    return loadPart(input, budget);
  }
}

/** Two objects with no `---` between them are one map with repeated keys. The first would be lost, and so pruned. */
function separatorChecker({ locate }: YamlSource): Listener {
  const childrenOfOpenNodes: { result: unknown; line: number }[][] = [];
  return (event, { result, line }) => {
    if (event === 'open') return void childrenOfOpenNodes.push([]);
    const children = childrenOfOpenNodes.pop() ?? [];
    childrenOfOpenNodes.at(-1)?.push({ result, line });
    if (!isFields(result) || !('kind' in result)) return;
    for (const key of ['metadata', 'items'].filter((name) => name in result)) {
      const [, second] = children.filter((child) => child.result === key);
      if (second) throw new InputError(`${locate(second.line)}: ${key} is repeated. Put --- between two objects.`);
    }
  };
}

/** The parser's reason without what it quotes: an unquoted password that starts with * or ! reads as alias or tag. */
function explain(reason: string): string {
  if (!/alias|tag\b/.test(reason) || reason.startsWith('nesting')) return `invalid YAML: ${reason}`;
  return 'invalid YAML: an unknown alias or tag. Quote a value that starts with * or !';
}
