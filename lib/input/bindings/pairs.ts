import { parse as parseCsv } from 'csv-parse/sync';
import { inputErrorAt } from '../../errors.ts';
import type { Fields } from '../../resource/object.ts';
import { readExactNumber } from '../yaml/kubectl-schema.ts';
import { MAX_DEPTH } from '../yaml/tree.ts';

// No message here quotes a pair or its key: either may be the tail of a password that was split at a comma.

/** Splits `key=value,key=value` at its commas. `location` identifies the argument in errors. */
export function splitPairs(word: string, location: string): string[] {
  try {
    // An argument can't contain NUL, so with it as the record delimiter, line breaks stay inside their values.
    return parseCsv(word, { relax_quotes: true, record_delimiter: '\0' }).flat();
  } catch {
    throw inputErrorAt(location, `a quote is not closed. If a value has a comma, quote the whole pair: "key=a,b".`);
  }
}

/** Reads `key=value`. Dots in the key nest, as in Helm's `--set`, and `\.` is a literal dot. */
export function readPair(pair: string, location: string): Fields {
  const [, key = '', text] = /^([^=]*)(?:=(.*))?$/s.exec(pair) ?? [];
  if (key.trim() === '') throw inputErrorAt(location, `the pair has no key. Write key=value,key=value.`);
  if (text === undefined) {
    throw inputErrorAt(
      location,
      `the binding has no value. Write key=value, or @FILE for a file. ` +
        'If a value has a comma, quote the whole pair: \'"key=a,b"\'.',
    );
  }
  return keysIn(key.trim(), location).reduceRight((value, name) => ({ [name]: value }), parseValue(text)) as Fields;
}

function keysIn(key: string, location: string): string[] {
  const keys = key.split(/(?<!\\)\./).map((name) => name.replaceAll('\\.', '.'));
  if (keys.includes('')) {
    throw inputErrorAt(location, `the key has a leading, trailing or doubled dot. For a literal dot, write \\.`);
  }
  if (keys.some((name) => /\[\d+\]$/.test(name))) {
    throw inputErrorAt(location, `a key can't set one item of a list. Give the whole list as JSON: {"key": [1, 2]}.`);
  }
  if (keys.length > MAX_DEPTH) throw inputErrorAt(location, `the key nests deeper than ${MAX_DEPTH} levels.`);
  return keys;
}

/** Converts booleans and numbers, so that `replicas=3` is a number and `debug=false` is false in an `if`. */
function parseValue(text: string): unknown {
  if (text === 'true') return true;
  if (text === 'false') return false;
  return readExactNumber(text) ?? text;
}
