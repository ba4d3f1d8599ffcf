import { parse as parseCsv } from 'csv-parse/sync';
import { inputErrorAt } from '../../errors.ts';
import type { Fields } from '../../resource/object.ts';
import { readExactNumber } from '../yaml/kubectl-schema.ts';
import { MAX_DEPTH } from '../yaml/tree.ts';

// No message here quotes a pair or its key. Either may be the rest of a password that a comma cut short.

/** Splits `key=value,key=value` at its commas. `place` names the word in errors. */
export function splitPairs(word: string, place: string): string[] {
  try {
    // No argument can hold a NUL, so a line break stays part of its value.
    return parseCsv(word, { relax_quotes: true, record_delimiter: '\0' }).flat();
  } catch {
    throw inputErrorAt(place, `a quote is not closed. Quote a pair that has a comma whole: "key=a,b".`);
  }
}

/** Reads `key=value`. Dots in the key nest, as in Helm's `--set`, and `\.` is a literal dot. */
export function readPair(pair: string, place: string): Fields {
  const [, key = '', text] = /^([^=]*)(?:=(.*))?$/s.exec(pair) ?? [];
  if (key.trim() === '') throw inputErrorAt(place, `the pair has no key. Write key=value,key=value.`);
  if (text === undefined) {
    throw inputErrorAt(
      place,
      `the binding has no value. Write key=value, or @FILE for a file. ` +
        'If a value has a comma, quote its pair whole: \'"key=a,b"\'.',
    );
  }
  return keysIn(key.trim(), place).reduceRight((value, name) => ({ [name]: value }), typed(text)) as Fields;
}

function keysIn(key: string, place: string): string[] {
  const keys = key.split(/(?<!\\)\./).map((name) => name.replaceAll('\\.', '.'));
  if (keys.includes('')) {
    throw inputErrorAt(place, `a dot in the key has no name beside it. For a literal dot, write \\.`);
  }
  if (keys.some((name) => /\[\d+\]$/.test(name))) {
    throw inputErrorAt(place, `a key can't set one item of a list. Give the whole list as JSON: {"key": [1, 2]}.`);
  }
  if (keys.length > MAX_DEPTH) throw inputErrorAt(place, `the key nests deeper than ${MAX_DEPTH} levels.`);
  return keys;
}

/** `replicas=3` must give a number, and `debug=false` must be false in an `if`. */
function typed(text: string): unknown {
  return text === 'true' || text === 'false' ? text === 'true' : (readExactNumber(text) ?? text);
}
