import type { LogLine } from './log-line.ts';

/**
 * Tracks how far a log has been read. The API can resume a log only from a whole second, so this class counts the lines
 * of the newest second, and skips that many when they are sent again.
 */
export class LogPosition {
  /** How many lines have been read. */
  lines = 0;
  last: LogLine | undefined;
  /** Whether the last two lines have the same text. */
  isRepeating = false;
  #newestTime = 0;
  #linesInSecond = 0;
  #toSkip = 0;

  /** False while the current response is still repeating lines that were already read. */
  get hasCaughtUp(): boolean {
    return this.#toSkip === 0;
  }

  /** Prepares for a new request, and returns its `sinceTime`. */
  rewind(): string | undefined {
    this.#toSkip = this.#linesInSecond;
    if (this.#newestTime === 0) return undefined;
    return new Date(startOfSecond(this.#newestTime)).toISOString().replace('.000Z', 'Z');
  }

  /**
   * Records the next line. `after-gap` means that it is new, but the lines before it have been rotated out of the log.
   */
  advance(line: LogLine): 'seen' | 'new' | 'after-gap' {
    const { text, time = this.#newestTime } = line;
    const second = startOfSecond(this.#newestTime);
    if (this.#toSkip > 0 && time <= this.#newestTime) {
      if (time >= second) this.#toSkip--;
      return 'seen';
    }
    const isAfterGap = this.#toSkip > 0;
    this.#linesInSecond -= this.#toSkip;
    this.#toSkip = 0;
    if (startOfSecond(time) > second) this.#linesInSecond = 0;
    // Lines of stdout and stderr can be slightly out of order.
    if (time >= second) this.#linesInSecond++;
    this.#newestTime = Math.max(this.#newestTime, time);
    this.isRepeating = text === this.last?.text;
    this.last = line;
    this.lines++;
    return isAfterGap ? 'after-gap' : 'new';
  }
}

function startOfSecond(time: number): number {
  return time - (time % 1000);
}
