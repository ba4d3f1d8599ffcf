import { formatProblem, InputError, inputErrorAt, mapReportingAll } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { type Fields, isFields, mergeDeep, valueAt } from '../../resource/object.ts';
import { mapYielding } from '../../util/concurrency.ts';
import { STDIN } from '../files.ts';
import type { Budget } from '../limits.ts';
import { isStream, readInputText, type ReadOptions, yamlSourceOf } from '../reader.ts';
import { encryptedError, hasSopsMetadata, isEncrypted, pathToEncrypted } from '../secrets/sops.ts';
import type { Chart } from '../sources/chart.ts';
import { decode, readBytes, refuseBlank } from '../text.ts';
import { refuseAlteredKeys } from '../yaml/altered-keys.ts';
import { BINDINGS_SCHEMA, SPELLING_SCHEMA, YES_NO_WORD } from '../yaml/kubectl-schema.ts';
import { fileSource, parseYaml, type YamlSource } from '../yaml/parse.ts';
import { withBooleanWords } from './boolean-words.ts';
import { readPair, splitPairs } from './pairs.ts';

/** A map of values, or one argument of `--bindings`: `@FILE`, a JSON object, or `key=value,key=value`. */
export type Bindings = string | Readonly<Record<string, unknown>>;

/** The bindings from one file, map or `key=value` pair. Later layers override earlier ones. */
export interface Layer {
  readonly values: Fields;
  /** The file's path, or the position on the command line. It never quotes the argument, which may hold a password. */
  readonly origin: string;
  readonly isFile?: boolean;
  /** Whether it was typed on the command line, as a pair or as JSON. */
  readonly isFromCommandLine?: boolean;
  /** The pairs that precede this one in the same argument. */
  readonly earlierPairs?: readonly Layer[];
}

/** The bindings, with each `@FILE` read and decrypted. */
export type OpenedBindings = readonly (Bindings | BindingsFile)[];

export class BindingsFile {
  readonly name: string;
  readonly source: YamlSource;

  constructor(name: string, source: YamlSource) {
    this.name = name;
    this.source = source;
  }
}

/** Reads the files among the bindings. That happens only once, since a pipe can't be read again. */
export function openBindings(
  bindings: readonly Bindings[],
  options: ReadOptions,
  budget: Budget,
): Promise<OpenedBindings> {
  return mapYielding(bindings, async (word) => {
    if (typeof word !== 'string' || !word.startsWith('@')) return word;
    const path = word.slice(1);
    if (!/\.(json|ya?ml)$/i.test(path) && !isStream(path))
      throw inputErrorAt(path, `a bindings file must be .json, .yaml or .yml.`);
    const name = path === STDIN ? 'stdin' : path;
    const file = await readInputText(path, name, options, budget);
    refuseBlank(file.text, name);
    return new BindingsFile(name, yamlSourceOf(name, file));
  });
}

/**
 * Leaves out the SOPS files that have none of these names, so that no key is needed. SOPS doesn't encrypt names. A
 * pipe stays, since it can be read only once.
 */
export function withoutUnneededSopsFiles(
  bindings: readonly Bindings[],
  names: readonly string[],
  budget: Budget,
): Bindings[] {
  return bindings.filter((word) => {
    if (typeof word !== 'string' || !/^@.*\.(json|ya?ml)$/i.test(word)) return true;
    const path = word.slice(1);
    const text = decode(readBytes(path, budget), path);
    if (!hasSopsMetadata(text)) return true;
    const documents = parseYaml(fileSource(path, text), () => {}, budget);
    return documents.some(({ value }) => names.some((name) => valueAt(value, name) !== undefined));
  });
}

/** Parses the bindings for templates. */
export function readBindings(bindings: OpenedBindings, warn: Warn): Layer[] {
  return layersOf(bindings, (name, source) => readMapForTemplates(name, source, warn));
}

/** Parses the bindings for a chart. Its values must be what Helm would read: there, `0644` and `yes` are not text. */
export function readChartValues(bindings: OpenedBindings, warn: Warn): Pick<Chart, 'values' | 'pairs'> {
  const layers = layersOf(bindings, (name, source) => readMap(name, source, warn));
  const values = mergeLayers(
    layers.map((layer) => (layer.earlierPairs ? { ...layer, values: withNulls(layer.values) } : layer)),
    {},
  );
  const encrypted = pathToEncrypted(values);
  if (encrypted !== undefined) throw encryptedError(`the binding ${encrypted.slice(1)}`);
  return {
    values,
    pairs: mergeLayers(
      layers.filter(({ earlierPairs }) => earlierPairs),
      {},
    ),
  };
}

/** Merges the layers in order, over the values that are built in. */
export function mergeLayers(layers: readonly Layer[], builtIn: Fields): Fields {
  return layers.map(({ values }) => values).reduce(mergeDeep, builtIn);
}

/** Runs `read` on command-line text. Its errors keep their position in the message, and name no file to annotate. */
export function onCommandLine<Result>(read: () => Result): Result {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(error.problems.map((problem) => ({ message: formatProblem(problem) })));
  }
}

/** As with Helm's `--set`, `key=null` removes a chart's default. */
function withNulls(pair: Fields): Fields {
  return Object.fromEntries(
    Object.entries(pair).map(([key, value]) => [
      key,
      isFields(value) ? withNulls(value) : value === 'null' ? null : value,
    ]),
  );
}

function layersOf(bindings: OpenedBindings, parse: (name: string, source: YamlSource) => Fields): Layer[] {
  return mapReportingAll([...bindings.entries()], ([index, word]): Layer[] => {
    if (word instanceof BindingsFile)
      return [{ values: parse(word.name, word.source), origin: word.name, isFile: true }];
    if (typeof word !== 'string') return [{ values: word, origin: 'bindings' }];
    const origin = `--bindings, word ${index + 1}`;
    const isJson = /^\s*[{[]/.test(word);
    return onCommandLine(() =>
      isJson
        ? [{ values: parse('--bindings', fileSource('--bindings', word)), origin, isFromCommandLine: true }]
        : readPairs(word, origin),
    );
  }).flat();
}

function readMap(name: string, source: YamlSource, warn: Warn): Fields {
  const [first, second] = parseYaml(source, warn);
  if (first === undefined) {
    warn(`${name} holds no bindings.`);
    return {};
  }
  if (second !== undefined || !isFields(first.value)) {
    throw inputErrorAt((second ?? first).source, 'bindings must be one map of names to values.');
  }
  refuseAlteredKeys(first.alteredKeys);
  return first.value;
}

function readMapForTemplates(name: string, source: YamlSource, warn: Warn): Fields {
  const values = readMap(name, { ...source, schema: BINDINGS_SCHEMA }, warn);
  if (!YES_NO_WORD.test(source.text)) return values;
  const [spelling] = parseYaml({ ...source, schema: SPELLING_SCHEMA }, () => {});
  return withBooleanWords(values, spelling?.value, name) as Fields;
}

function readPairs(word: string, location: string): Layer[] {
  // An encrypted value contains commas. Check before splitting, or the error would be about a malformed pair.
  if (isEncrypted(word)) throw encryptedError('a value', location);
  const layers: Layer[] = [];
  for (const [index, pair] of splitPairs(word, location).entries()) {
    const origin = `${location}, pair ${index + 1}`;
    layers.push({ values: readPair(pair, origin), origin, isFromCommandLine: true, earlierPairs: [...layers] });
  }
  return layers;
}
