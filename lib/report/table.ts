import { sanitize } from './sanitize.ts';
import type { Row, Style } from './terminal/colors.ts';

/** A table's header, and its rows with the style of each. */
export interface Table {
  readonly header: readonly string[];
  readonly rows: readonly { readonly cells: readonly string[]; readonly style?: Style }[];
}

/** Lays a table out in columns. An empty cell is shown as `-`, so that the columns can be split at white space. */
export function tableRows({ header, rows }: Table, ifEmpty: string): Row[] {
  if (rows.length === 0) return [[ifEmpty, undefined]];
  const lines = [header, ...rows.map(({ cells }) => cells)].map((cells) => cells.map((cell) => sanitize(cell) || '-'));
  const widths = header.map((_, column) =>
    lines.reduce((width, cells) => Math.max(width, cells[column]?.length ?? 0), 0),
  );
  return lines.map((cells, index) => [
    cells
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
    index === 0 ? 'bold' : rows[index - 1]?.style,
  ]);
}
