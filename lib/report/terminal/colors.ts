import { styleText } from 'node:util';
import { sanitize } from '../sanitize.ts';

export type Style = 'bold' | 'dim' | 'green' | 'red' | 'yellow' | 'cyan';
export type Row = readonly [text: string, style: Style | undefined];

/** Returns a function that sanitizes a row, and colours it if the stream has colours and `NO_COLOR` is not set. */
export function painter(stream: NodeJS.WriteStream): (row: Row) => string {
  const hasColours = stream.isTTY && stream.hasColors();
  return ([text, style]) =>
    hasColours && style ? styleText(style, sanitize(text), { validateStream: false }) : sanitize(text);
}

export function formatRows(rows: readonly Row[], stream: NodeJS.WriteStream): string {
  const paint = painter(stream);
  return rows.map((row) => `${paint(row)}\n`).join('');
}
