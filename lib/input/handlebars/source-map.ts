import type { Budget } from '../limits.ts';

/** A run of a template's own text. */
export interface Passage {
  readonly text: string;
  readonly lineBreaks: number;
  readonly path: string;
  readonly firstLine: number;
}

/** Rendered text whose lines can be traced to the templates. */
export class Output {
  text = '';
  #line = 0;
  readonly #passages: { readonly passage: Passage; readonly start: number }[] = [];
  readonly #budget: Budget;

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  write(passage: Passage): void {
    if (passage.text === '') return;
    this.#budget.spend('rendered', passage.text.length, passage.path);
    this.#passages.push({ passage, start: this.#line });
    this.text += passage.text;
    this.#line += passage.lineBreaks;
  }

  /** Adds a partial's lines. Without a final line break, it would join the caller's next line. */
  include(partial: Output, indent: string, place: string): void {
    this.#budget.spend('rendered', indent.length * partial.#line, place);
    const isOpen = /[^ ]/.test(partial.text.slice(partial.text.lastIndexOf('\n') + 1));
    const text = isOpen ? `${partial.text}\n` : partial.text;
    for (const { passage, start } of partial.#passages) this.#passages.push({ passage, start: this.#line + start });
    this.text += text === '' || indent === '' ? text : indent + text.replaceAll(/\n(?!$)/g, `\n${indent}`);
    this.#line += partial.#line + Number(isOpen);
  }

  /** The `file:line` that a line, counted from 0, came from. */
  locate(line: number): string | undefined {
    const found = lastStartingBy(line, this.#passages);
    return found && `${found.passage.path}:${found.passage.firstLine + Math.min(line, this.#line) - found.start}`;
  }
}

/** A binary search, since every object asks for its line. */
export function lastStartingBy<Span extends { start: number }>(line: number, spans: readonly Span[]): Span | undefined {
  let low = 0;
  for (let high = spans.length; low < high;) {
    const middle = (low + high) >>> 1;
    if ((spans[middle]?.start ?? 0) <= line) low = middle + 1;
    else high = middle;
  }
  return spans[low - 1];
}
