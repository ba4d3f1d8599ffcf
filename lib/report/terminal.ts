import { once } from 'node:events';
import { styleText } from 'node:util';
import winston from 'winston';
import type { Emit } from '../events.ts';
import { inert } from './inert.ts';
import { describerIn, lineFor, type Line } from './lines.ts';
import { summaryOf } from './summary.ts';

export interface Terminal {
  readonly onEvent: Emit;
  readonly error: (message: string) => void;
  /** Resolves once all is written. winston loses what it still holds if the process exits before. */
  readonly close: () => Promise<void>;
}

const COLOURS = { error: 'red', warn: 'yellow', heading: 'bold', good: 'green', faint: 'dim' } as const;

/** Prints events as timestamped lines. `DEBUG` in the environment adds those about every object's progress. */
export function openTerminal(stream: NodeJS.WriteStream): Terminal {
  const hasColours = stream.isTTY && stream.hasColors();
  const output = new winston.transports.Stream({ stream, eol: '\n' });
  const logger = winston.createLogger({
    level: process.env.DEBUG === undefined ? 'info' : 'debug',
    format: winston.format.printf((entry) => format(entry as unknown as Line, hasColours)),
    transports: [output],
  });
  const print = (line: Line): void => {
    if (!logger.isLevelEnabled(line.level)) return;
    for (const text of line.text.split(/\r\n?|\n/)) logger.log({ ...line, text, message: text });
  };
  let describe = describerIn('');
  return {
    onEvent(event) {
      if (event.type === 'connected') describe = describerIn(event.namespace);
      if (event.type === 'finished') summaryOf(event.outcome, event.seconds, describe).forEach(print);
      else print(lineFor(event, describe));
    },
    error: (text) => print({ level: 'error', text }),
    async close() {
      const finished = once(output, 'finish');
      logger.end();
      await finished;
    },
  };
}

function format({ level, text, tone }: Line, hasColours: boolean): string {
  const colour = level === 'error' || level === 'warn' ? COLOURS[level] : tone && COLOURS[tone];
  const body = hasColours && colour ? styleText(colour, inert(text), { validateStream: false }) : inert(text);
  return `[${level.toUpperCase()}][${new Date().toISOString().slice(0, 19)}Z]\t${body}`;
}
