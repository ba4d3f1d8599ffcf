import { stripVTControlCharacters } from 'node:util';
import { isFields, isSecret, type KubeObject } from '../resource/object.ts';
import { withUnicodeEscapes } from '../util/json.ts';
import { partsOf } from './secret-parts.ts';

export type Redact = (text: string) => string;

/** What stands in place of a secret in text. */
export const REDACTED = '[redacted]';
/** What stands in place of a value of a Secret. */
export const HIDDEN = '(hidden)';

/**
 * Shorter values aren't redacted. Hiding every "1" or "on" would garble the output, and the gaps would reveal the
 * value.
 */
const SHORTEST_VALUE = 4;
/** These occur inside configuration files that are kept in Secrets, and davit's own messages and flags need them. */
const OWN_WORDS = new Set(['namespace', 'cluster', 'release', 'context', 'selector', 'timeout', 'delete', 'prune']);
const PREFIX_HASHES = 2 ** 16;

/**
 * Replaces secret values in text with `[redacted]`. All matches are found in the original text, so they may overlap.
 */
export class Redactor {
  readonly #texts = new Set<string>();
  /** The lengths of the secret texts, keyed by the hash of their first characters. */
  readonly #lengths = new Map<number, Set<number>>();
  /**
   * Marks the hashes that `#lengths` has. This is much faster than a Map lookup, and logs can be hundreds of megabytes.
   */
  readonly #hasPrefix = new Uint8Array(PREFIX_HASHES);
  readonly #encodedValues = new Set<string>();
  /** Values that have not been split into parts yet. Splitting is slow, so it waits until there is text to redact. */
  #unindexed: { value: string; name: string }[] = [];

  /** Registers the values of the Secrets among these objects for redaction, along with any passwords inside them. */
  readonly addSecrets = (objects: readonly KubeObject[]): void => {
    for (const { data, metadata } of objects.filter(isSecret)) {
      for (const value of Object.values(isFields(data) ? data : {}))
        if (typeof value === 'string') this.#addEncoded(value, metadata.name);
    }
  };

  /** Registers these values as if they were in a Secret. */
  readonly addSecretValues = (values: readonly string[]): void => {
    for (const value of values) this.#addEncoded(Buffer.from(value).toString('base64'));
  };

  #addEncoded(value: string, name = ''): void {
    if (this.#encodedValues.has(value)) return;
    this.#encodedValues.add(value);
    this.#unindexed.push({ value, name });
  }

  /** Registers exactly this text for redaction, without its parts or encodings. */
  addText(text: string): void {
    if (text.length < SHORTEST_VALUE) return;
    const hash = prefixHash(text, 0);
    this.#texts.add(text);
    this.#lengths.getOrInsertComputed(hash, () => new Set()).add(text.length);
    this.#hasPrefix[hash] = 1;
  }

