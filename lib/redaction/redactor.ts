import { stripVTControlCharacters } from 'node:util';
import { isFields, isSecret, type KubeObject } from '../resource/object.ts';
import { withEscapes } from '../util/json.ts';
import { partsOf } from './secret-parts.ts';

export type Redact = (text: string) => string;

/** Hiding every "1" or "on" would garble all output, and give such a value away by where the gaps are. */
const SHORTEST_VALUE = 4;
const PREFIX_HASHES = 2 ** 16;

/** Takes secret values out of text. It looks for all of them in the original text, so they may overlap in any way. */
export class Redactor {
  readonly #texts = new Set<string>();
  /** For each hash of a text's first characters, the lengths of the texts that have it. */
  readonly #lengths = new Map<number, Set<number>>();
  /** Whether `#lengths` has that hash. Logs can be hundreds of megabytes, and this is far quicker to ask. */
  readonly #hasPrefix = new Uint8Array(PREFIX_HASHES);
  readonly #encodedValues = new Set<string>();
  /** Taking values apart is costly, so it waits until there is text to redact. */
  #unindexed: { value: string; name: string }[] = [];

  /** From here on, the values of the Secrets among these objects are hidden, and so is what stands inside them. */
  readonly addSecrets = (objects: readonly KubeObject[]): void => {
    for (const {
      data,
      metadata: { name = '' },
    } of objects.filter(isSecret)) {
      for (const value of Object.values(isFields(data) ? data : {})) {
        if (typeof value !== 'string' || this.#encodedValues.has(value)) continue;
        this.#encodedValues.add(value);
        this.#unindexed.push({ value, name });
      }
    }
  };

  /** From here on, exactly this text is hidden. */
  addText(text: string): void {
    if (text.length < SHORTEST_VALUE) return;
    const hash = prefixHash(text, 0);
    this.#texts.add(text);
    this.#lengths.set(hash, (this.#lengths.get(hash) ?? new Set<number>()).add(text.length));
    this.#hasPrefix[hash] = 1;
  }

  readonly redact: Redact = (original) => {
    if (original.length < SHORTEST_VALUE) return original;
    for (const { value, name } of this.#unindexed.splice(0))
      for (const form of formsOf(value, name)) this.addText(form);
    if (this.#texts.size === 0) return original;
    // A colour code in the middle of a value would hide it here, and be taken out on the way to the terminal.
    const text = stripVTControlCharacters(original);
    let result = '';
    let hiddenUntil = 0;
    for (let start = 0; start + SHORTEST_VALUE <= text.length; start++) {
      const end = this.#endOfLongestMatch(text, start);
      if (end <= hiddenUntil) continue;
      if (start >= hiddenUntil) result += `${text.slice(hiddenUntil, start)}[redacted]`;
      hiddenUntil = end;
    }
    return result + text.slice(hiddenUntil);
  };

  /** 0 if nothing to hide starts there. */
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

/** The ways in which a value, or a part of it, may be printed. */
function formsOf(base64: string, secretName: string): string[] {
  const plain = Buffer.from(base64, 'base64').toString().trim();
  if (plain.length < SHORTEST_VALUE) return [];
  // A word of the Secret's own name, such as its user's, is known to all who see that name.
  const parts = partsOf(plain).filter((part) => !secretName.includes(part));
  const texts = new Set([plain, ...parts].map(stripVTControlCharacters));
  const long = [...texts].filter((text) => text.length >= SHORTEST_VALUE);
  return [base64, base64.replace(/=+$/, ''), ...long.flatMap(spellingsOf)];
}

function spellingsOf(text: string): string[] {
  const inBase64 = Buffer.from(text).toString('base64');
  const forms = [text, inBase64, inBase64.replace(/=+$/, ''), ...insideBase64(text)];
  if (/^[\w.-]*$/.test(text)) return forms;
  const inJson = JSON.stringify(text).slice(1, -1);
  // Go's JSON escapes the first three too, and Python's everything beyond ASCII.
  const escaped = [/[<>&]/g, /[^ -~]/g].map((characters) => withEscapes(inJson, characters));
  const inHtml = text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  const quoted = [
    inJson.replaceAll('/', '\\/'),
    text.replaceAll(/['\\]/g, '\\$&'),
    inHtml,
    inHtml.replaceAll('"', '&quot;'),
  ];
  return [...forms, inJson, ...escaped, ...quoted, ...(text.includes('\n') ? [] : inUrls(text))];
}

/** The characters that stand for a password in the base64 of a longer text, as in `Basic` authentication. */
function insideBase64(text: string): string[] {
  if (text.length < 8 || text.length > 100 || /\s/.test(text)) return [];
  const bytes = Buffer.from(text);
  return [0, 1, 2].map((start) => bytes.toString('base64', start, bytes.length - ((bytes.length - start) % 3)));
}

/** Languages differ in what they escape, and in how they write a space. */
function inUrls(text: string): string[] {
  const inForm = String(new URLSearchParams({ '': text })).slice(1);
  // Through a buffer, since a part may hold half of a surrogate pair, which can't be encoded.
  const least = encodeURIComponent(Buffer.from(text).toString());
  const most = least.replaceAll(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
  return [least, most, most.replaceAll('%20', '+'), most.replaceAll('%2F', '/'), inForm];
}
