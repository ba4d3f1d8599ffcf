import { unescape } from 'node:querystring';
import { FAILSAFE_SCHEMA, loadAll } from 'js-yaml';
import { isFields } from '../resource/object.ts';

// A Secret's value is often a whole file or a URL, and a program may print only the password inside it. The format is
// unknown, so the value is parsed in every way below, and all the results are redacted.

/** Shorter parts of a value are mostly ports, user names and words such as `true`, unless their key says otherwise. */
const SHORTEST_PART = 6;
/** Shorter segments of a URL's path are mostly names and versions. */
const SHORTEST_TOKEN = 16;
const SENSITIVE_KEY = /pass|pwd|pin\b|secret|token|key|auth|credential/i;
/** How many levels deep to parse embedded content, such as a file inside a JSON string or in base64. */
const MAX_NESTING = 3;

/** What follows `=` or `:`, as in an env file, a connection string or a URL's `user:password@`. */
const ASSIGNED_WORD = /(?<=(\w{0,20})["']?[=:] ?["']?)(?!\/\/)([^\s"',;&@:]+)/g;
/** `key=value`, `key: value`, `key value` or `- value`, up to the end of the line or of a `;` list's item. */
const SETTING = /^(?:export )?(-|[\w.-]{1,100})(?:\s*[=:]\s*|\s+)["']?(.*?)["']?[,;]?$/;
/** A string in quotes, after its key if it has one. If a colon follows, it is a key itself. */
const QUOTED = /(?=["'])(?<=(\w{0,20})["']? ?[=:]? ?)(?:"((?:[^"\\\n]|\\.){1,2000})"|'([^'\n]{1,2000})')(\s*:)?/g;
const XML_TEXT = /<([\w:.-]+)[^<>]*>(?:<!\[CDATA\[(.{0,2000}?)\]\]>|([^<>]+))(?=<\/)/gs;
/** The word after `password`, `secret` or `token`, as in a .netrc or on a command line. */
const WORD_AFTER_KEY = /\b(pass(?:word|wd)?|secret|token)[ \t]+(\S+)/gi;
const URL_PASSWORD = /:\/\/[^\s:/@]*:(\S{1,500})@/g;
/** `user:password@host` or `user/password@host` without a scheme, as in a Go or an Oracle connection string. */
const LOGIN = /(?<!\S)[\w.-]{1,100}[:/](?!\/)(\S{1,500})@/g;
/** The rest of a word after `=`, after the last `:` of a .pgpass line, or after the `>` of a Redis ACL. */
const REST_OF_WORD = /(?<!\S)(?:([\w.-]{1,100})=|(?:[^\s:]{1,200}:){4}|>)(\S{1,500})/g;
/** These words usually label a password and rarely are one. Redacting them would garble many messages. */
const KEY_WORD = /^(password|secret|token)$/i;
const XML_ENTITIES: Readonly<Record<string, string>> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

type Part = readonly [key: string, value: string];

/** Returns the passwords, tokens and other settings that a Secret's value may contain. */
export function partsOf(text: string, nesting = 0): string[] {
  const leaves = leavesOfDocument(text);
  const found = [...leaves, ...partsOfLines(text), ...partsByPattern(text)]
    .map(([key, value]): Part => [key, value.trim()])
    .filter(([key, value]) => (value.length >= SHORTEST_PART || SENSITIVE_KEY.test(key)) && !KEY_WORD.test(value));
  const decoded = found.flatMap(([, value]) => fromBase64(value) ?? []);
  const inner = nesting < MAX_NESTING ? [...new Set([...leaves.map(([, value]) => value), ...decoded])] : [];
  return [
    ...found.flatMap(([, value]) => [
      value,
      unescape(value),
      withoutXmlEntities(value),
      value.replaceAll(/\\(\W)/g, '$1'),
    ]),
    ...decoded,
    ...inner.filter((value) => value !== text && /[\s=:,]/.test(value)).flatMap((value) => partsOf(value, nesting + 1)),
  ];
}

/** Returns the scalars of a JSON or YAML text, with their escapes resolved. */
function leavesOfDocument(text: string): Part[] {
  if (!/^\s*[{[]|: |:\n|^- /m.test(text)) return [];
  const leaves: Part[] = [];
  // An alias can make one node appear any number of times.
  const seen = new Set<unknown>();
  const visit = (value: unknown, key: string): void => {
    if (typeof value === 'string' || typeof value === 'number') {
      leaves.push([key, String(value)]);
      return;
    }
    if (seen.has(value)) return;
    seen.add(value);
    if (Array.isArray(value)) for (const item of value) visit(item, key);
    else if (isFields(value)) for (const [name, child] of Object.entries(value)) visit(child, name);
  };
  try {
    visit(loadAll(text, null, { schema: FAILSAFE_SCHEMA, json: true }), '');
  } catch {
    // The text is not valid JSON or YAML. The other ways of parsing it still apply.
  }
  return leaves;
}

function partsOfLines(text: string): Part[] {
  const isOnlyWords = /^[\w\s]+$/.test(text);
  return text.split(/[\r\n]+/).flatMap((untrimmed): Part[] => {
    const line = untrimmed.trim();
    const settings = [...new Set([line, line.split(/\s#/, 1)[0] ?? '', ...line.split(';')])].flatMap((item): Part[] => {
      const [, key = '', value] = SETTING.exec(item.trim()) ?? [];
      return value === undefined ? [] : [[key, value]];
    });
    // List items have no key. Ordinary words are skipped, or a script stored in a Secret would garble every log.
    const items = [
      line.split(/[\s,;|]+/),
      line.split(/[\s,;|:=@&"'<>()[\]{}]+/),
      line.includes('://') ? line.split(/[\s/?#]+/).filter((word) => word.length >= SHORTEST_TOKEN) : [],
    ]
      .flat()
      .filter((word) => isOnlyWords || looksRandom(word));
    const isPlainList = !/[\s=:]/.test(line.replaceAll(/[,;|] /g, ','));
    const all = [line, ...items, ...(isPlainList ? line.split(/[,;|]/) : [])];
    return [...settings, ...all.map((value): Part => ['', value])];
  });
}

function looksRandom(word: string): boolean {
  return /\d/.test(word) || /[a-z][A-Z].*[a-z][A-Z]/.test(word.slice(0, 100)) || /^[^_.-]{20}/.test(word);
}

function partsByPattern(text: string): Part[] {
  const all = (pattern: RegExp): RegExpExecArray[] => [...text.matchAll(pattern)];
  return [
    ...[...all(ASSIGNED_WORD), ...all(REST_OF_WORD), ...all(WORD_AFTER_KEY)].map(([, key = '', value = '']): Part => [
      key,
      value,
    ]),
    ...all(QUOTED).flatMap(([, key = '', double, single = '', colon]): Part[] =>
      colon ? [] : [[key, double ?? single]],
    ),
    ...all(XML_TEXT).map(([, tag = '', data, plain = '']): Part => [tag, data ?? plain]),
    ...[...all(URL_PASSWORD), ...all(LOGIN)].map(([, password = '']): Part => ['password', password]),
  ];
}

/** Decodes a value that is printable text in base64, such as the `user:password` of a registry login. */
function fromBase64(value: string): string | undefined {
  if (value.length % 4 !== 0 || !/^[A-Za-z\d+/]{8,}={0,2}$/.test(value)) return undefined;
  const decoded = Buffer.from(value, 'base64').toString('latin1');
  return /^[\t\r\n -~]+$/.test(decoded) ? decoded : undefined;
}

function withoutXmlEntities(value: string): string {
  return value
    .replaceAll(/&#(\d{1,4}|x[\da-f]{1,4});/gi, (_entity, code: string) => String.fromCodePoint(Number(`0${code}`)))
    .replaceAll(/&(\w{2,4});/g, (entity, name: string) => XML_ENTITIES[name] ?? entity);
}
