import { sanitize } from '../sanitize.ts';

/** A piece of a Markdown document. `full` is used in place of `brief` if there is room. */
export interface Block {
  readonly brief: string;
  readonly full?: string;
}

/** GitHub's limit for a comment is 65,536 characters, and a workflow may add a line or two of its own. */
const MAX_LENGTH = 65_000;
const MAX_SPAN_LENGTH = 1000;

function longestRun(text: string): number {
  return (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
}

/** Formats text as inline code, the one place where untrusted text can't become a link, a mention or HTML. */
export function code(text: string): string {
  const line = sanitize(text.replaceAll(/\s*\n\s*/g, ' ')).slice(0, MAX_SPAN_LENGTH);
  const ticks = '`'.repeat(longestRun(line) + 1);
  return ticks.length > 1 ? `${ticks} ${line} ${ticks}` : `\`${line}\``;
}

export function fenced(lines: readonly string[], language = 'text'): string {
  // If the document is printed to a CI log, a line that starts with `::` would be read as a command.
  const text = lines
    .flatMap((line) => line.split('\n'))
    .map((line) => sanitize(line).replace(/^(\s*):(?=:)/, '$1: '))
    .join('\n');
  const fence = '`'.repeat(Math.max(longestRun(text) + 1, 3));
  return `${fence}${language}\n${text}\n${fence}`;
}

/** Formats a list item. Its details are folded until the reader clicks them. */
export function item(text: string, details?: string): Block {
  const brief = `- ${code(text)}`;
  const folded = details && `<details><summary>details</summary>\n\n${details}\n\n</details>\n`;
  return { brief, full: folded && `${brief}\n${folded.replaceAll(/^(?=.)/gm, '  ')}` };
}

export function section(heading: string, blocks: readonly Block[]): Block[] {
  return blocks.length > 0 ? [{ brief: `\n#### ${heading}\n` }, ...blocks] : [];
}

/** Joins as many blocks as fit into one comment, in order. The room that is left goes to their details. */
export function fitToComment(blocks: readonly Block[]): string {
  let room = MAX_LENGTH - 100;
  const kept = blocks.filter(({ brief }) => (room -= brief.length + 1) >= 0);
  let cut = blocks.length - kept.length;
  const texts = kept.map(({ brief, full = brief }) => {
    const extra = full.length - brief.length;
    const fits = extra <= Math.max(room, 0);
    if (fits) room -= extra;
    else cut++;
    return fits ? full : brief;
  });
  const note = cut > 0 ? `\n_Cut to fit: ${cut} entries or details are left out._\n` : '';
  return `${texts.join('\n')}\n${note}`;
}

/** Formats a table, with a block for each row. A bar would end a cell even inside code, so it is escaped. */
export function table(header: readonly string[], rows: readonly (readonly string[])[]): Block[] {
  const line = (cells: readonly string[]): Block => ({ brief: `| ${cells.join(' | ')} |` });
  const cell = (text: string): string => (text === '' ? '' : code(text).replaceAll(/\\*\|/g, '\\|'));
  return [line(header), line(header.map(() => '---')), ...rows.map((cells) => line(cells.map(cell)))];
}
