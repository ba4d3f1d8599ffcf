import { inputErrorAt } from '../../errors.ts';
import { countOccurrences } from '../text.ts';
import type { TextSegment } from './source-map.ts';

/** Matches the start of an ERB tag, but not a single word such as rsyslog's `<%PRI%>`. */
const TAG_START = /<%(?!(?!end%|else%)\w[\w:-]*%?>)/;
const COMMENT_START = /^([^"']|"[^"]*"|'[^']*')*?(^|\s)#/;
const BLOCK_SCALAR_HEADER = /(^|\s)[|>][-+\d]*\s*(#.*)?$/;

/** Throws for an ERB tag in a template. It would be deployed as literal text, and an ERB condition would be ignored. */
export function refuseErbTags({ text, path, firstLine }: TextSegment, templateLines: () => readonly string[]): void {
  if (!text.includes('<%')) return;
  const lines = templateLines();
  const lastClosingLine = lines.findLastIndex((line) => line.includes('%>'));
  for (const [offset, part] of text.split('\n').entries()) {
    const index = firstLine - 1 + offset;
    if (index > lastClosingLine || !TAG_START.test(part) || isHarmlessComment(lines, index)) continue;
    throw inputErrorAt(
      `${path}:${index + 1}`,
      `davit doesn't render ERB tags. Rewrite it in Handlebars, or, to deploy it as text, ` +
        'put it between {{{{raw}}}} and {{{{/raw}}}}.',
    );
  }
}

/** Checks whether the line's tags only print into a YAML comment. `# <% if x %>` doesn't count, since ERB runs it. */
function isHarmlessComment(lines: readonly string[], index: number): boolean {
  const line = lines[index] ?? '';
  const isInComment = COMMENT_START.test(line.slice(0, line.indexOf('<%')));
  const onlyPrints = countOccurrences('<%', line) === countOccurrences('<%=', line) + countOccurrences('<%#', line);
  return isInComment && onlyPrints && !isInBlockScalar(lines, index);
}

function isInBlockScalar(lines: readonly string[], index: number): boolean {
  let indent = lines[index]?.search(/\S/) ?? 0;
  for (let above = index - 1; above >= 0 && indent > 0; above--) {
    const line = lines[above] ?? '';
    const start = line.search(/\S/);
    if (start < 0 || start >= indent || /^\s*\{\{.*\}\}\s*$/.test(line)) continue;
    if (BLOCK_SCALAR_HEADER.test(line)) return true;
    indent = start;
  }
  return false;
}
