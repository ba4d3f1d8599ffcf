import type { YAMLException } from 'js-yaml';
import type { ParserState } from './parser-checks.ts';

const MAP_AS_KEY = 'a map is used as a key. If that is an unquoted {{ }} in a plain file, name it .yaml.hbs';
const NO_BREAK_SPACE = 'a no-break space (U+00A0) is not white space in YAML. Replace it with a plain space';

/** Common mistakes for which the parser's own message is unhelpful, each with the pattern of the offending line. */
const CAUSES: readonly (readonly [RegExp, string])[] = [
  [/^ *```/, 'the file contains a Markdown fence. Remove it'],
  [/^(<{7}|={7}|>{7})( |$)/, 'the file contains a merge conflict. Resolve it'],
  [/^\s*\/[/*]/, 'comments start with #, in JSON files too'],
  [/(^ *|[:-])\u00A0/, NO_BREAK_SPACE],
  [/(^|[:-] ) *\{\{/, 'a {{ }} is not quoted. If this is a Handlebars template, name it .yaml.hbs'],
];

/** Describes the mistake in the node just parsed, if it is valid YAML but can't be what the author meant. */
export function mistakeIn({ kind, tag, result }: ParserState): string | undefined {
  // `{{ name }}` is a map whose key is a map.
  if (kind === 'mapping') return '[object Object]' in (result as object) ? MAP_AS_KEY : undefined;
  // Text pasted from a web page may be indented with no-break spaces, which would put a key in the wrong map. The tag
  // `?` marks an unquoted string.
  return tag === '?' && (result as string).startsWith('\u00A0') ? NO_BREAK_SPACE : undefined;
}

function causeOf(line = ''): string | undefined {
  return CAUSES.find(([pattern]) => pattern.test(line))?.[1];
}

/** Explains a YAML syntax error. It never quotes the text, since any line may belong to a Secret. */
export function explainSyntaxError({ reason, mark }: YAMLException, text: string): string {
  // An unquoted password that starts with * or ! reads as an alias or a tag, which the reason would quote.
  if (/alias|tag\b/.test(reason)) return 'an unknown alias or tag. Quote a value that starts with * or !';
  const lines = text.split(/\r\n?|\n/, mark.line + 1);
  const here = causeOf(lines[mark.line]);
  if (here) return here;
  // A stray line often parses as the start of a string, and the parser fails only at the next key. The line could also
  // be a harmless part of a block scalar, so offer it only as a hint.
  const above = causeOf(lines[mark.line - 1]) ?? causeOf(lines[mark.line - 2]);
  return above ? `${reason}. The cause may be just above: ${above}` : reason;
}
