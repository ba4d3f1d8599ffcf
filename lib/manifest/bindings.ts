import { randomBytes } from 'node:crypto';
import { parse as parseCsv } from 'csv-parse/sync';
import { InputError, mapReportingAll } from '../errors.ts';
import type { Warn } from '../events.ts';
import { isFields, mergeDeep, type Fields } from '../resource/object.ts';
import { BINDINGS_SCHEMA, readExactNumber } from './scalars.ts';
import { readText } from './text.ts';
import { fileSource, parseYaml } from './yaml.ts';

/** A map of values, or a word of `--bindings`: `@FILE`, a JSON object, or `key=value,key=value`. */
export type Bindings = string | Readonly<Record<string, unknown>>;

/** The values that templates see: the built-in ones, then each of `bindings` merged over those before it. */
export function templateValues(bindings: readonly Bindings[], currentSha: string | undefined, warn: Warn): Fields {
  const builtIn: Fields = { current_sha: currentSha ?? null, deployment_id: deploymentId(currentSha) };
  const layers = mapReportingAll(bindings, (word) => (typeof word === 'string' ? readWord(word, warn) : word));
  return layers.reduce(mergeDeep, builtIn);
}

function deploymentId(sha: string | undefined): string {
  const random = randomBytes(8).toString('hex');
  return process.env.TASK_ID || (sha === undefined ? random : `${sha.slice(0, 8)}-${random.slice(0, 8)}`);
}

// No message here quotes the word, since bindings carry passwords.
function readWord(word: string, warn: Warn): Fields {
  if (/^\s*[{[]/.test(word)) return readMap('--bindings', word, warn);
  if (!word.startsWith('@')) return readPairs(word, warn);
  const path = word.slice(1);
  if (!/\.(json|ya?ml)$/i.test(path)) throw new InputError(`${path}: a bindings file must be .json, .yaml or .yml.`);
  return readMap(path, readText(path), warn);
}

function readMap(path: string, text: string, warn: Warn): Fields {
  const [first, second] = parseYaml({ ...fileSource(path, text), schema: BINDINGS_SCHEMA }, warn);
  if (first === undefined) {
    warn(`${path} holds no bindings.`);
    return {};
  }
  if (second === undefined && isFields(first.value)) return first.value;
  throw new InputError(`${(second ?? first).source}: bindings must be one map of names to values.`);
}

function readPairs(word: string, warn: Warn): Fields {
  const pairs = splitPairs(word).map((pair): [string, unknown] => {
    const [, key = '', value] = /^([^=]*)(?:=(.*))?$/s.exec(pair) ?? [];
    if (key.trim() === '') throw new InputError('--bindings: a pair has no key. Write key=value,key=value.');
    if (value === undefined) warn('--bindings: a pair has no =, so it is null. Did you mean @FILE, or "key=a,b"?');
    else if (key.includes('.')) warn('--bindings: a dot in a key does not nest. To nest, write {"a": {"b": 1}}.');
    return [key.trim(), value === undefined ? null : typed(value)];
  });
  return Object.fromEntries(pairs);
}

function splitPairs(word: string): string[] {
  try {
    // No argument can hold a NUL, so a line break stays part of its value.
    return parseCsv(word, { relax_quotes: true, record_delimiter: '\0' }).flat();
  } catch {
    throw new InputError('--bindings: a quote is not closed. Quote a pair that has a comma whole: "key=a,b".');
  }
}

/** `replicas=3` must give a number, and `debug=false` must be false in an `if`. */
function typed(text: string): unknown {
  return text === 'true' || text === 'false' ? text === 'true' : (readExactNumber(text) ?? text);
}
