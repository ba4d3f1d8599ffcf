import { formatJson, type ResultDocument } from './document.ts';
import { formatRows } from './terminal/colors.ts';

export type OutputFormat = 'json' | 'markdown';

/** Prints a command's result to stdout. Without `--output`, a command that writes prints nothing there. */
export async function printOutput(
  document: ResultDocument,
  format: OutputFormat | undefined,
  stream: NodeJS.WriteStream,
): Promise<void> {
  const { plan, release } = document;
  if (format === 'json') stream.write(formatJson(document));
  else if (format === 'markdown') stream.write((await import('./ci/markdown.ts')).formatMarkdown(document));
  else if (plan) stream.write(formatRows((await import('./preview.ts')).previewRows(plan), stream));
  else if (release) stream.write(formatRows((await import('./status.ts')).statusRows(release), stream));
}
