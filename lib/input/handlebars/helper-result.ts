import { InputError } from '../../errors.ts';
import { isFields, type Fields } from '../../resource/object.ts';
import { decode, withoutReserved } from '../text.ts';

/** Output that reads one way as a whole YAML value, and another inside text: `quote` gives `a` there, `"a"` here. */
export class Fragment {
  readonly value: () => unknown;
  /** `isValueExpected` says that the text around it is JSON or YAML, and that it stands where a value belongs. */
  readonly text: (isValueExpected?: boolean) => string;
  /** Whether the text is YAML that continues the block around it when it stands alone on a line. */
  readonly isBlock: boolean;

  constructor(value: () => unknown, text: Fragment['text'], isBlock = false) {
    this.value = value;
    this.text = text;
    this.isBlock = isBlock;
  }
}

/** The plain data that the output stands for, with no fragment left at any depth. */
export function asValue(output: unknown): unknown {
  if (output instanceof Fragment) return output.value();
  if (Buffer.isBuffer(output)) return asText(output);
  if (!holdsFragment(output)) return output;
  if (Array.isArray(output)) return output.map(asValue);
  return Object.fromEntries(Object.entries(output as Fields).map(([key, child]) => [key, asValue(child)]));
}

/** `seen` ends the search in a circular binding, which a caller of the library may pass. */
function holdsFragment(value: unknown, seen = new Set<unknown>()): boolean {
  if (!Array.isArray(value) && !isFields(value)) return value instanceof Fragment;
  if (seen.has(value)) return false;
  seen.add(value);
  return Object.values(value).some((child) => holdsFragment(child, seen));
}

export function asText(output: unknown): string {
  if (output instanceof Fragment) return output.text();
  if (Buffer.isBuffer(output)) return withoutReserved(decode(output, 'the file'), 'the file');
  if (output === null) throw new InputError('the value is null, which has no text.');
  if (typeof output === 'object') throw new InputError('a map or a list has no text. Use toJson or toYaml.');
  return String(output as string | number | bigint | boolean);
}
