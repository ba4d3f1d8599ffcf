import { randomBytes } from 'node:crypto';
import { eventually } from '../sandbox/eventually.ts';
import { type Sandbox, startSandbox } from '../sandbox/index.ts';
import type { Manifest } from './workload.ts';

/** Where a tool deploys, and how it gets there. */
export type Place = { sandbox: Sandbox; kubeconfig: string; namespace: string };

/** On a sandbox of its own, so that no measurement is slowed by what an earlier one left. */
export async function withSandbox<T>(use: (sandbox: Sandbox) => Promise<T>): Promise<T> {
  const sandbox = await startSandbox();
  try {
    return await use(sandbox);
  } finally {
    await sandbox.stop();
  }
}

export async function newPlace(
  sandbox: Sandbox,
  kubeconfig = sandbox.kubeconfig,
  namespace = `bench-${randomBytes(4).toString('hex')}`,
): Promise<Place> {
  const place = { sandbox, kubeconfig, namespace };
  await send(place, 'POST', '/api/v1/namespaces', { metadata: { name: place.namespace } });
  await eventually(() => send(place, 'GET', `/api/v1/namespaces/${place.namespace}/serviceaccounts/default`));
  return place;
}

export function collectionOf({ namespace }: Place, { apiVersion, kind }: Pick<Manifest, 'apiVersion' | 'kind'>) {
  const scope = kind === 'CustomResourceDefinition' ? '' : `/namespaces/${namespace}`;
  const plural = kind.toLowerCase() + (kind.endsWith('s') ? 'es' : 's');
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${scope}/${plural}`;
}

export function pathOf(place: Place, manifest: Manifest): string {
  return `${collectionOf(place, manifest)}/${manifest.metadata.name}`;
}

export async function create(place: Place, manifest: Manifest): Promise<void> {
  await send(place, 'POST', collectionOf(place, manifest), manifest);
}

export async function list<Item>(place: Place, path: string): Promise<Item[]> {
  return (await send<{ items: Item[] }>(place, 'GET', path)).items;
}

/** Sends a request to the API server, and throws unless it succeeds. */
export async function send<Body>({ sandbox }: Place, method: string, path: string, payload?: unknown): Promise<Body> {
  const { status, body } = await sandbox.request<Body>(method, path, payload);
  if (status >= 300) throw new Error(`${method} ${path} was answered with ${status}: ${JSON.stringify(body)}`);
  return body;
}
