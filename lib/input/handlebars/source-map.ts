import type { Budget } from '../limits.ts';

/** A stretch of literal text in a template. */
export interface TextSegment {
  readonly text: string;
  readonly lineBreaks: number;
  readonly path: string;
  readonly firstLine: number;
}

/** Rendered text whose lines can be traced to the templates. */
export class RenderedText {
  text = '';
  #line = 0;
  readonly #segments: { readonly segment: TextSegment; readonly start: number }[] = [];
  readonly #budget: Budget;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  write(segment: TextSegment): void {
    if (segment.text === '') return;
    this.#budget.spend('rendered', segment.text.length, segment.path);
    this.#segments.push({ segment, start: this.#line });
    this.text += segment.text;
    this.#line += segment.lineBreaks;
  }

  /**
   * Appends a partial's output, indented. Adds a missing final newline, so that it doesn't join the caller's next line.
   */
  include(partial: RenderedText, indent: string, location: string): void {
    this.#budget.spend('rendered', indent.length * partial.#line, location);
    const lacksNewline = /[^ ]/.test(partial.text.slice(partial.text.lastIndexOf('\n') + 1));
    const text = lacksNewline ? `${partial.text}\n` : partial.text;
    for (const { segment, start } of partial.#segments) this.#segments.push({ segment, start: this.#line + start });
    this.text += text === '' || indent === '' ? text : indent + text.replaceAll(/\n(?!$)/g, `\n${indent}`);
    this.#line += partial.#line + Number(lacksNewline);
  }

  /** Returns the `file:line` that a zero-based line of the output came from. */
  locate(line: number): string | undefined {
    const found = lastStartingBy(line, this.#segments);
    return found && `${found.segment.path}:${found.segment.firstLine + Math.min(line, this.#line) - found.start}`;
  }
}

/** Returns the last span that starts at or before `line`. It is a binary search, because it runs for every object. */
export function lastStartingBy<Span extends { start: number }>(line: number, spans: readonly Span[]): Span | undefined {
  let low = 0;
  for (let high = spans.length; low < high;) {
    const middle = (low + high) >>> 1;
    if ((spans[middle]?.start ?? 0) <= line) low = middle + 1;
    else high = middle;
  }
  return spans[low - 1];
}
