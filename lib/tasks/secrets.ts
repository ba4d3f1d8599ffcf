import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { mapConcurrently } from '../execute/run.ts';
import { ignoring } from '../kube/api-error.ts';
import type { Cluster } from '../kube/cluster.ts';
import { unseal } from '../manifest/ejson.ts';
import { readText } from '../manifest/text.ts';
import type { Plan } from '../plan/plan.ts';
import { coreApi, kindKey } from '../resource/identity.ts';
import { valueAt, type KubeObject } from '../resource/object.ts';
import { referenceTo, type Manifest } from '../resource/resource.ts';

/** Decrypts the ejson Secrets whose key is in the namespace's `ejson-keys`, or else in `$EJSON_KEYDIR`. */
export async function unsealAll(
  cluster: Cluster,
  namespace: string,
  manifests: readonly Manifest[],
): Promise<readonly Manifest[]> {
  if (!manifests.some(({ sealed }) => sealed)) return manifests;
  const keys = await cluster.get(referenceTo(coreApi('Secret'), namespace, 'ejson-keys')).catch(ignoring(403));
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

/** The Secrets that a plan overwrites or removes. Pods and controllers can go on quoting their values. */
export async function outgoingSecrets(cluster: Cluster, { steps, removals }: Plan): Promise<KubeObject[]> {
  const outgoing = [...steps.filter(({ action, live }) => live && action !== 'none'), ...removals];
  const secrets = await mapConcurrently(
    outgoing.filter(({ id }) => kindKey(id) === 'Secret'),
    (secret) => cluster.get(secret).catch(ignoring(403)),
  );
  return secrets.filter((secret) => secret !== undefined);
}
