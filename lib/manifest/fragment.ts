import { InputError } from '../errors.ts';
import { decode, withoutReserved } from './text.ts';

/** Output that reads one way as a whole YAML value, and another inside text: `quote` gives `a` there, `"a"` here. */
export class Fragment {
  readonly value: () => unknown;
  readonly text: () => string;
  /** Whether the text is YAML that continues the block around it when it stands alone on a line. */
  readonly isBlock: boolean;

  constructor(value: () => unknown, text: () => string, isBlock = false) {
    this.value = value;
    this.text = text;
    this.isBlock = isBlock;
  }
}

export function asValue(output: unknown): unknown {
  if (output instanceof Fragment) return output.value();
  return Buffer.isBuffer(output) ? asText(output) : output;
}

export function asText(output: unknown): string {
  if (output instanceof Fragment) return output.text();
  if (Buffer.isBuffer(output)) return withoutReserved(decode(output, 'the file'), 'the file');
  if (output === null) throw new InputError('the value is null, which has no text.');
  if (typeof output === 'object') throw new InputError('a map or a list has no text. Use toJson or toYaml.');
  return String(output as string | number | bigint | boolean);
}
