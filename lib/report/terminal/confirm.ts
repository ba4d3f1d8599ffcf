import { once } from 'node:events';
import { openSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { ReadStream } from 'node:tty';
import type { Invocation } from '../document.ts';
import { formatRows, type Row } from './colors.ts';

const TYPE_AHEAD_MS = 50;

/** Lists all the deletions and asks for confirmation at the terminal. Any answer but yes counts as no. */
export async function askToDelete(deletions: readonly string[], invocation: Invocation): Promise<boolean> {
  // With `-f -`, stdin is the pipe that the manifests came through.
  const input = process.stdin.isTTY ? process.stdin : new ReadStream(openTerminalInput());
  await dropTypeAhead(input);
  const lines = createInterface({ input, terminal: false });
  const closed = once(lines, 'close').then(() => undefined);
  const endLine = (): boolean => process.stderr.write('\n');
  process.once('SIGINT', endLine).once('SIGTERM', endLine);
  try {
    process.stderr.write(questionAbout(deletions, invocation));
    const answer = await Promise.race([once(lines, 'line'), closed]);
    if (answer === undefined) endLine();
    return /^y(es)?$/i.test(String(answer).trim());
  } finally {
    process.off('SIGINT', endLine).off('SIGTERM', endLine);
    lines.close();
    if (input !== process.stdin) input.destroy();
  }
}

function openTerminalInput(): number {
  // Windows lets a console's mode be changed only through a handle that may write.
  return process.platform === 'win32' ? openSync('\\\\.\\CONIN$', 'r+') : openSync('/dev/tty', 'r');
}

/** Discards what was typed before the question. A terminal hands over an unfinished line only in raw mode. */
async function dropTypeAhead(input: ReadStream): Promise<void> {
  input.setRawMode(true).resume();
  await sleep(TYPE_AHEAD_MS);
  // On a busy machine, the timer can be due before the terminal has been read at all.
  await setImmediate();
  input.setRawMode(false);
}

function questionAbout(deletions: readonly string[], { namespace, context }: Invocation): string {
  const where = [namespace, context].filter(Boolean).join(' on ') || 'the environment';
  const count = deletions.length === 1 ? 'this deletion' : `these ${deletions.length} deletions`;
  const rows: Row[] = [
    ['This will:', 'bold'],
    ...deletions.map((deletion): Row => [`  ${deletion}`, 'red']),
    [`Go on with ${count} in ${where}? [y/N]`, 'bold'],
  ];
  return `${formatRows(rows, process.stderr).trimEnd()} `;
}
