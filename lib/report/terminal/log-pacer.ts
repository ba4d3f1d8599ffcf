import { once } from 'node:events';
import type { Writable } from 'node:stream';
import type { Backpressure } from '../../events.ts';
import type { Line } from '../lines.ts';

/** How much output may wait for the reader before the logs are paused. */
const MAX_BACKLOG = 2 ** 20;
/** A reader that needs longer than this to catch up has stalled, and must not hold up the run. */
const STALL_MS = 10_000;
/** The last lines explain a failure, so this many are kept for a stalled reader. */
const KEPT_LINES = 100;

/**
 * Prints the logs of tasks at the pace of whoever reads the stream. A slow reader pauses them. While a reader has
 * stalled, lines are counted and dropped, except for the last few.
 */
export class LogPacer {
  readonly #stream: Writable;
  readonly #print: (line: Line) => void;
  readonly #stallMs: number;
  #catchingUp: Promise<void> | undefined;
  #isStalled = false;
  #kept: Line[] = [];
  #keptLength = 0;
  #dropped = 0;

  constructor(stream: Writable, print: (line: Line) => void, stallMs = STALL_MS) {
    this.#stream = stream;
    this.#print = print;
    this.#stallMs = stallMs;
  }

  print(line: Line): Backpressure | undefined {
    if (this.#isStalled) {
      this.#keep(line);
      return undefined;
    }
    this.#print(line);
    if (this.#stream.writableLength < MAX_BACKLOG) return undefined;
    return { resumeAfter: (this.#catchingUp ??= this.#waitForReader()) };
  }

  /** Says how many lines were dropped, and prints those that were kept. */
  flush(): void {
    if (this.#dropped > 0) {
      const count = this.#dropped === 1 ? '1 log line was' : `${this.#dropped} log lines were`;
      this.#print({ level: 'warn', text: `${count} dropped here, because davit's output was not being read.` });
    }
    for (const line of this.#kept.splice(0)) this.#print(line);
    this.#keptLength = 0;
    this.#dropped = 0;
  }

  /** Resolves when the reader has caught up, has gone, or counts as stalled. */
  #waitForReader(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        this.#isStalled = true;
        resolve();
      }, this.#stallMs).unref();
      const resume = (): void => {
        clearTimeout(timer);
        this.#isStalled = false;
        this.#catchingUp = undefined;
        this.flush();
        resolve();
      };
      once(this.#stream, 'drain').then(resume, resume);
    });
  }

  #keep(line: Line): void {
    this.#kept.push(line);
    this.#keptLength += line.text.length;
    while (this.#kept.length > KEPT_LINES || this.#keptLength > MAX_BACKLOG) {
      this.#keptLength -= this.#kept.shift()?.text.length ?? 0;
      this.#dropped++;
    }
  }
}
