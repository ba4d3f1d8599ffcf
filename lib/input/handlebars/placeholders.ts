import { Type } from 'js-yaml';
import { formatProblem, InputError, problemAt } from '../../errors.ts';
import type { Budget } from '../limits.ts';
import { countOccurrences } from '../text.ts';
import type { AlteredKey } from '../yaml/altered-keys.ts';
import { MANIFEST_SCHEMA } from '../yaml/kubectl-schema.ts';
import type { YamlSource } from '../yaml/parse.ts';
import { asText, asValue, HelperResult } from './helper-result.ts';
import { lastStartingBy, type RenderedText } from './source-map.ts';

// A template renders each value as a numbered placeholder, which is replaced only after the YAML is parsed. So a value
// can't add a key, close a quote or change its own type, and needs no escaping. The delimiters are Unicode
// noncharacters, which are reserved for internal use like this.
const PLACEHOLDER = /\uFDD0(\d+)\uFDD1/g;
const WHOLE_PLACEHOLDER = /^\uFDD0(\d+)\uFDD1$/;
const PLACEHOLDER_ALONE_ON_LINE = /(?<=^|\n)( *)\uFDD0(\d+)\uFDD1[^\S\n]*(?=\n|$)/g;
const LOOK_AROUND = 80;

/** Records that the rendered line `original` was expanded into the lines from `start` to `end`. */
interface Expansion {
  readonly start: number;
  readonly end: number;
  readonly original: number;
}

/**
 * Runs `action`, and reports each problem that it throws at `location`. If a problem already has a location, such as a
 * file that can't be read or a line of a partial, that stays in its message.
 */
export function withLocation<Result>(location: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    throw new InputError(error.problems.map((problem) => problemAt(location, formatProblem(problem))));
  }
}

/** Stores the values that templates print, and substitutes them for their placeholders. */
export class Placeholders {
  /** The altered keys of partials that were used as values. They are checked with the document that includes them. */
  readonly alteredKeys: AlteredKey[] = [];
  readonly #outputs: { output: unknown; location: string }[] = [];
  /** Equal scalars share a placeholder, so that an anchor and its alias, or a repeated key, still match. */
  readonly #scalars = new Map<unknown, string>();
  readonly #budget: Budget;
  #hasBlocks = false;

  readonly #schema = MANIFEST_SCHEMA.extend({
    implicit: [
      new Type('!placeholder', {
        kind: 'scalar',
        resolve: (text: string) => text.startsWith('\uFDD0') && WHOLE_PLACEHOLDER.test(text),
        construct: (placeholder: string) => {
          const { output, location } = this.#entryAt(placeholder.slice(1, -1));
          return withLocation(location, () => asValue(output));
        },
      }),
    ],
  });

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  /** Stores a value, and returns the placeholder to write in its place. */
  add(output: unknown, location: string): string {
    let placeholder = this.#scalars.get(output);
    if (placeholder === undefined) {
      placeholder = `\uFDD0${this.#outputs.length}\uFDD1`;
      this.#outputs.push({ output, location });
      if (typeof output !== 'object') this.#scalars.set(output, placeholder);
    }
    this.#hasBlocks ||= isYamlBlock(output);
    return placeholder;
  }

  /** Replaces each placeholder in a parsed key or string with the text of its value. */
  fill = (text: string): string => {
    if (!text.includes('\uFDD0')) return text;
    const filled = text.replace(PLACEHOLDER, (placeholder, index: string, start: number) =>
      this.#textAt(index, () => isValuePosition(text, start, start + placeholder.length)),
    );
    // Don't double the final newline when a value that has its own ends a `|` block.
    return text.endsWith('\uFDD1\n') && filled.endsWith('\n\n') ? filled.slice(0, -1) : filled;
  };

  /** Prepares rendered text for the YAML parser. `location` is used for lines that can't be traced to a template. */
  toSource(output: RenderedText, location: string): YamlSource {
    const expansions: Expansion[] = [];
    const text = this.#hasBlocks ? this.#expandBlocks(output.text, expansions) : output.text;
    const locate = (line: number): string => {
      const { end = 0, original = 0 } = lastStartingBy(line, expansions) ?? {};
      return output.locate(original + Math.max(line - end, 0)) ?? location;
    };
    return { text, locate, schema: this.#schema, fill: this.fill, takeNestedKeys: () => this.alteredKeys.splice(0) };
  }

  /** Writes out each `toYaml` that is alone on its line, so that it is parsed together with the keys around it. */
  #expandBlocks(text: string, expansions: Expansion[]): string {
    let [offset, original, added] = [0, 0, 0];
    return text.replace(PLACEHOLDER_ALONE_ON_LINE, (line: string, indent: string, index: string, position: number) => {
      const { output, location } = this.#entryAt(index);
      if (!isYamlBlock(output)) return line;
      const block = this.#textAt(index);
      const lineBreaks = countOccurrences('\n', block);
      this.#budget.spend('rendered', indent.length * lineBreaks, location);
      original += countOccurrences('\n', text.slice(offset, position));
      offset = position;
      expansions.push({ start: original + added, end: original + added + lineBreaks, original });
      added += lineBreaks;
      return indent + block.replaceAll('\n', `\n${indent}`);
    });
  }

  #textAt(index: string, isValueExpected = (): boolean => false): string {
    const { output, location } = this.#entryAt(index);
    const text = withLocation(location, () =>
      output instanceof HelperResult ? output.text(isValueExpected()) : asText(output),
    );
    this.#budget.spend('rendered', text.length, location);
    return text;
  }

  #entryAt(index: string): { output: unknown; location: string } {
    const entry = this.#outputs[Number(index)];
    // An unknown placeholder can only come from an escape sequence in a double-quoted string.
    if (entry === undefined) throw new InputError("U+FDD0 to U+FDD3 can't be used in templates.");
    return entry;
  }
}

function isYamlBlock(output: unknown): output is HelperResult {
  return output instanceof HelperResult && output.isBlock;
}

/** Checks whether a placeholder is in the position of a value in embedded JSON or YAML, as in `{"name": HERE}`. */
function isValuePosition(text: string, start: number, end: number): boolean {
  const isStructured = /^[[{]/.test(text) || text.includes('\n');
  const [before, after] = [text.slice(Math.max(start - LOOK_AROUND, 0), start), text.slice(end, end + LOOK_AROUND)];
  return isStructured && /(":|\[|[:,]\s)\s*$/.test(before) && /^ *([,\]}\n]|$)/.test(after);
}
