export type Table = { title: string; header: string[]; rows: (string | number)[][] };

export function markdown({ title, header, rows }: Table): string {
  const body = rows.map((cells) => cells.map(String));
  const widths = header.map((_, column) => Math.max(3, ...[header, ...body].map((cells) => cells[column]!.length)));
  const lines = [header, widths.map((width) => '-'.repeat(width)), ...body].map(
    (cells) => `| ${cells.map((cell, column) => cell.padEnd(widths[column]!)).join(' | ')} |`,
  );
  return `### ${title}\n\n${lines.join('\n')}`;
}

export const count = (value: number) => Math.round(value).toLocaleString('en-US');
export const seconds = (value: number) => value.toFixed(2);
export const milliseconds = (inSeconds: number) => count(inSeconds * 1000);
export const megabytes = (bytes: number) => (bytes > 0 ? count(bytes / 1e6) : 'n/a');
export const ratio = (value: number, base: number) => (value / base).toFixed(1);

export function percentOver(value: number, base: number): string {
  return (value / base - 1).toLocaleString('en-US', { style: 'percent', signDisplay: 'exceptZero' });
}
