import { formatJson, type ResultDocument } from './document.ts';
import { formatRows, type Row } from './terminal/colors.ts';

export type OutputFormat = 'json' | 'markdown';

/** Prints a command's result to stdout. Without `--output`, a command that writes prints nothing there. */
export async function printOutput(
  document: ResultDocument,
  format: OutputFormat | undefined,
  stream: NodeJS.WriteStream,
): Promise<void> {
  if (format === 'json') stream.write(formatJson(document));
  else if (format === 'markdown') stream.write((await import('./ci/markdown.ts')).formatMarkdown(document));
  else stream.write(formatRows(await textRowsOf(document), stream));
}

async function textRowsOf({ command, environment, plan, release, history, releases }: ResultDocument): Promise<Row[]> {
  if (environment)
    return command === 'render' ? [] : (await import('./environment/text.ts')).environmentRows(command, environment);
  if (plan) return (await import('./preview.ts')).previewRows(plan);
  if (release) return (await import('./status.ts')).statusRows(release);
  if (history) return (await import('./history.ts')).historyRows(history);
  return releases ? (await import('./history.ts')).releaseRows(releases) : [];
}
