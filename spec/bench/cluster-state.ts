import { deepStrictEqual } from 'node:assert';
import type { V1Deployment } from '@kubernetes/client-node';
import { eventually } from '../sandbox/eventually.ts';
import type { Sandbox } from '../sandbox/index.ts';
import { type Manifest, REPLICAS } from './workload.ts';

type Live = { metadata: { name: string; deletionTimestamp?: string } };

export async function createNamespace(sandbox: Sandbox, name: string): Promise<void> {
  await sandbox.request('POST', '/api/v1/namespaces', { metadata: { name } });
  await eventually(async () => {
    deepStrictEqual((await sandbox.request('GET', `/api/v1/namespaces/${name}/serviceaccounts/default`)).status, 200);
  });
}

/** Leftovers would slow later runs. Deleting the namespace would too: that work starts seconds later. */
export async function emptyNamespace(sandbox: Sandbox, namespace: string, manifests: Manifest[]): Promise<void> {
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  const replicaSets = `/apis/apps/v1/namespaces/${namespace}/replicasets`;
  for (const path of [...byCollection(namespace, manifests).keys(), replicaSets, pods]) {
    await sandbox.request('DELETE', path);
  }
  await eventually(async () => deepStrictEqual((await list(sandbox, pods)).length, 0), 60_000);
}

/** Throws unless, of all the objects that were ever deployed, exactly `wanted` are there and rolled out. */
export async function checkState(sandbox: Sandbox, namespace: string, wanted: Manifest[], ever: Manifest[]) {
  const wantedByCollection = byCollection(namespace, wanted);
  // All at once and with no retry, so that a tool that returned early is caught.
  const checks = [...byCollection(namespace, ever)].map(async ([path, known]) => {
    const live = (await list(sandbox, path)).filter(({ metadata }) => !metadata.deletionTimestamp);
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

async function list(sandbox: Sandbox, path: string): Promise<Live[]> {
  return (await sandbox.request<{ items: Live[] }>('GET', path)).body.items;
}

function names(objects: Live[]): string[] {
  return objects.map(({ metadata }) => metadata.name).sort();
}

function byCollection(namespace: string, manifests: Manifest[]): Map<string, Manifest[]> {
  const collections = new Map<string, Manifest[]>();
  for (const manifest of manifests) {
    const { apiVersion, kind } = manifest;
    const plural = kind.toLowerCase() + (kind.endsWith('s') ? 'es' : 's');
    const path = `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${namespace}/${plural}`;
    if (!collections.has(path)) collections.set(path, []);
    collections.get(path)!.push(manifest);
  }
  return collections;
}
