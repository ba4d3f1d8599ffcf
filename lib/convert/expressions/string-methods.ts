import { isCharacterClass } from '../../input/handlebars/helpers/text.ts';
import { helper, type Method, type Methods } from './methods.ts';
import { asCall, asString, at, call, literal, not, type Value } from './values.ts';

/** Marks a regular expression among a method's arguments. No such helper exists. */
export const REGEXP = 'regexp';

const URL_PARTS = ['scheme', 'user', 'password', 'host', 'port', 'path', 'query', 'fragment'];
const trim = helper('trim', 'text');
const lower = helper('lower', 'text');

/** The methods of strings, and of what `URI.parse` returns. */
export const STRING_METHODS: Methods = {
  downcase: lower,
  upcase: helper('upper', 'text'),
  capitalize: (text, args) => helper('capitalize', 'text')(call('lower', [text]), args),
  strip: (text, args) => (isBase64(text) ? text : trim(text, args)),
  chomp: (text, [end = literal('\n')]) =>
    isBase64(text) && asString(end) === '\n' ? text : helper('trimSuffix', 'text', 1)(text, [end]),
  delete_prefix: helper('trimPrefix', 'text', 1),
  delete_suffix: helper('trimSuffix', 'text', 1),
  'start_with?': helper('startsWith', 'boolean', 1),
  'end_with?': helper('endsWith', 'boolean', 1),
  dump: (text) => call('quote', [text], 'text'),
  indent: helper('indent', 'text', 1),
  dasherize: (text) => replace(text, literal('_'), literal('-')),
  gsub: (text, [old, replacement]) =>
    old && replacement && isPlainReplacement(replacement) ? replace(text, old, replacement) : undefined,
  sub: removeEnd,
  'match?': matches,
  '=~': matches,
  '!~'(text, args) {
    const match = matches(text, args);
    return match && not(match);
  },
  tr: translate,
  delete: (text, [characters, more]) =>
    asString(characters)?.length === 1 && characters && !more ? replace(text, characters, literal('')) : undefined,
  split,
  ...Object.fromEntries(URL_PARTS.map((part) => [part, urlPart(part)])),
  hostname: urlPart('host'),
};

/** Ruby's `encode64` adds line breaks, which templates then remove. davit's `base64` adds none. */
function isBase64(text: Value): boolean {
  return asCall(text, 'base64') !== undefined;
}

/** In a replacement, Ruby reads `\1` as a group of the match. */
function isPlainReplacement(replacement: Value): boolean {
  return replacement.kind !== 'map' && !asString(replacement)?.includes('\\');
}

/** Returns the text that a regular expression matches, if it has no special characters. */
function plainTextOf(pattern: string): string | undefined {
  if (!/^([^\\^$.|?*+()[\]{}]|\\[^\w]|\\n)+$/.test(pattern)) return undefined;
  return pattern.replaceAll(/\\(.)/g, (_, character: string) => (character === 'n' ? '\n' : character));
}

function patternOf(value: Value | undefined): string | undefined {
  return asString(asCall(value, REGEXP)?.args[0]);
}

function replace(text: Value, old: Value, replacement: Value): Value | undefined {
  const pattern = patternOf(old);
  if (pattern === undefined) {
    if (isBase64(text) && asString(old) === '\n' && asString(replacement) === '') return text;
    return helper('replace', 'text', 2)(text, [old, replacement]);
  }
  const plain = plainTextOf(pattern);
  if (plain !== undefined) return replace(text, literal(plain), replacement);
  // Ruby has classes that JavaScript would misread, such as [[:alpha:]], [a-z&&[^x]] and [\h].
  if (!isCharacterClass(pattern) || /.\[|&&|\\(?![sSdDwWnt])[a-zA-Z]/.test(pattern)) return undefined;
  return helper('replaceCharacters', 'text', 2)(text, [literal(pattern), replacement]);
}

/** Splits a regular expression into plain text and the anchors around it. `plain` is undefined if there is more to it. */
function anchoredTextOf(regexp: Value | undefined): { plain?: string; isAtStart: boolean; isAtEnd: boolean } {
  const [, start, pattern = '', end] = /^(\^|\\A)?(.*?)((?<!\\)\$|\\z)?$/.exec(patternOf(regexp) ?? '') ?? [];
  return { plain: plainTextOf(pattern), isAtStart: start !== undefined, isAtEnd: end !== undefined };
}

function matches(text: Value, [regexp]: readonly Value[]): Value | undefined {
  const { plain, isAtStart, isAtEnd } = anchoredTextOf(regexp);
  if (plain === undefined) return undefined;
  if (isAtStart) return call(isAtEnd ? 'eq' : 'startsWith', [text, literal(plain)], 'boolean');
  return call(isAtEnd ? 'endsWith' : 'contains', [text, literal(plain)], 'boolean');
}

/** Converts a `sub` that removes a prefix or a suffix. */
function removeEnd(text: Value, [old, replacement]: readonly Value[]): Value | undefined {
  const { plain, isAtStart, isAtEnd } = anchoredTextOf(old);
  if (plain === undefined || asString(replacement) !== '' || isAtStart === isAtEnd) return undefined;
  return helper(isAtStart ? 'trimPrefix' : 'trimSuffix', 'text', 1)(text, [literal(plain)]);
}

/** Converts a `tr` that turns each of some characters into one character, or removes it. */
function translate(text: Value, [from, to]: readonly Value[]): Value | undefined {
  const characters = asString(from) ?? '';
  if (!from || !to || (asString(to)?.length ?? 2) > 1) return undefined;
  if (characters.length === 1) return replace(text, from, to);
  return /^[^[\]\\]+$/.test(characters) ? replace(text, call(REGEXP, [literal(`[${characters}]`)]), to) : undefined;
}

function split(text: Value, [separator = literal(' '), limit]: readonly Value[]): Value | undefined {
  if (limit || patternOf(separator) !== undefined) return undefined;
  // For Ruby, a space stands for any run of white space.
  const isBySpace = asString(separator) === ' ';
  const source = isBySpace ? call('replaceCharacters', [call('trim', [text]), literal('\\s+'), separator]) : text;
  // Ruby drops the empty part after a final separator.
  const parts = call('split', [isBySpace ? source : call('trimSuffix', [source, separator]), separator], 'list');
  return { ...parts, isYamlText: true };
}

function urlPart(part: string): Method {
  // An empty path is null to YAML.
  const traits = part === 'port' ? ({ kind: 'integer' } as const) : { isYamlText: part === 'path' };
  return (url, args) => (args.length === 0 ? { ...at(url, literal(part)), ...traits } : undefined);
}
