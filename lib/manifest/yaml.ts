import { dump, loadAll, YAMLException, type EventType, type Schema, type State } from 'js-yaml';
import { InputError } from '../errors.ts';
import { isFields } from '../resource/object.ts';
import { MANIFEST_SCHEMA } from './scalars.ts';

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

type Listener = (event: EventType, state: State) => void;

const MAX_DEPTH = 200;
const MAX_MERGED_KEYS = 1_000_000;
/** Aliases and bindings can make documents larger than their text, by at most this many characters. */
const MAX_GROWTH = 64 * 2 ** 20;
const NODE_WEIGHT = 32;
const MAP_AS_KEY = 'it has a map for a key. If that is an unquoted {{ }} in a plain file, name it .yaml.hbs';

export function fileSource(path: string, text: string): YamlSource {
  return { text, locate: (line) => `${path}:${line + 1}` };
}

/** The documents that aren't empty, each a tree that shares no part with another. */
export function parseYaml(input: YamlSource, warn: Warn): YamlDocument[] {
  const copy = copier(input);
  return loadDocuments(input, warn, false)
    .filter(({ value }) => value !== null)
    .map(({ value, source }) => ({ value: copy(value, source), source }));
}

export function toYaml(value: unknown): string {
  const limits = { maxDepth: Infinity, maxOutputLength: Infinity };
  const options = { schema: MANIFEST_SCHEMA, lineWidth: -1, noRefs: true, ...limits };
  const text = dump(value, options);
  // A final `|+` block would take in the blank lines that follow it in a template.
  return text.endsWith('\n\n') ? dump(value, { ...options, forceQuotes: true, quotingType: '"' }) : text;
}

function loadDocuments(input: YamlSource, warn: Warn, lastKeyWins: boolean): YamlDocument[] {
  const firstLines: number[] = [];
  const checkSeparators = lastKeyWins ? separatorChecker(input) : undefined;
  let depth = 0;
  const listener: Listener = (event, state) => {
    if (event === 'open' && depth === 0) firstLines.push(state.line);
    depth += event === 'open' ? 1 : -1;
    checkSeparators?.(event, state);
  };
  const limits = { maxDepth: MAX_DEPTH, maxTotalMergeKeys: MAX_MERGED_KEYS };
  const options = { schema: input.schema ?? MANIFEST_SCHEMA, json: lastKeyWins, listener, ...limits };
  try {
    const values = loadAll(input.text, null, options);
    return values.map((value, index) => ({ value, source: input.locate(firstLines[index] ?? 0) }));
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    const place = input.locate(error.mark.line);
    if (error.reason !== 'duplicated mapping key') throw new InputError(`${place}: ${explain(error.reason)}.`);
    warn(`${place}: a key is repeated in its map. The last one wins.`);
    return loadDocuments(input, warn, true);
  }
}

/** Two objects with no `---` between them are one map with repeated keys. The first would be lost, and so pruned. */
function separatorChecker({ locate }: YamlSource): Listener {
  const childrenOfOpenNodes: { result: unknown; line: number }[][] = [];
  return (event, { result, line }: Omit<State, 'result'> & { result: unknown }) => {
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

function copier({ text, fill = (same) => same }: YamlSource): (root: unknown, source: string) => unknown {
  let allowance = MAX_GROWTH + text.length * NODE_WEIGHT;
  return (root, source) => {
    const refuse = (problem: string): never => {
      throw new InputError(`${source}: ${problem}.`);
    };
    const copy = (value: unknown, depth: number): unknown => {
      allowance -= NODE_WEIGHT + (typeof value === 'string' ? value.length : 0);
      if (allowance < 0) refuse('its aliases expand past the limit of 64 MiB');
      if (depth > MAX_DEPTH) refuse(`it nests deeper than the limit of ${MAX_DEPTH} levels`);
      if (typeof value === 'string') return fill(value);
      if (Array.isArray(value)) return value.map((item) => copy(item, depth + 1));
      if (!isFields(value)) return Number.isNaN(value) ? refuse('.inf and .nan have no JSON form. Quote them') : value;
      // `{{ name }}` is valid YAML: a map whose key is a map.
      if ('[object Object]' in value) refuse(MAP_AS_KEY);
      return Object.fromEntries(Object.keys(value).map((key) => [copy(key, depth), copy(value[key], depth + 1)]));
    };
    return copy(root, 0);
  };
}
