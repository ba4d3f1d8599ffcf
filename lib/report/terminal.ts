import { once } from 'node:events';
import { styleText } from 'node:util';
import winston from 'winston';
import { explanationOf } from '../errors.ts';
import { inert } from './inert.ts';
import { describerIn, lineFor, type Line } from './lines.ts';
import type { Invocation, Reporter } from './reporter.ts';
import { summaryOf } from './summary.ts';

export interface Terminal extends Reporter {
  readonly print: (line: Line) => void;
}

const COLOURS = { error: 'red', warn: 'yellow', heading: 'bold', good: 'green', faint: 'dim' } as const;
const LEVELS: Readonly<Record<string, Line['level']>> = {
  debug: 'debug',
  warn: 'warn',
  error: 'error',
  fatal: 'error',
};

/** Prints events as timestamped lines. */
export function openTerminal(
  stream: NodeJS.WriteStream,
  { namespace, context }: Invocation,
  { verboseLogPrefix = false },
): Terminal {
  const hasColours = stream.isTTY && stream.hasColors();
  const place = verboseLogPrefix ? inert([context, namespace].map((name) => name && `[${name}]`).join('')) : '';
  const output = new winston.transports.Stream({ stream, eol: '\n' });
  const logger = winston.createLogger({
    level: levelFrom(process.env),
    format: winston.format.printf((entry) => format(entry as unknown as Line, place, hasColours)),
    transports: [output],
  });
  const print = (line: Line | undefined): void => {
    if (line === undefined || !logger.isLevelEnabled(line.level)) return;
    for (const text of line.text.split(/\r\n?|\n/)) logger.log({ ...line, text, message: text });
  };
  const describe = describerIn(namespace);
  return {
    print,
    onEvent(event) {
      if (event.type === 'finished') summaryOf(event.outcome, event.seconds, describe).forEach(print);
      else print(lineFor(event, describe));
    },
    onError: (error) => print({ level: 'error', text: explanationOf(error) }),
    async close() {
      // winston loses what it still holds if the process exits first.
      const finished = once(output, 'finish');
      logger.end();
      await finished;
    },
  };
}

function levelFrom({ DEBUG, LEVEL = '' }: NodeJS.ProcessEnv): Line['level'] {
  return DEBUG === undefined ? (LEVELS[LEVEL.toLowerCase()] ?? 'info') : 'debug';
}

function format({ level, text, tone }: Line, place: string, hasColours: boolean): string {
  const kind = tone ?? level;
  const colour = kind === 'plain' || kind === 'info' || kind === 'debug' ? undefined : COLOURS[kind];
  const body = hasColours && colour ? styleText(colour, inert(text), { validateStream: false }) : inert(text);
  return `[${level.toUpperCase()}][${new Date().toISOString().slice(0, 19)}Z]${place}\t${body}`;
}
