import { unescape } from 'node:querystring';
import { stripVTControlCharacters } from 'node:util';
import { withEscapes } from './json.ts';
import { isFields, type KubeObject } from './object.ts';

export type Redact = (text: string) => string;

/** Hiding every "1" or "on" would garble all output, and give such a value away by where the gaps are. */
const SHORTEST_VALUE = 4;
const SHORTEST_PART = 6;
/** What follows `=` or `:`, as in an env file, JSON, YAML or a URL's `user:password@`. */
const SETTING_VALUE = /[=:] ?["']?(?!\/\/)([^\s"',;&@:]+)/g;
/** The same to the end of its line, for a value with punctuation in it. */
const LINE_VALUE = /^(?:export )?[\w.-]+ ?(?:=|: ) *["']?(.*?)["']?$/;

export function isSecret({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return apiVersion === 'v1' && kind === 'Secret';
}

/** Makes a function that takes the values of these Secrets out of text that came from the cluster. */
export function redactorFor(bodies: readonly KubeObject[]): Redact {
  const encoded = bodies.filter(isSecret).flatMap(({ data }) => (isFields(data) ? Object.values(data) : []));
  // Longest first, so that a value inside another doesn't leave the rest of the longer one showing.
  const forms = [...new Set(encoded.map(String).flatMap(formsOf))].sort((a, b) => b.length - a.length);
  const hide: Redact = (text) => forms.reduce((rest, form) => rest.replaceAll(form, '[redacted]'), text);
  // A colour code in the middle of a value would hide it here, and be taken out on the way to the terminal.
  return (text) => (text === '' || forms.length === 0 ? text : hide(stripVTControlCharacters(text)));
}

function formsOf(base64: string): string[] {
  const plain = Buffer.from(base64, 'base64').toString().trim();
  if (plain.length < SHORTEST_VALUE) return [];
  // Logs arrive a line at a time, and programs print the password of a URL or the setting of a file on its own.
  const lines = plain.split('\n').map((line) => line.trim());
  const settings = [...plain.matchAll(SETTING_VALUE)].map(([, value = '']) => value);
  const lineValues = lines.flatMap((line) => LINE_VALUE.exec(line)?.[1] ?? []);
  const parts = [...lines, ...lineValues, ...settings, ...settings.map((value) => unescape(value))]
    .map(stripVTControlCharacters)
    .filter((part) => part.length >= SHORTEST_PART);
  const inJson = JSON.stringify(plain).slice(1, -1);
  // Go's JSON escapes these too.
  const inGoJson = withEscapes(inJson, /[<>&]/g);
  return [base64, base64.replace(/=+$/, ''), plain, inJson, inGoJson, ...inUrls(plain), ...parts];
}

/** Languages differ in what they escape, and in how they write a space. */
function inUrls(text: string): string[] {
  const least = encodeURIComponent(text);
  const most = least.replaceAll(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
  const inForm = String(new URLSearchParams({ '': text })).slice(1);
  return [least, most, most.replaceAll('%20', '+'), most.replaceAll('%2F', '/'), inForm];
}
