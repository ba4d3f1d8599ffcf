import { deepStrictEqual } from 'node:assert';
import type { V1Deployment } from '@kubernetes/client-node';
import { eventually } from '../sandbox/eventually.ts';
import { CROWD_LABEL } from './crowds.ts';
import { collectionOf, list, type Place, send } from './place.ts';
import { type Manifest, REPLICAS } from './workload.ts';

type Live = { metadata: { name: string; deletionTimestamp?: string } };

const NOT_THE_CROWD = `?labelSelector=!${CROWD_LABEL}`;

/** Leftovers would slow later runs. Deleting the namespace would too: that work starts seconds later. */
export async function emptyNamespace(place: Place, manifests: Manifest[]): Promise<void> {
  const configMaps = collectionOf(place, { apiVersion: 'v1', kind: 'ConfigMap' });
  const pods = collectionOf(place, { apiVersion: 'v1', kind: 'Pod' });
  const replicaSets = collectionOf(place, { apiVersion: 'apps/v1', kind: 'ReplicaSet' });
  // The ConfigMaps include davit's record, also of a release that has none of its own.
  const paths = new Set([...byCollection(place, manifests).keys(), configMaps, replicaSets, pods]);
  for (const path of paths) await send(place, 'DELETE', path + NOT_THE_CROWD);
  await eventually(async () => {
    for (const path of paths) deepStrictEqual(leftovers(await list<Live>(place, path + NOT_THE_CROWD)), []);
  }, 60_000);
}

/** Throws unless, of all the objects that were ever deployed, exactly `wanted` are there and rolled out. */
export async function checkState(place: Place, wanted: Manifest[], ever: Manifest[]) {
  const wantedByCollection = byCollection(place, wanted);
  // All at once and with no retry, so that a tool that returned early is caught.
  const checks = [...byCollection(place, ever)].map(async ([path, known]) => {
    const live = (await list<Live>(place, path + NOT_THE_CROWD)).filter(({ metadata }) => !metadata.deletionTimestamp);
    const expected = wantedByCollection.get(path) ?? [];
    const knownNames = new Set(names(known));
    const present = names(live).filter((name) => knownNames.has(name));
    deepStrictEqual({ [path]: present }, { [path]: names(expected) });
    if (path.endsWith('/deployments')) checkRollouts(live as V1Deployment[], expected as V1Deployment[]);
  });
  await Promise.all(checks);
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

/** All but the two objects that the controllers put back in every namespace. */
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
