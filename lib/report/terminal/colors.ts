import { styleText } from 'node:util';
import { inert } from '../sanitize.ts';

export type Style = 'bold' | 'dim' | 'green' | 'red' | 'yellow' | 'cyan';
export type Row = readonly [text: string, style: Style | undefined];

/** Makes the function that turns a row into safe text, in colour if the stream has colours and `NO_COLOR` allows. */
export function painter(stream: NodeJS.WriteStream): (row: Row) => string {
  const hasColours = stream.isTTY && stream.hasColors();
  return ([text, style]) =>
    hasColours && style ? styleText(style, inert(text), { validateStream: false }) : inert(text);
}

export function formatRows(rows: readonly Row[], stream: NodeJS.WriteStream): string {
  const paint = painter(stream);
  return rows.map((row) => `${paint(row)}\n`).join('');
}
