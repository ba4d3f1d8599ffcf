import { Type } from 'js-yaml';
import { InputError } from '../errors.ts';
import { asText, asValue, Fragment } from './fragment.ts';
import { MANIFEST_SCHEMA } from './scalars.ts';
import type { YamlSource } from './yaml.ts';

// A template renders each value as a numbered slot, which is filled only after the YAML is parsed. So no value can
// add a key, end a quote or change its own type, and none needs escaping. The delimiters are Unicode noncharacters,
// which are set aside for such internal use.
const SLOT = /\uFDD0(\d+)\uFDD1/g;
const WHOLE_SLOT = /^\uFDD0(\d+)\uFDD1$/;
const SLOT_ALONE_ON_LINE = /^( *)\uFDD0(\d+)\uFDD1\s*$/;
const LINE_MARKER = /\uFDD2([^\uFDD3]*):(\d+)\uFDD3/g;
const LAST_LINE_MARKER = /\uFDD2([^\uFDD3]*):(\d+)\uFDD3[^\uFDD2]*$/;

export function lineMarker(path: string, line: number): string {
  return `\uFDD2${path}:${line}\uFDD3`;
}

export function withoutLineMarkers(rendered: string): string {
  return rendered.replaceAll(LINE_MARKER, '');
}

/** Gives an input error that comes out of `action` a place in the template. */
export function at<Result>(place: string, action: () => Result): Result {
  try {
    return action();
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${place}: ${error.message}`) : error;
  }
}

/** The values that one template has output. */
export class Slots {
  readonly #outputs: { output: unknown; place: string }[] = [];
  /** Equal scalars share a slot, so that an anchor and its alias, or a repeated key, still match. */
  readonly #scalars = new Map<unknown, string>();

  readonly #schema = MANIFEST_SCHEMA.extend({
    implicit: [
      new Type('!slot', {
        kind: 'scalar',
        resolve: (text: string) => WHOLE_SLOT.test(text),
        construct: (slot: string) => this.#read(slot.slice(1, -1), asValue),
      }),
    ],
  });

  add(output: unknown, place: string): string {
    const slot = this.#scalars.get(output) ?? `\uFDD0${this.#outputs.push({ output, place }) - 1}\uFDD1`;
    if (typeof output !== 'object') this.#scalars.set(output, slot);
    return slot;
  }

  fill = (text: string): string => {
    if (!text.includes('\uFDD0')) return text;
    const filled = text.replaceAll(SLOT, (_, index: string) => this.#read(index, asText));
    // A file at the end of a `|` block brings its own final newline.
    return text.endsWith('\uFDD1\n') && filled.endsWith('\n\n') ? filled.slice(0, -1) : filled;
  };

  /** Rendered text as YAML whose lines can be traced to the templates. */
  toSource(rendered: string): YamlSource {
    const lines: string[] = [];
    const places: string[] = [];
    let [path, number] = ['', 0];
    for (const marked of rendered.split('\n')) {
      const marker = LAST_LINE_MARKER.exec(marked);
      [path, number] = marker ? [marker[1] ?? '', Number(marker[2])] : [path, number + 1];
      for (const line of this.#expandBlock(marker ? withoutLineMarkers(marked) : marked)) {
        lines.push(line);
        places.push(`${path}:${number}`);
      }
    }
    const locate = (line: number): string => places[Math.min(line, places.length - 1)] ?? '';
    return { text: lines.join('\n'), locate, schema: this.#schema, fill: this.fill };
  }

  /** `toYaml` on a line of its own may have siblings above and below, so the parser has to see its text. */
  #expandBlock(line: string): string[] {
    const [, indent = '', index] = SLOT_ALONE_ON_LINE.exec(line) ?? [];
    const output = index === undefined ? undefined : this.#outputs[Number(index)]?.output;
    if (!(output instanceof Fragment && output.isBlock)) return [line];
    return output
      .text()
      .split('\n')
      .map((blockLine) => indent + blockLine);
  }

  #read<Result>(index: string, convert: (output: unknown) => Result): Result {
    const { output, place = '' } = this.#outputs[Number(index)] ?? {};
    return at(place, () => convert(output));
  }
}
