import { configure } from 'safe-stable-stringify';
import { InputError } from '../../errors.ts';
import { isFields, type Fields } from '../../resource/object.ts';
import { decode, refuseReservedCharacters } from '../text.ts';

const stringify = configure({ deterministic: false });

/**
 * A result that has one form as a whole YAML value and another inside a string. For example, `quote` returns the string
 * `a` as a whole value, and `"a"` with its quotes inside a string.
 */
export class HelperResult {
  readonly value: () => unknown;
  /**
   * Returns the form for use inside a string. `isValueExpected` means that the string holds JSON or YAML, and needs a
   * value at this position.
   */
  readonly text: (isValueExpected?: boolean) => string;
  /** Whether the text is a YAML map or list, which merges with the lines around it when it is alone on a line. */
  readonly isBlock: boolean;

  constructor(value: () => unknown, text: HelperResult['text'], isBlock = false) {
    this.value = value;
    this.text = text;
    this.isBlock = isBlock;
  }
}

/** Converts a template's output to plain data, with no HelperResult left at any depth. */
export function asValue(output: unknown): unknown {
  if (output instanceof HelperResult) return output.value();
  if (Buffer.isBuffer(output)) return asText(output);
  if (!containsHelperResult(output)) return output;
  if (Array.isArray(output)) return output.map(asValue);
  return Object.fromEntries(Object.entries(output as Fields).map(([key, child]) => [key, asValue(child)]));
}

/** Checks for a HelperResult at any depth. `seen` guards against circular bindings, which a library caller may pass. */
function containsHelperResult(value: unknown, seen = new Set<unknown>()): boolean {
  if (!Array.isArray(value) && !isFields(value)) return value instanceof HelperResult;
  if (seen.has(value)) return false;
  seen.add(value);
  return Object.values(value).some((child) => containsHelperResult(child, seen));
}

/** Serializes to JSON with the keys in the order in which they were written, as krane does. */
export function toOrderedJson(value: unknown): string {
  return stringify(value) ?? 'null';
}

export function asText(output: unknown): string {
  if (output instanceof HelperResult) return output.text();
  if (Buffer.isBuffer(output)) return refuseReservedCharacters(decode(output, 'the file'), 'the file');
  if (output === null) throw new InputError('the value is null, so it cannot be used as text.');
  if (typeof output === 'object') throw new InputError('a map or a list cannot be used as text. Use toJson or toYaml.');
  return String(output as string | number | bigint | boolean);
}
