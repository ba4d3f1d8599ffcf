import { InputError } from '../../../errors.ts';
import { isFields } from '../../../resource/object.ts';
import { sha256, toJson } from '../../../util/json.ts';
import { encryptedError, isEncrypted } from '../../secrets/sops.ts';
import { refuseReservedCharacters } from '../../text.ts';
import { refuseAlteredKeys } from '../../yaml/altered-keys.ts';
import { parseYaml, toYaml } from '../../yaml/parse.ts';
import { asText, asValue, HelperResult, toOrderedJson } from '../helper-result.ts';
import { type Helpers, textOf, type Tools } from './helper.ts';

export const FORMAT_HELPERS: Helpers = {
  quote: { usage: 'VALUE', call: ([value]) => serialized(asText(value), toJson) },
  unquote: { usage: 'VALUE', call: unquote },
  toJson: { usage: 'VALUE', call: ([value]) => serialized(asValue(value), toJson) },
  toOrderedJson: { usage: 'VALUE', call: ([value]) => serialized(asValue(value), toOrderedJson) },
  toYaml: { usage: 'VALUE', call: ([value]) => yamlOf(asValue(value)) },
  fromYaml: { usage: 'TEXT', call: ([text], tools) => fromYaml(textOf(text), tools) },
  base64: { usage: 'VALUE', call: base64 },
  sha256: { usage: 'VALUE', call: ([value]) => sha256(bytesOf(value)) },
};

function bytesOf(value: unknown): Buffer {
  return Buffer.isBuffer(value) ? value : Buffer.from(asText(value));
}

/** Encodes a value as base64. It checks for SOPS values first, because they can't be recognized after encoding. */
function base64([value]: readonly unknown[]): string {
  const bytes = bytesOf(value);
  if (isEncrypted(bytes.toString('latin1'))) throw encryptedError('the argument of base64');
  return bytes.toString('base64');
}

function serialized(value: unknown, write: (value: unknown) => string, isBlock = false): HelperResult {
  return new HelperResult(
    () => value,
    () => write(value),
    isBlock,
  );
}

function yamlOf(value: unknown): HelperResult {
  return serialized(value, (data) => toYaml(data).slice(0, -1), Array.isArray(value) || isFields(value));
}

function fromYaml(text: string, { budget, warn, location }: Tools): unknown {
  budget.spend('rendered', text.length, location);
  const [first, second] = parseYaml({ text, locate: (line) => `line ${line + 1} of the text` }, warn, budget);
  if (second) throw new InputError('the text holds several YAML documents, and one is needed here.');
  refuseAlteredKeys(first?.alteredKeys ?? []);
  // An escape sequence could spell a placeholder.
  refuseReservedCharacters(toJson(first?.value), 'the text');
  return first?.value ?? null;
}

function unquote([value]: readonly unknown[], tools: Tools): unknown {
  if (typeof value !== 'string') return value;
  return new HelperResult(
    () => fromYaml(value, tools),
    () => value,
  );
}
