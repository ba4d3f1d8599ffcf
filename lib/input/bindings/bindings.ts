import { randomBytes } from 'node:crypto';
import { InputError, inputErrorAt, mapReportingAll } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { type Fields, isFields, mergeDeep } from '../../resource/object.ts';
import { encryptedError, isEncrypted } from '../secrets/sops.ts';
import { readText, refuseBlank } from '../text.ts';
import { refuseAlteredKeys } from '../yaml/altered-keys.ts';
import { BINDINGS_SCHEMA, BOOLEAN_WORD, SPELLING_SCHEMA } from '../yaml/kubectl-schema.ts';
import { fileSource, parseYaml } from '../yaml/parse.ts';
import { withBooleanWords } from './boolean-words.ts';
import { readPair, splitPairs } from './pairs.ts';

/** A map of values, or a word of `--bindings`: `@FILE`, a JSON object, or `key=value,key=value`. */
export type Bindings = string | Readonly<Record<string, unknown>>;

/** The values of one file, map or pair. */
export interface Layer {
  readonly values: Fields;
  /** The file's path, or the position on the command line. It never quotes a word, since bindings carry passwords. */
  readonly origin: string;
  /** Whether it was typed on the command line, as a pair or as JSON. */
  readonly isTyped?: boolean;
  /** The pairs before this one in the same word. */
  readonly earlierPairs?: readonly Layer[];
}

export function readBindings(bindings: readonly Bindings[], warn: Warn): Layer[] {
  return mapReportingAll([...bindings.entries()], ([index, word]) =>
    typeof word === 'string'
      ? readWord(word, `--bindings, word ${index + 1}`, warn)
      : [{ values: word, origin: 'bindings' }],
  ).flat();
}

/** The values that templates see: the built-in ones, then each layer merged over those before it. */
export function templateValues(layers: readonly Layer[], currentSha: string | undefined): Fields {
  const builtIn: Fields = { current_sha: currentSha ?? null, deployment_id: deploymentId(currentSha) };
  return layers.map(({ values }) => values).reduce(mergeDeep, builtIn);
}

function deploymentId(sha: string | undefined): string {
  const random = randomBytes(8).toString('hex');
  return process.env.TASK_ID || (sha === undefined ? random : `${sha.slice(0, 8)}-${random.slice(0, 8)}`);
}

function readWord(word: string, origin: string, warn: Warn): Layer[] {
  if (/^\s*[{[]/.test(word)) return [{ values: readMap('--bindings', word, warn), origin, isTyped: true }];
  if (!word.startsWith('@')) return readPairs(word, origin);
  const path = word.slice(1);
  if (!/\.(json|ya?ml)$/i.test(path)) throw inputErrorAt(path, `a bindings file must be .json, .yaml or .yml.`);
  return [{ values: readMap(path, refuseBlank(readText(path), path), warn), origin: path }];
}

function readMap(path: string, text: string, warn: Warn): Fields {
  const [first, second] = parseYaml({ ...fileSource(path, text), schema: BINDINGS_SCHEMA }, warn);
  if (first === undefined) {
    warn(`${path} holds no bindings.`);
    return {};
  }
  if (second !== undefined || !isFields(first.value)) {
    throw new InputError(`${(second ?? first).source}: bindings must be one map of names to values.`);
  }
  refuseAlteredKeys(first.alteredKeys);
  if (!BOOLEAN_WORD.test(text)) return first.value;
  const [spelling] = parseYaml({ ...fileSource(path, text), schema: SPELLING_SCHEMA }, () => {});
  return withBooleanWords(first.value, spelling?.value, path) as Fields;
}

function readPairs(word: string, place: string): Layer[] {
  // The commas in an encrypted value would split it, and the error would then miss the cause.
  if (isEncrypted(word)) throw encryptedError(`${place}: a value`);
  const layers: Layer[] = [];
  for (const [index, pair] of splitPairs(word, place).entries()) {
    const origin = `${place}, pair ${index + 1}`;
    layers.push({ values: readPair(pair, origin), origin, isTyped: true, earlierPairs: [...layers] });
  }
  return layers;
}
