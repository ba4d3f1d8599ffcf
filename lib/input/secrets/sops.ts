import { InputError } from '../../errors.ts';
import { isFields, valueAt, type Fields } from '../../resource/object.ts';
import type { YamlDocument } from '../yaml/parse.ts';

/** The start of a real value. Text that only mentions the format, such as a script's pattern, doesn't match. */
const ENCRYPTED = /ENC\[\w+,data:[\w+/=]*,iv:/;

/** Whether the text holds a value that SOPS encrypted. */
export function isEncrypted(text: string): boolean {
  return text.includes('ENC[') && ENCRYPTED.test(text);
}

export function encryptedError(subject: string): InputError {
  return new InputError(
    `${subject} is encrypted with SOPS, and davit doesn't run sops. Decrypt it first, with sops --decrypt.`,
  );
}

/** Refuses a document that SOPS encrypted, or that holds such a value. The app would take it for the real one. */
export function refuseEncrypted({ value, source }: YamlDocument): void {
  if (['mac', 'version', 'lastmodified'].some((key) => valueAt(value, 'sops', key) !== undefined)) {
    throw encryptedError(`${source}: this document`);
  }
  const path = pathToEncrypted(value);
  if (path !== undefined) throw encryptedError(`${source}: ${path.replace(/^\./, '') || 'this document'}`);
}

/** The path of the first encrypted value at any depth, such as `.env[0].value`. It is empty for the value itself. */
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

/** The items of a SecretList have no kind of their own. */
function holdsBase64(object: Fields, key: string): boolean {
  return key === 'binaryData' || (key === 'data' && (object.kind ?? 'Secret') === 'Secret');
}
