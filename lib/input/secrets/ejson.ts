import { InputError, mapReportingAll } from '../../errors.ts';
import type { Warn } from '../../events.ts';
import { isFields, mergeDeep, valueAt } from '../../resource/object.ts';
import { manifestError, type Manifest } from '../../resource/resource.ts';
import type { Budget } from '../limits.ts';
import { prepare } from '../normalize.ts';
import { refuseEncrypted } from './sops.ts';
import { fileSource, parseYaml } from '../yaml/parse.ts';

const KEY = /^[\da-f]{64}$/i;
/** The sender's public key, the nonce, and the output of NaCl's crypto_box. */
const BOX = /^EJ\[\d:([\w+/=]{44}):([\w+/=]{32}):([\w+/=]+)\]$/;

/** The Secrets of a `secrets.ejson`, still encrypted. */
export function readEjson(path: string, text: string, warn: Warn, budget: Budget): Manifest[] {
  const [document] = parseYaml(fileSource(path, text), warn, budget);
  if (document) refuseEncrypted(document);
  const publicKey = valueAt(document?.value, '_public_key');
  const secrets = valueAt(document?.value, 'kubernetes_secrets') ?? {};
  if (typeof publicKey !== 'string' || !KEY.test(publicKey) || !isFields(secrets)) {
    throw new InputError(`${path}:1: it needs a _public_key of 64 hex digits, and a map kubernetes_secrets.`);
  }
  if (Object.keys(secrets).length === 0) warn(`${path} holds no objects.`);
  return mapReportingAll(Object.entries(secrets), ([name, entry]) => sealedSecret(name, entry, publicKey, `${path}:1`));
}

function sealedSecret(name: string, entry: unknown, publicKey: string, source: string): Manifest {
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
  const manifest = prepare({ body: { ...body, stringData: Object.fromEntries(plain) }, source });
  return { ...manifest, sealed: { publicKey, boxes: Object.fromEntries(boxes) } };
}

/** The Secret with all its data. `privateKey` is in hex. */
export async function unseal({ sealed, ...manifest }: Manifest, privateKey: string): Promise<Manifest> {
  const { default: nacl } = await import('tweetnacl');
  if (!KEY.test(privateKey.trim())) throw manifestError(manifest, 'its private ejson key is not 64 hex digits.');
  const opened = Object.entries(sealed?.boxes ?? {}).map(([key, box]): [string, string] => {
    const [sender, nonce, content] = (BOX.exec(box) ?? []).slice(1).map((part) => Buffer.from(part, 'base64'));
    const fits = content && nonce?.length === nacl.box.nonceLength && sender?.length === nacl.box.publicKeyLength;
    const plain = fits && nacl.box.open(content, nonce, sender, Buffer.from(privateKey.trim(), 'hex'));
    if (!plain)
      throw manifestError(manifest, `data.${key} can't be decrypted. It is damaged, or the key is another's.`);
    return [key, Buffer.from(plain).toString('base64')];
  });
  return { ...manifest, body: mergeDeep(manifest.body, { ...manifest.body, data: Object.fromEntries(opened) }) };
}
