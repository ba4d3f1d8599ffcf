import { inputErrorAt, mapReportingAll } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { isFields, mergeDeep, valueAt } from '../../resource/object.ts';
import { type Manifest, manifestError } from '../../resource/resource.ts';
import type { Budget } from '../limits.ts';
import { normalize } from '../normalize.ts';
import { fileSource, parseYaml } from '../yaml/parse.ts';
import { refuseEncrypted } from './sops.ts';

const KEY = /^[\da-f]{64}$/i;
/** An encrypted value: the sender's public key, the nonce, and the ciphertext from NaCl's crypto_box. */
const BOX = /^EJ\[\d:([\w+/=]{44}):([\w+/=]{32}):([\w+/=]+)\]$/;

/** Returns the Secrets of a `secrets.ejson` file, with their values still encrypted. */
export function readEjson(path: string, text: string, warn: Warn, budget: Budget): Manifest[] {
  const [document] = parseYaml(fileSource(path, text), warn, budget);
  if (document) refuseEncrypted(document);
  const publicKey = valueAt(document?.value, '_public_key');
  const secrets = valueAt(document?.value, 'kubernetes_secrets') ?? {};
  if (typeof publicKey !== 'string' || !KEY.test(publicKey) || !isFields(secrets)) {
    throw inputErrorAt(
      `${path}:1`,
      `an ejson file needs a _public_key of 64 hex digits, and a map under kubernetes_secrets.`,
    );
  }
  if (Object.keys(secrets).length === 0) warn(`${path} holds no objects.`);
  return mapReportingAll(Object.entries(secrets), ([name, entry]) =>
    encryptedSecret(name, entry, publicKey, `${path}:1`),
  );
}

function encryptedSecret(name: string, entry: unknown, publicKey: string, source: string): Manifest {
  const [type, data] = [valueAt(entry, '_type'), valueAt(entry, 'data')];
  const body = { apiVersion: 'v1', kind: 'Secret', metadata: { name, labels: { name } }, type };
  const entries = isFields(data) ? Object.entries(data) : [];
  if (typeof type !== 'string' || type === '' || entries.length === 0)
    throw manifestError({ body, source }, 'it needs _type and data.');
  // ejson leaves a value in plain text if its key starts with an underscore.
  const plain = entries.filter(([key]) => key.startsWith('_')).map(([key, value]) => [key.slice(1), value] as const);
  const boxes = entries
    .filter(([key]) => !key.startsWith('_'))
    .map(([key, value]): [string, string] => {
      if (typeof value === 'string' && BOX.test(value)) return [key, value];
      throw manifestError({ body, source }, `data.${key} is not encrypted. Run ejson encrypt on the file.`);
    });
  const manifest = normalize({ body: { ...body, stringData: Object.fromEntries(plain) }, source });
  return { ...manifest, encryptedData: { publicKey, boxes: Object.fromEntries(boxes) } };
}

/** Decrypts a Secret's encrypted values into its `data`. `privateKey` is in hex. */
export async function decryptEjsonSecret(
  { encryptedData, ...manifest }: Manifest,
  privateKey: string,
): Promise<Manifest> {
  const { default: nacl } = await import('tweetnacl');
  if (!KEY.test(privateKey.trim())) throw manifestError(manifest, 'its private ejson key is not 64 hex digits.');
  const decrypted = Object.entries(encryptedData?.boxes ?? {}).map(([key, box]): [string, string] => {
    const [sender, nonce, content] = (BOX.exec(box) ?? []).slice(1).map((part) => Buffer.from(part, 'base64'));
    const isWellFormed =
      content && nonce?.length === nacl.box.nonceLength && sender?.length === nacl.box.publicKeyLength;
    const plain = isWellFormed && nacl.box.open(content, nonce, sender, Buffer.from(privateKey.trim(), 'hex'));
    if (!plain)
      throw manifestError(
        manifest,
        `data.${key} can't be decrypted. The value is corrupt, or was encrypted with a different key.`,
      );
    return [key, Buffer.from(plain).toString('base64')];
  });
  return { ...manifest, body: mergeDeep(manifest.body, { ...manifest.body, data: Object.fromEntries(decrypted) }) };
}
