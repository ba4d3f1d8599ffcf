import { formatProblem, InputError, inputErrorAt, mapReportingAll } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { type Fields, isFields, mergeDeep } from '../../resource/object.ts';
import { encryptedError, isEncrypted } from '../secrets/sops.ts';
import { readText, refuseBlank } from '../text.ts';
import { refuseAlteredKeys } from '../yaml/altered-keys.ts';
import { BINDINGS_SCHEMA, SPELLING_SCHEMA, YES_NO_WORD } from '../yaml/kubectl-schema.ts';
import { fileSource, parseYaml } from '../yaml/parse.ts';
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

export function readBindings(bindings: readonly Bindings[], warn: Warn): Layer[] {
  return mapReportingAll([...bindings.entries()], ([index, word]) =>
    typeof word === 'string'
      ? readWord(word, `--bindings, word ${index + 1}`, warn)
      : [{ values: word, origin: 'bindings' }],
  ).flat();
}

/** Returns the values that templates see: the built-in ones, with each layer merged over them in order. */
export function templateValues(layers: readonly Layer[], currentSha: string | undefined, deploymentId: string): Fields {
  const builtIn: Fields = { current_sha: currentSha ?? null, deployment_id: deploymentId };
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

function readWord(word: string, origin: string, warn: Warn): Layer[] {
  if (!word.startsWith('@')) return onCommandLine(() => readInlineWord(word, origin, warn));
  const path = word.slice(1);
  if (!/\.(json|ya?ml)$/i.test(path)) throw inputErrorAt(path, `a bindings file must be .json, .yaml or .yml.`);
  return [{ values: readMap(path, refuseBlank(readText(path), path), warn), origin: path, isFile: true }];
}

function readInlineWord(word: string, origin: string, warn: Warn): Layer[] {
  const isJson = /^\s*[{[]/.test(word);
  return isJson
    ? [{ values: readMap('--bindings', word, warn), origin, isFromCommandLine: true }]
    : readPairs(word, origin);
}

function readMap(path: string, text: string, warn: Warn): Fields {
  const [first, second] = parseYaml({ ...fileSource(path, text), schema: BINDINGS_SCHEMA }, warn);
  if (first === undefined) {
    warn(`${path} holds no bindings.`);
    return {};
  }
  if (second !== undefined || !isFields(first.value)) {
    throw inputErrorAt((second ?? first).source, 'bindings must be one map of names to values.');
  }
  refuseAlteredKeys(first.alteredKeys);
  if (!YES_NO_WORD.test(text)) return first.value;
  const [spelling] = parseYaml({ ...fileSource(path, text), schema: SPELLING_SCHEMA }, () => {});
  return withBooleanWords(first.value, spelling?.value, path) as Fields;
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
