import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { decryptEjsonSecret } from '../input/secrets/ejson.ts';
import { readText } from '../input/text.ts';
import { ignoring } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import type { ReleaseReader } from '../observe/cluster.ts';
import { Prefetcher } from '../observe/prefetch.ts';
import { withSelectorLabels } from '../plan/desired/scope.ts';
import type { Policy } from '../plan/types.ts';
import { QueuePlace } from '../release/queue.ts';
import { coreApi } from '../resource/identity.ts';
import { valueAt } from '../resource/object.ts';
import { type Manifest, referenceTo } from '../resource/resource.ts';
import type { Reporting } from '../session.ts';

/** One run's handle on one release in one cluster. */
export interface Release extends ReleaseReader {
  /** This run's place among the runs that want the release's lock. */
  readonly queue: QueuePlace;
}

/** Starts a run on a release, and starts reading that release from the cluster. */
export function openRelease(shared: Client, policy: Policy, reporting: Reporting, startedAt = Date.now()): Release {
  const client = shared.forRelease(reporting.warn);
  const queue = new QueuePlace(client, policy.release, startedAt);
  return { ...reporting, client, policy, queue, prefetcher: new Prefetcher(client, policy) };
}

/** Gets loaded manifests ready for planning. It decrypts their Secrets, and from then on no output shows those. */
export async function prepareInput(release: Release, loaded: readonly Manifest[]): Promise<readonly Manifest[]> {
  const { policy, prefetcher, addSecrets, emit } = release;
  prefetcher.prefetchForInput(loaded);
  const labelled = loaded.map((manifest) => withSelectorLabels(manifest, policy));
  const manifests = policy.mode === 'deploy' ? await decryptEjson(release, labelled) : labelled;
  addSecrets(manifests.map(({ body }) => body));
  emit({ type: 'stage', stage: 'observe', objects: manifests.length });
  return manifests;
}

/** Decrypts the ejson Secrets whose key is in the Secret `ejson-keys` or in `$EJSON_KEYDIR`. The others stay sealed. */
async function decryptEjson({ client, policy }: Release, manifests: readonly Manifest[]): Promise<readonly Manifest[]> {
  if (!manifests.some(({ encryptedData }) => encryptedData)) return manifests;
  const reference = referenceTo(coreApi('Secret'), policy.release.namespace, 'ejson-keys');
  const keys = await client.get(reference).catch(ignoring(403));
  const privateKeyFor = (publicKey: string): string | undefined => {
    const stored = valueAt(keys, 'data', publicKey);
    if (typeof stored === 'string') return Buffer.from(stored, 'base64').toString();
    const path = process.env.EJSON_KEYDIR && join(process.env.EJSON_KEYDIR, publicKey);
    return path && existsSync(path) ? readText(path) : undefined;
  };
  const decrypt = async (manifest: Manifest): Promise<Manifest> => {
    const privateKey = manifest.encryptedData && privateKeyFor(manifest.encryptedData.publicKey);
    return privateKey === undefined ? manifest : decryptEjsonSecret(manifest, privateKey);
  };
  return Promise.all(manifests.map(decrypt));
}
