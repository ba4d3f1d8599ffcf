export interface Line {
  readonly text: string;
  /** How many characters were dropped from the end of a line that was too long to keep. */
  readonly omitted: number;
}

/** How much of one log line is kept in memory. It exceeds a Secret's largest value, even percent-encoded. */
export const MAX_LOG_LINE_LENGTH = 4 * 2 ** 20;

/** Splits a stream of text into lines, in bounded memory. Node's readline has no limit on a line's length. */
export class LineSplitter {
  readonly #maxLength: number;
  #text = '';
  #omitted = 0;

  constructor(maxLength: number) {
    this.#maxLength = maxLength;
  }

  /** The text since the last newline, or undefined if there is none. */
  get rest(): Line | undefined {
    return this.#text === '' ? undefined : { text: this.#text, omitted: this.#omitted };
  }

  /** Yields the lines that this chunk completes. */
  *split(chunk: string): Generator<Line> {
    let start = 0;
    for (let end; (end = chunk.indexOf('\n', start)) !== -1; start = end + 1) {
      this.#append(chunk.slice(start, end));
      const line = { text: this.#text, omitted: this.#omitted };
      this.#text = '';
      this.#omitted = 0;
      yield line;
    }
    this.#append(chunk.slice(start));
  }

  #append(text: string): void {
    const kept = text.slice(0, this.#maxLength - this.#text.length);
    this.#text += kept;
    this.#omitted += text.length - kept.length;
  }
}

/** Yields each line of the chunks, truncated to `maxLength`. */
export async function* linesOf(chunks: AsyncIterable<string>, maxLength: number): AsyncGenerator<string> {
  const splitter = new LineSplitter(maxLength);
  for await (const chunk of chunks) {
    for (const { text } of splitter.split(chunk)) yield* splitAtReturns(text);
  }
  if (splitter.rest) yield* splitAtReturns(splitter.rest.text);
}

/** Splits a line at carriage returns, which progress bars use to redraw themselves. */
export function splitAtReturns(line: string): string[] {
  return line.replace(/\r$/, '').split('\r');
}
