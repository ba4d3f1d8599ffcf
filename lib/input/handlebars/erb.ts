import { inputErrorAt } from '../../errors.ts';
import { countOf } from '../text.ts';
import type { Template } from './ast.ts';
import type { Passage } from './source-map.ts';

/** The start of an ERB tag. One word with no spaces, such as rsyslog's `<%PRI%>`, is not taken for Ruby. */
const TAG_START = /<%(?!(?!end%|else%)\w[\w:-]*%?>)/;
const COMMENT_START = /^([^"']|"[^"]*"|'[^']*')*?(^|\s)#/;
const BLOCK_SCALAR_HEADER = /(^|\s)[|>][-+\d]*\s*(#.*)?$/;

/** Refuses an ERB tag in a template's text. It would be deployed as text, and a condition would guard nothing. */
export function refuseErbTags({ text, path, firstLine }: Passage, template: Template): void {
  if (!text.includes('<%')) return;
  const lines = template.lines();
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

/** Whether the line's tags only print into a YAML comment. ERB runs `# <% if x %>` too, so that one is not harmless. */
function isHarmlessComment(lines: readonly string[], index: number): boolean {
  const line = lines[index] ?? '';
  const isInComment = COMMENT_START.test(line.slice(0, line.indexOf('<%')));
  const onlyPrints = countOf('<%', line) === countOf('<%=', line) + countOf('<%#', line);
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
