import { openSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { ReadStream } from 'node:tty';
import type { Invocation } from './document.ts';
import { formatRows, type Row } from './paint.ts';

/** Lists the deletions, all of them, and asks at the terminal. Anything but a yes is a no. */
export async function askToDelete(deletions: readonly string[], { namespace, context }: Invocation): Promise<boolean> {
  const where = [namespace, context].filter(Boolean).join(' on ');
  const rows = deletions.map((deletion): Row => [`  ${deletion}`, 'red']);
  process.stderr.write(formatRows([['This will:', 'bold'], ...rows], process.stderr));
  const count = deletions.length === 1 ? 'this deletion' : `these ${deletions.length} deletions`;
  process.stderr.write(
    `${formatRows([[`Go on with ${count} in ${where}? [y/N]`, 'bold']], process.stderr).trimEnd()} `,
  );
  // With `-f -`, stdin is the pipe that the manifests came through.
  const input = process.stdin.isTTY ? process.stdin : new ReadStream(openSync('/dev/tty', 'r'));
  const lines = createInterface({ input, terminal: false });
  try {
    const answer = await lines[Symbol.asyncIterator]().next();
    return /^y(es)?$/i.test(String(answer.value).trim());
  } finally {
    lines.close();
    if (input !== process.stdin) input.destroy();
  }
}
