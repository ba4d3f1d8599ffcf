import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ignoring } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { unseal } from '../input/secrets/ejson.ts';
import { readText } from '../input/text.ts';
import { coreApi } from '../resource/identity.ts';
import { valueAt } from '../resource/object.ts';
import { referenceTo, type Manifest } from '../resource/resource.ts';

/** Decrypts the ejson Secrets whose key is in the namespace's `ejson-keys`, or else in `$EJSON_KEYDIR`. */
export async function unsealAll(
  client: Client,
  namespace: string,
  manifests: readonly Manifest[],
): Promise<readonly Manifest[]> {
  if (!manifests.some(({ sealed }) => sealed)) return manifests;
  const keys = await client.get(referenceTo(coreApi('Secret'), namespace, 'ejson-keys')).catch(ignoring(403));
  const privateKeyFor = (publicKey: string): string | undefined => {
    const stored = valueAt(keys, 'data', publicKey);
    if (typeof stored === 'string') return Buffer.from(stored, 'base64').toString();
    const path = process.env.EJSON_KEYDIR && join(process.env.EJSON_KEYDIR, publicKey);
    return path && existsSync(path) ? readText(path) : undefined;
  };
  const open = async (manifest: Manifest): Promise<Manifest> => {
    const privateKey = manifest.sealed && privateKeyFor(manifest.sealed.publicKey);
    return privateKey === undefined ? manifest : unseal(manifest, privateKey);
  };
  return Promise.all(manifests.map(open));
}
