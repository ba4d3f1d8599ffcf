import { Type } from 'js-yaml';
import { InputError, inputErrorAt } from '../../errors.ts';
import type { Budget } from '../limits.ts';
import { countOf } from '../text.ts';
import type { AlteredKey } from '../yaml/altered-keys.ts';
import { MANIFEST_SCHEMA } from '../yaml/kubectl-schema.ts';
import type { YamlSource } from '../yaml/parse.ts';
import { asText, asValue, Fragment } from './helper-result.ts';
import { lastStartingBy, type Output } from './source-map.ts';

// A template renders each value as a numbered slot, which is filled only after the YAML is parsed. So no value can
// add a key, end a quote or change its own type, and none needs escaping. The delimiters are Unicode noncharacters,
// which are set aside for such internal use.
const SLOT = /\uFDD0(\d+)\uFDD1/g;
const WHOLE_SLOT = /^\uFDD0(\d+)\uFDD1$/;
const SLOT_ALONE_ON_LINE = /(?<=^|\n)( *)\uFDD0(\d+)\uFDD1[^\S\n]*(?=\n|$)/g;
const LOOK_AROUND = 80;

/** The lines from `start` to `end` that one line of rendered text, `original`, has become. */
interface Expansion {
  readonly start: number;
  readonly end: number;
  readonly original: number;
}

/** Gives an input error that comes out of `action` a place in the template. */
export function at<Result>(place: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    throw error instanceof InputError ? inputErrorAt(place, `${error.message}`) : error;
  }
}

function isBlock(output: unknown): output is Fragment {
  return output instanceof Fragment && output.isBlock;
}

/** Whether a slot stands where a value belongs in JSON or YAML that a string holds, as in `{"name": SLOT}`. */
function isValuePosition(text: string, start: number, end: number): boolean {
  const isStructured = /^[[{]/.test(text) || text.includes('\n');
  const [before, after] = [text.slice(Math.max(start - LOOK_AROUND, 0), start), text.slice(end, end + LOOK_AROUND)];
  return isStructured && /(":|\[|[:,]\s)\s*$/.test(before) && /^ *([,\]}\n]|$)/.test(after);
}

/** The values that the templates have output. */
export class Slots {
  /** The altered keys of partials that were used as values. The document that they end up in takes them over. */
  readonly alteredKeys: AlteredKey[] = [];
  readonly #outputs: { output: unknown; place: string }[] = [];
  /** Equal scalars share a slot, so that an anchor and its alias, or a repeated key, still match. */
  readonly #scalars = new Map<unknown, string>();
  readonly #budget: Budget;
  #hasBlocks = false;

  readonly #schema = MANIFEST_SCHEMA.extend({
    implicit: [
      new Type('!slot', {
        kind: 'scalar',
        resolve: (text: string) => text.startsWith('\uFDD0') && WHOLE_SLOT.test(text),
        construct: (slot: string) => {
          const { output, place } = this.#at(slot.slice(1, -1));
          return at(place, () => asValue(output));
        },
      }),
    ],
  });

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  add(output: unknown, place: string): string {
    const slot = this.#scalars.get(output) ?? `\uFDD0${this.#outputs.push({ output, place }) - 1}\uFDD1`;
    if (typeof output !== 'object') this.#scalars.set(output, slot);
    this.#hasBlocks ||= isBlock(output);
    return slot;
  }

  fill = (text: string): string => {
    if (!text.includes('\uFDD0')) return text;
    const filled = text.replace(SLOT, (slot, index: string, start: number) =>
      this.#textAt(index, () => isValuePosition(text, start, start + slot.length)),
    );
    // A file at the end of a `|` block brings its own final newline.
    return text.endsWith('\uFDD1\n') && filled.endsWith('\n\n') ? filled.slice(0, -1) : filled;
  };

  /** Rendered text as YAML. `place` stands for any line that comes before the templates' own text. */
  toSource(output: Output, place: string): YamlSource {
    const expansions: Expansion[] = [];
    const text = this.#hasBlocks ? this.#expandBlocks(output.text, expansions) : output.text;
    const locate = (line: number): string => {
      const { end = 0, original = 0 } = lastStartingBy(line, expansions) ?? {};
      return output.locate(original + Math.max(line - end, 0)) ?? place;
    };
    return { text, locate, schema: this.#schema, fill: this.fill, takeNestedKeys: () => this.alteredKeys.splice(0) };
  }

  /** `toYaml` on a line of its own may have siblings above and below, so the parser has to see its text. */
  #expandBlocks(text: string, expansions: Expansion[]): string {
    let [offset, original, added] = [0, 0, 0];
    return text.replace(SLOT_ALONE_ON_LINE, (line: string, indent: string, index: string, position: number) => {
      const { output, place } = this.#at(index);
      if (!isBlock(output)) return line;
      const block = this.#textAt(index);
      const lineBreaks = countOf('\n', block);
      this.#budget.spend('rendered', indent.length * lineBreaks, place);
      original += countOf('\n', text.slice(offset, position));
      offset = position;
      expansions.push({ start: original + added, end: original + (added += lineBreaks), original });
      return indent + block.replaceAll('\n', `\n${indent}`);
    });
  }

  #textAt(index: string, isValueExpected = (): boolean => false): string {
    const { output, place } = this.#at(index);
    const text = at(place, () => (output instanceof Fragment ? output.text(isValueExpected()) : asText(output)));
    this.#budget.spend('rendered', text.length, place);
    return text;
  }

  #at(index: string): { output: unknown; place: string } {
    const slot = this.#outputs[Number(index)];
    // Only an escape in double quotes can spell a slot that was never added.
    if (slot === undefined) throw new InputError("U+FDD0 to U+FDD3 can't be used in templates.");
    return slot;
  }
}
