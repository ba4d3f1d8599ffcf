import type { YAMLException } from 'js-yaml';
import type { ParserState } from './parser-checks.ts';

const MAP_AS_KEY = 'it has a map for a key. If that is an unquoted {{ }} in a plain file, name it .yaml.hbs';
const NO_BREAK_SPACE = 'a no-break space (U+00A0) is a letter to YAML. Type a plain space';

/** What people leave in a file, for which the parser's own reason would be no help. */
const CAUSES: readonly (readonly [RegExp, string])[] = [
  [/^ *```/, 'a Markdown fence is left in. Remove it'],
  [/^(<{7}|={7}|>{7})( |$)/, 'a merge conflict is left in. Resolve it'],
  [/^\s*\/[/*]/, 'comments start with #, in JSON files too'],
  [/(^ *|[:-])\u00A0/, NO_BREAK_SPACE],
  [/(^|[:-] ) *\{\{/, 'a {{ }} is not quoted. If this is a Handlebars template, name it .yaml.hbs'],
];

/** What is wrong with the node just read, though it is valid YAML. */
export function mistakeIn({ kind, tag, result }: ParserState): string | undefined {
  // `{{ name }}` is a map whose key is a map.
  if (kind === 'mapping') return '[object Object]' in (result as object) ? MAP_AS_KEY : undefined;
  // Indented so, as text pasted from a web page may be, a key would land in the wrong map. `?` is an unquoted string.
  return tag === '?' && (result as string).startsWith('\u00A0') ? NO_BREAK_SPACE : undefined;
}

function causeOf(line = ''): string | undefined {
  return CAUSES.find(([pattern]) => pattern.test(line))?.[1];
}

/** Why the text is no YAML. It quotes nothing, since any line may be a Secret's. */
export function explain({ reason, mark }: YAMLException, text: string): string {
  // An unquoted password that starts with * or ! reads as an alias or a tag, which the reason would quote.
  if (/alias|tag\b/.test(reason)) return 'an unknown alias or tag. Quote a value that starts with * or !';
  const lines = text.split(/\r\n?|\n/, mark.line + 1);
  const here = causeOf(lines[mark.line]);
  if (here) return here;
  // A stray line often passes for the start of a string, and the parser stumbles only on the next key. As the line
  // may also be a harmless part of a block of text, this is no more than a hint.
  const above = causeOf(lines[mark.line - 1]) ?? causeOf(lines[mark.line - 2]);
  return above ? `${reason}. The cause may be just above: ${above}` : reason;
}
