import { type InputError, inputErrorAt } from '../../errors.ts';
import { type Fields, isFields, valueAt } from '../../resource/object.ts';
import type { YamlDocument } from '../yaml/parse.ts';

/** Matches the start of an encrypted value, but not text that only mentions the format, such as a regex in a script. */
const ENCRYPTED = /ENC\[\w+,data:[\w+/=]*,iv:/;

/** Checks whether the text contains a value that SOPS encrypted. */
export function isEncrypted(text: string): boolean {
  return text.includes('ENC[') && ENCRYPTED.test(text);
}

/** Checks whether this is a whole file that SOPS encrypted, and not one that only embeds such a file in a string. */
export function hasSopsMetadata(text: string): boolean {
  return isEncrypted(text) && (isJson(text) ? /"sops"\s*:\s*\{/ : /^sops:/m).test(text);
}

export function isJson(text: string): boolean {
  return /^\s*\{/.test(text);
}

/** Returns the error for an encrypted value. `source` is `file:line`, only a file, or empty. */
export function encryptedError(subject: string, source = ''): InputError {
  return inputErrorAt(
    source,
    `${subject} is encrypted with SOPS. davit decrypts only a whole manifest or bindings file that has its SOPS metadata. ` +
      'Put the value in one of those.',
  );
}

/** Throws if SOPS encrypted the document or any value in it. The app would receive the ciphertext as its value. */
export function refuseEncrypted({ value, source }: YamlDocument): void {
  if (['mac', 'version', 'lastmodified'].some((key) => valueAt(value, 'sops', key) !== undefined)) {
    throw encryptedError('this document', source);
  }
  const path = pathToEncrypted(value);
  if (path !== undefined) throw encryptedError(path.replace(/^\./, '') || 'this document', source);
}

/** Returns the path of the first encrypted value, such as `.env[0].value`, or "" if `value` itself is encrypted. */
export function pathToEncrypted(value: unknown, isBase64 = false): string | undefined {
  if (typeof value === 'string') {
    return isEncrypted(value) || (isBase64 && isEncrypted(Buffer.from(value, 'base64').toString())) ? '' : undefined;
  }
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) {
      const path = pathToEncrypted(item);
      if (path !== undefined) return `[${index}]${path}`;
    }
  } else if (isFields(value)) {
    for (const key of Object.keys(value)) {
      if (isEncrypted(key)) return '';
      const path = pathToEncrypted(value[key], isBase64 || holdsBase64(value, key));
      if (path !== undefined) return `.${key}${path}`;
    }
  }
  return undefined;
}

/** Checks whether the field's values are base64. An object with no kind may be an item of a SecretList. */
function holdsBase64(object: Fields, key: string): boolean {
  return key === 'binaryData' || (key === 'data' && (object.kind ?? 'Secret') === 'Secret');
}
