import { inputErrorAt } from '../../errors.ts';
import { isFields, valueAt } from '../../resource/object.ts';
import { asGoFloat } from '../../util/text.ts';
import { missingProgramError, ProgramError, type ProgramLimits, runProgram } from '../sources/program.ts';
import { fileSource, parseYaml, type YamlSource } from '../yaml/parse.ts';
import { isEncrypted, isJson } from './sops.ts';

export interface Decrypted {
  readonly text: string;
  /** The values that were encrypted. */
  readonly values: readonly string[];
}

/** Without an `encrypted_regex`, SOPS encrypts these too. Every message about the object has to print them. */
const IDENTITY_PATHS = new Set(['.apiVersion', '.kind', '.metadata.name', '.metadata.namespace']);

/** Decrypts a whole file with the sops of PATH. Its MAC covers all of its documents together. */
export async function decryptWithSops(path: string, encrypted: string, limits: ProgramLimits): Promise<Decrypted> {
  const documentsOf = (source: YamlSource): unknown[] => parseYaml(source, () => {}).map(({ value }) => value);
  const before = documentsOf(fileSource(path, encrypted));
  if (before.some((document) => valueAt(document, 'kind') === 'SopsSecret'))
    throw inputErrorAt(
      path,
      'a SopsSecret is for an operator to decrypt, and davit would store it in clear text. Encrypt a Secret instead.',
    );

  const type = isJson(encrypted) ? 'json' : 'yaml';
  const args = ['decrypt', '--input-type', type, '--output-type', type];
  const text = await runProgram('sops', args, { ...limits, path, stdin: encrypted }).catch((error: unknown) => {
    // The message about a wrong MAC has digests of the decrypted values, against which guesses can be tested.
    if (!(error instanceof ProgramError) || !error.stderr.includes('MAC mismatch')) throw error;
    throw inputErrorAt(
      path,
      'sops reports a MAC mismatch: the file was changed after it was encrypted. Edit it only with sops.',
    );
  });
  if (text === undefined) throw missingProgramError(path, 'decrypt this file', 'sops, 3.10 or later,');
  const after = documentsOf({ text, locate: () => path });
  const values = before.flatMap((document, index) => {
    const isObject = valueAt(document, 'apiVersion') !== undefined;
    return decryptedValues(document, after[index], '').filter(({ at }) => !(isObject && IDENTITY_PATHS.has(at)));
  });
  // sops turns a document that has only comments into an empty map.
  return { text: text.replaceAll(/^\{\}$/gm, '# empty'), values: values.flatMap(({ value }) => spellingsOf(value)) };
}

/** Walks both forms of a document, and returns what the second has wherever the first is encrypted. */
function decryptedValues(encrypted: unknown, decrypted: unknown, at: string): { at: string; value: string }[] {
  if (typeof encrypted === 'string') {
    // Hiding every "true" would garble the output, and hide nothing.
    const isSecret = isEncrypted(encrypted) && ['string', 'number', 'bigint'].includes(typeof decrypted);
    return isSecret ? [{ at, value: String(decrypted) }] : [];
  }
  if (Array.isArray(encrypted) && Array.isArray(decrypted)) {
    // SOPS stores a comment in a list as one more item.
    const items = encrypted.filter((item) => typeof item !== 'string' || !item.endsWith(',type:comment]'));
    return items.flatMap((item, index) => decryptedValues(item, decrypted[index], `${at}[]`));
  }
  if (!isFields(encrypted)) return [];
  return Object.entries(encrypted).flatMap(([key, child]) =>
    decryptedValues(child, valueAt(decrypted, key), `${at}.${key}`),
  );
}

/** Helm prints a large number with an exponent. And a YAML parser takes `*secret` for an alias, which its error names. */
function spellingsOf(value: string): string[] {
  if (/^-?\d{7,}$/.test(value)) return [value, asGoFloat(Number(value))];
  const [, name] = /^[*&!]+([\w-]+)/.exec(value) ?? [];
  return name === undefined ? [value] : [value, name];
}
