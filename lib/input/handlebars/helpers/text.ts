import { posix } from 'node:path';
import { InputError } from '../../../errors.ts';
import type { Fields } from '../../../resource/object.ts';
import { countOccurrences } from '../../text.ts';
import { asText } from '../helper-result.ts';
import { type Helper, type Helpers, integerOf, listOf, numberOf, textOf, type Tools } from './helper.ts';

/** Matches one class of characters, with or without `+`. Other patterns could take exponential time. */
const CHARACTER_CLASS = /^(\[(?:[^\]\\]|\\.)+\]|\\[sSdDwW])\+?$/;
const URL_PARTS =
  /^(?<scheme>[a-z][\w+.-]*):\/\/(?:(?<user>[^:@/?#]*)(?::(?<password>[^@/?#]*))?@)?(?<host>\[[^\]]*\]|[^:/?#]*)(?::(?<port>\d+))?(?<path>(?:\/[^?#]*)?)(?:\?(?<query>[^#]*))?(?:#(?<fragment>.*))?$/i;
const DEFAULT_PORTS = new Map([
  ['http', 80],
  ['https', 443],
]);

export const TEXT_HELPERS: Helpers = {
  concat: { usage: 'VALUE …', call: (values) => values.map(asText).join('') },
  truncate: { usage: 'VALUE LENGTH', call: truncate },
  upper: ofText((text) => text.toUpperCase()),
  lower: ofText((text) => text.toLowerCase()),
  capitalize: ofText((text) => text.replace(/^./u, (first) => first.toUpperCase())),
  trim: ofText((text) => text.trim()),
  trimPrefix: ofTexts('PREFIX', (text, prefix) => (text.startsWith(prefix) ? text.slice(prefix.length) : text)),
  trimSuffix: ofTexts('SUFFIX', (text, end) => (text.endsWith(end) ? text.slice(0, text.length - end.length) : text)),
  startsWith: ofTexts('PREFIX', (text, prefix) => text.startsWith(prefix)),
  endsWith: ofTexts('SUFFIX', (text, suffix) => text.endsWith(suffix)),
  replace: { usage: 'TEXT OLD NEW', call: replace },
  replaceCharacters: { usage: 'TEXT CLASS NEW', call: replaceCharacters },
  split: { usage: 'TEXT SEPARATOR', call: split },
  join: { usage: 'LIST SEPARATOR', call: join },
  indent: { usage: 'TEXT WIDTH', call: indent },
  basename: ofText((path) => posix.basename(path)),
  urlEncode: ofText((text) => encodeURIComponent(Buffer.from(text).toString())),
  parseUrl: ofText(parseUrl),
  fromBase64: ofText(fromBase64),
};

export function isCharacterClass(pattern: string): boolean {
  try {
    return CHARACTER_CLASS.test(new RegExp(pattern).source);
  } catch {
    return false;
  }
}

function ofText(change: (text: string) => unknown): Helper {
  return { usage: 'TEXT', call: ([text]) => change(textOf(text)) };
}

function ofTexts(second: string, change: (text: string, other: string) => unknown): Helper {
  return { usage: `TEXT ${second}`, call: ([text, other]) => change(textOf(text), textOf(other)) };
}

/** Truncates by code points, so that a surrogate pair is never cut in half. */
function truncate([value, length]: readonly unknown[]): string {
  return Array.from(asText(value)).slice(0, numberOf(length)).join('');
}

function searchTextOf(value: unknown): string {
  const text = textOf(value);
  if (text === '') throw new InputError('the text to look for is empty.');
  return text;
}

function replace([value, old, replacement]: readonly unknown[], { budget, location }: Tools): string {
  const [text, from, to] = [textOf(value), searchTextOf(old), textOf(replacement)];
  budget.check('rendered', countOccurrences(from, text) * to.length, location);
  return text.replaceAll(from, () => to);
}

function replaceCharacters([value, characters, replacement]: readonly unknown[], { budget, location }: Tools): string {
  const [pattern, to] = [textOf(characters), textOf(replacement)];
  if (!isCharacterClass(pattern)) throw new InputError('write the class of characters as "[^a-z]" or "[^a-z]+".');
  return textOf(value).replaceAll(new RegExp(pattern, 'g'), () => {
    budget.spend('rendered', to.length, location);
    return to;
  });
}

function split([value, between]: readonly unknown[], { budget, location }: Tools): string[] {
  const [text, separator] = [textOf(value), searchTextOf(between)];
  budget.spend('steps', countOccurrences(separator, text), location);
  return text === '' ? [] : text.split(separator);
}

function join([list, between]: readonly unknown[], tools: Tools): string {
  const [texts, separator] = [listOf(list, tools).map(textOf), textOf(between)];
  const length = texts.reduce((sum, text) => sum + text.length + separator.length, 0);
  tools.budget.check('rendered', length, tools.location);
  return texts.join(separator);
}

function indent([value, columns]: readonly unknown[], { budget, location }: Tools): string {
  const [text, width] = [textOf(value), Math.max(integerOf(columns), 0)];
  budget.check('rendered', (countOccurrences('\n', text) + 1) * width, location);
  return text.replaceAll(/(?<=^|\n)(?=[^\n])/g, ' '.repeat(width));
}

/** Splits a URL into its parts as they were written. The URL class would change their case, escapes and slashes. */
function parseUrl(text: string): Fields {
  const parts: Partial<Record<string, string>> | undefined = URL_PARTS.exec(text)?.groups;
  if (parts === undefined) throw new InputError('a URL such as https://example.com/path is needed here.');
  const port = parts.port === undefined ? DEFAULT_PORTS.get(parts.scheme ?? '') : Number(parts.port);
  return Object.fromEntries(Object.entries({ ...parts, port }).filter(([, part]) => part !== undefined));
}

function fromBase64(text: string): string {
  // Buffer silently skips the characters that it doesn't know.
  if (/[^\w+/=\s-]/.test(text)) throw new InputError('base64 is needed here.');
  return asText(Buffer.from(text, 'base64'));
}
