import { deepStrictEqual } from 'node:assert';
import { isDeepStrictEqual } from 'node:util';
import type { V1ConfigMap, V1Deployment, V1Secret } from '@kubernetes/client-node';
import { eventually } from '../sandbox/eventually.ts';
import { CROWD_LABEL } from './crowds.ts';
import { collectionOf, list, type Place, send } from './place.ts';
import { type Manifest, REPLICAS } from './workload.ts';

type Live = { metadata: { name: string; deletionTimestamp?: string } };

const NOT_THE_CROWD = `?labelSelector=!${CROWD_LABEL}`;

/**
 * Deletes what a run left in the namespace, so that the next run starts with no release and no history.
 * Keeps the namespace, because Kubernetes deletes one in the background, which would slow later runs.
 */
export async function emptyNamespace(place: Place, manifests: Manifest[]): Promise<void> {
  const configMaps = collectionOf(place, { apiVersion: 'v1', kind: 'ConfigMap' });
  const secrets = collectionOf(place, { apiVersion: 'v1', kind: 'Secret' });
  const pods = collectionOf(place, { apiVersion: 'v1', kind: 'Pod' });
  const replicaSets = collectionOf(place, { apiVersion: 'apps/v1', kind: 'ReplicaSet' });
  // Every release has a record (a ConfigMap) and revisions (Secrets), even if its manifests have neither kind.
  const paths = new Set([...byCollection(place, manifests).keys(), configMaps, secrets, replicaSets, pods]);
  for (const path of paths) await send(place, 'DELETE', path + NOT_THE_CROWD);
  await eventually(async () => {
    for (const path of paths) deepStrictEqual(leftovers(await list<Live>(place, path + NOT_THE_CROWD)), []);
  }, 60_000);
}

/**
 * Throws unless, of the objects in `ever`, exactly `wanted` exist, with their images rolled out and their ConfigMap data.
 * Ignores other objects, such as the tools' records and revisions.
 */
export async function checkState(place: Place, wanted: Manifest[], ever: Manifest[]) {
  const wantedByCollection = byCollection(place, wanted);
  // Check in parallel and without retries, to catch a tool that exits before the rollout is done.
  const checks = [...byCollection(place, ever)].map(async ([path, known]) => {
    const live = (await list<Live>(place, path + NOT_THE_CROWD)).filter(({ metadata }) => !metadata.deletionTimestamp);
    const expected = wantedByCollection.get(path) ?? [];
    const knownNames = new Set(names(known));
    const present = names(live).filter((name) => knownNames.has(name));
    deepStrictEqual({ [path]: present }, { [path]: names(expected) });
    if (path.endsWith('/deployments')) checkRollouts(live as V1Deployment[], expected as V1Deployment[]);
    if (path.endsWith('/configmaps')) checkData(live as V1ConfigMap[], expected as V1ConfigMap[]);
  });
  await Promise.all(checks);
}

/** Counts the revisions that davit has stored in the namespace. A large revision takes several Secrets. */
export async function countRevisions(place: Place): Promise<number> {
  const path = `${collectionOf(place, { apiVersion: 'v1', kind: 'Secret' })}?labelSelector=davit.dev/history`;
  const parts = await list<V1Secret>(place, path);
  return new Set(parts.map(({ metadata }) => metadata!.labels!['davit.dev/revision'])).size;
}

function checkData(live: V1ConfigMap[], wanted: V1ConfigMap[]): void {
  const contentOf = ({ data, binaryData }: V1ConfigMap) => ({ data, binaryData });
  const liveContent = new Map(live.map((configMap) => [configMap.metadata!.name, contentOf(configMap)]));
  // Report names only: a diff of the data could be megabytes long.
  const withWrongData = wanted
    .filter((configMap) => !isDeepStrictEqual(liveContent.get(configMap.metadata!.name), contentOf(configMap)))
    .map(({ metadata }) => metadata!.name);
  deepStrictEqual({ withWrongData }, { withWrongData: [] });
}

function checkRollouts(live: V1Deployment[], wanted: V1Deployment[]): void {
  const imageOf = (deployment?: V1Deployment) => deployment?.spec?.template.spec?.containers[0]?.image;
  for (const deployment of live) {
    const { name, generation } = deployment.metadata!;
    const { observedGeneration, replicas, updatedReplicas, availableReplicas } = deployment.status!;
    const image = imageOf(wanted.find(({ metadata }) => metadata?.name === name));
    deepStrictEqual(
      { name, image: imageOf(deployment), observedGeneration, counts: [replicas, updatedReplicas, availableReplicas] },
      { name, image, observedGeneration: generation, counts: [REPLICAS, REPLICAS, REPLICAS] },
    );
  }
}

/** Names the objects, except the ServiceAccount and ConfigMap that Kubernetes recreates in every namespace. */
function leftovers(objects: Live[]): string[] {
  return names(objects).filter((name) => name !== 'default' && name !== 'kube-root-ca.crt');
}

function names(objects: Live[]): string[] {
  return objects.map(({ metadata }) => metadata.name).sort();
}

function byCollection(place: Place, manifests: Manifest[]): Map<string, Manifest[]> {
  const collections = new Map<string, Manifest[]>();
  for (const manifest of manifests) {
    const path = collectionOf(place, manifest);
    if (!collections.has(path)) collections.set(path, []);
    collections.get(path)!.push(manifest);
  }
  return collections;
}