  readonly redact: Redact = (original) => {
    if (original.length < SHORTEST_VALUE) return original;
    if (!this.#index()) return original;
    // Strip colour codes first. One in the middle of a value would prevent a match, yet be invisible on the terminal.
    const text = stripVTControlCharacters(original);
    let result = '';
    let hiddenUntil = 0;
    for (let start = 0; start + SHORTEST_VALUE <= text.length; start++) {
      const end = this.#endOfLongestMatch(text, start);
      if (end <= hiddenUntil) continue;
      if (start >= hiddenUntil) result += `${text.slice(hiddenUntil, start)}${REDACTED}`;
      hiddenUntil = end;
    }
    return result + text.slice(hiddenUntil);
  };

  /** Returns the secret texts that occur in the strings of a tree. */
  readonly secretsIn = (tree: unknown): string[] => {
    const found = new Set<string>();
    const search = (value: unknown): void => {
      if (typeof value === 'object' && value !== null) Object.values(value).forEach(search);
      if (typeof value === 'number' && this.#texts.has(String(value))) found.add(String(value));
      if (typeof value !== 'string') return;
      for (let start = 0; start + SHORTEST_VALUE <= value.length; start++) {
        const end = this.#endOfLongestMatch(value, start);
        if (end > 0) found.add(value.slice(start, end));
      }
    };
    if (this.#index()) search(tree);
    return [...found];
  };

  /** Splits the new values into the texts to search for. Returns whether there is anything to search for. */
  #index(): boolean {
    for (const { value, name } of this.#unindexed.splice(0))
      for (const form of formsOf(value, name)) this.addText(form);
    return this.#texts.size > 0;
  }

  /** Returns the end of the longest secret text that begins at `start`, or 0 if there is none. */
  #endOfLongestMatch(text: string, start: number): number {
    const hash = prefixHash(text, start);
    if (this.#hasPrefix[hash] === 0) return 0;
    let longest = 0;
    for (const length of this.#lengths.get(hash) ?? []) {
      const fits = length > longest && start + length <= text.length;
      if (fits && this.#texts.has(text.slice(start, start + length))) longest = length;
    }
    return longest === 0 ? 0 : start + longest;
  }
}

function prefixHash(text: string, start: number): number {
  let hash = 0;
  for (let index = start; index < start + SHORTEST_VALUE; index++) hash = Math.imul(hash, 131) + text.charCodeAt(index);
  return hash & (PREFIX_HASHES - 1);
}

/** Returns every form in which a value, or a part of it, may be printed. */
function formsOf(base64: string, secretName: string): string[] {
  const plain = Buffer.from(base64, 'base64').toString().trim();
  if (plain.length < SHORTEST_VALUE) return [];
  // Don't redact a part that appears in the Secret's name, such as a user name: the name is printed anyway.
  const parts = partsOf(plain).filter((part) => !secretName.includes(part) && !OWN_WORDS.has(part));
  const texts = new Set([plain, ...parts].map(stripVTControlCharacters));
  const long = [...texts].filter((text) => text.length >= SHORTEST_VALUE);
  return [base64, base64.replace(/=+$/, ''), ...long.flatMap(encodingsOf)];
}

function encodingsOf(text: string): string[] {
  const inBase64 = Buffer.from(text).toString('base64');
  const forms = [text, inBase64, inBase64.replace(/=+$/, ''), ...insideBase64(text)];
  if (/^[\w.-]*$/.test(text)) return forms;
  const inJson = JSON.stringify(text).slice(1, -1);
  // Go's JSON encoder also escapes <, > and &, and Python's escapes everything outside ASCII.
  const escaped = [/[<>&]/g, /[^ -~]/g].map((characters) => withUnicodeEscapes(inJson, characters));
  const inHtml = text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  const quoted = [
    inJson.replaceAll('/', '\\/'),
    // Helm's schema errors have Go's escapes, inside single quotes.
    inJson.replaceAll('\\"', '"').replaceAll("'", "\\'"),
    text.replaceAll(/['\\]/g, '\\$&'),
    inHtml,
    inHtml.replaceAll('"', '&quot;'),
  ];
  return [...forms, inJson, ...escaped, ...quoted, ...(text.includes('\n') ? [] : inUrls(text))];
}

/**
 * Returns how a password appears inside the base64 of a longer text, such as Basic auth, at each of the three
 * alignments.
 */
function insideBase64(text: string): string[] {
  if (text.length < 8 || text.length > 100 || /\s/.test(text)) return [];
  const bytes = Buffer.from(text);
  return [0, 1, 2].map((start) => bytes.toString('base64', start, bytes.length - ((bytes.length - start) % 3)));
}

/** Returns the URL encodings of the text. Languages differ in what they escape, and in how they encode a space. */
function inUrls(text: string): string[] {
  const inForm = String(new URLSearchParams({ '': text })).slice(1);
  // The buffer replaces any lone surrogate, on which encodeURIComponent would throw.
  const minimal = encodeURIComponent(Buffer.from(text).toString());
  const strict = minimal.replaceAll(
    /[!'()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  return [minimal, strict, strict.replaceAll('%20', '+'), strict.replaceAll('%2F', '/'), inForm];
}
