import { once } from 'node:events';
import { Writable } from 'node:stream';
import winston from 'winston';
import { sanitize } from '../sanitize.ts';
import type { Line } from '../lines.ts';
import type { LiveView } from './live-view.ts';
import { painter, type Style } from './colors.ts';

interface LogOptions {
  readonly level: Line['level'];
  /** If there is a live view, lines have no prefix, and are written above the view. */
  readonly view: LiveView | undefined;
  /** Names to put in every prefix. */
  readonly place: readonly string[];
}

const STYLES: Readonly<Record<string, Style>> = {
  error: 'red',
  warn: 'yellow',
  heading: 'bold',
  good: 'green',
  faint: 'dim',
};
const LEVELS: Readonly<Record<string, Line['level']>> = {
  debug: 'debug',
  warn: 'warn',
  error: 'error',
  fatal: 'error',
};

export function levelFrom({ DEBUG, LEVEL = '' }: NodeJS.ProcessEnv): Line['level'] {
  return DEBUG === undefined ? (LEVELS[LEVEL.toLowerCase()] ?? 'info') : 'debug';
}

export function openLog(
  stream: NodeJS.WriteStream,
  { level, view, place }: LogOptions,
): { print: (line: Line) => void; end: () => Promise<void> } {
  const names = sanitize(place.map((name) => name && `[${name}]`).join(''));
  const prefix = (line: Line): string =>
    view ? '' : `[${line.level.toUpperCase()}][${new Date().toISOString().slice(0, 19)}Z]${names}\t`;
  const paint = painter(stream);
  const format = (line: Line): string =>
    line.isCommand
      ? line.text
      : prefix(line) +
        paint([line.label ? `[${line.label}] ${line.text}` : line.text, STYLES[line.tone ?? line.level]]);
  const aboveView = new Writable({
    decodeStrings: false,
    write(line: string, _encoding, done) {
      view?.writeAbove(line.trimEnd());
      done();
    },
  });
  const output = new winston.transports.Stream({ stream: view ? aboveView : stream, eol: '\n' });
  const printf = winston.format.printf((entry) => format(entry as unknown as Line));
  const logger = winston.createLogger({ level, format: printf, transports: [output] });
  return {
    print(line) {
      if (!logger.isLevelEnabled(line.level)) return;
      setBlocking(stream, false);
      for (const text of line.text.split(/\r\n?|\n/)) logger.log({ ...line, text, message: text });
    },
    async end() {
      // winston loses what it still holds if the process exits first.
      const finished = once(output, 'finish');
      logger.end();
      await finished;
      if (!stream.isTTY) return;
      // What follows on stdout goes to the same screen, and must not overtake these lines.
      await new Promise((resolve) => stream.write('', resolve));
      setBlocking(stream, true);
    },
  };
}

/**
 * A blocking write to a reader that has stalled would stop the whole process, and with it the lock's renewals. Node
 * blocks on a terminal, and on a pipe once a child, such as a login plugin, has inherited it. It has no public switch.
 */
function setBlocking(stream: NodeJS.WriteStream, isBlocking: boolean): void {
  if (process.platform === 'win32') return;
  const { _handle: handle } = stream as { _handle?: { setBlocking?: (isBlocking: boolean) => void } };
  handle?.setBlocking?.(isBlocking);
}
