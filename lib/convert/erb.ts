import { countOccurrences } from '../input/text.ts';
import { TRIMMED_BREAK, TRIMMED_INDENT } from './layout.ts';
import { type Position, positionsIn, SILENT_TAG, VALUE_TAG } from './yaml-position.ts';

/** The functions that stand for the parts of the template in the Ruby program. Each takes an index first. */
export const [TEXT, PRINT, COMMENT] = ['__text', '__print', '__comment'];

/** A template as one Ruby program, in which all code is on the same line as in the template. */
export interface ErbProgram {
  readonly ruby: string;
  /** The text between tags, and that of `<%# %>` comments. It marks the white space that `<%-` and `-%>` trim. */
  readonly texts: readonly string[];
  /** Where each `<%= %>` stands in the YAML. */
  readonly positions: readonly Position[];
  /** The line of a `<%` that is never closed. */
  readonly unclosedLine?: number;
}

const TAG = /<%%|<%([=#-]?)((?:%%>|[^])*?)(-%>\n|-?%>|$(?![^]))/g;

/** Splits a template as ERB does with the trim mode "-", which krane uses. */
export function readErb(source: string): ErbProgram {
  const texts: string[] = [];
  let [ruby, masked, text, end, prints] = ['', '', '', 0, 0];
  let isAfterCase = false;
  const addText = (): void => {
    if (text !== '') ruby += `; ${TEXT}(${texts.push(text) - 1})${'\n'.repeat(countOccurrences('\n', text))}`;
  };
  for (const { 0: tag, 1: sign, 2: written = '', 3: close, index } of source.matchAll(TAG)) {
    const before = source.slice(end, index) + (tag === '<%%' ? '<%' : '');
    [text, masked, end] = [text + before, masked + before, index + tag.length];
    if (tag === '<%%') continue;
    if (!close) return { ruby, texts, positions: [], unclosedLine: countOccurrences('\n', source.slice(0, index)) + 1 };
    const code = written.replaceAll('%%>', '%>');
    if (sign === '-' && /(^|\n)[ \t]*$/.test(before)) text += TRIMMED_INDENT;
    // Ruby allows no statement between `case` and its first `when`.
    if (!isAfterCase || !isBlank(text)) addText();
    else ruby += '\n'.repeat(countOccurrences('\n', text));
    isAfterCase = sign !== '=' && sign !== '#' && /(^|[;\n])\s*case\b(?![^]*\bwhen\b)/.test(code);
    if (sign === '=') ruby += `; ${PRINT}(${prints++}, (${code}))`;
    else if (sign === '#') ruby += `; ${COMMENT}(${texts.push(code) - 1})${'\n'.repeat(countOccurrences('\n', code))}`;
    else ruby += `; ${code}`;
    const lineBreak = close.endsWith('\n') ? '\n' : '';
    ruby += lineBreak;
    masked += (sign === '=' ? VALUE_TAG : SILENT_TAG) + lineBreak;
    text = lineBreak && TRIMMED_BREAK;
  }
  text += source.slice(end);
  addText();
  return { ruby, texts, positions: positionsIn(masked + source.slice(end)) };
}

/** Turns a piece of the Ruby program back into ERB, for a person to read. */
export function restoreErb(code: string, texts: readonly string[]): string {
  return code
    .replaceAll(new RegExp(`; ${PRINT}\\(\\d+, \\((.*?)\\)\\)(?=;|\n|$)`, 'gs'), '%><%=$1%><%')
    .replaceAll(new RegExp(`; (${TEXT}|${COMMENT})\\((\\d+)\\)\n*`, 'g'), (_, name: string, index: string) => {
      const text = texts[Number(index)] ?? '';
      return name === TEXT ? `%>${text}<%` : `%><%#${text}%><%`;
    })
    .replaceAll(/<%%>|(?<=<%); /g, '')
    .replaceAll(TRIMMED_BREAK, '')
    .replaceAll(TRIMMED_INDENT, '');
}

/** Checks whether a text between tags renders only white space. */
export function isBlank(text: string): boolean {
  return text.replaceAll(TRIMMED_BREAK, '').replaceAll(TRIMMED_INDENT, '').trim() === '';
}
