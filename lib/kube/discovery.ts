import { ClusterError } from '../errors.ts';
import type { Discovery } from '../resource/discovery.ts';
import { type ApiResource, kindKey } from '../resource/identity.ts';
import type { Transport } from './http/transport.ts';

interface DiscoveredResource {
  readonly resource: string;
  readonly responseKind?: { readonly kind: string };
  readonly scope: 'Namespaced' | 'Cluster';
  readonly verbs?: readonly string[];
  readonly subresources?: readonly { readonly subresource: string }[];
}

interface DiscoveredGroup {
  readonly metadata?: { readonly name?: string };
  /** The preferred version comes first. */
  readonly versions?: readonly {
    readonly version: string;
    readonly freshness?: 'Current' | 'Stale';
    readonly resources?: readonly DiscoveredResource[];
  }[];
}

const AGGREGATED = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .join(',');

/** Fetches every kind that the server serves, with two aggregated discovery requests. */
export async function discover(transport: Transport): Promise<Discovery> {
  const groups = await Promise.all(['/api', '/apis'].map((path) => readGroups(transport, path)));
  const kinds = new Map<string, ApiResource[]>();
  const staleGroups = new Set<string>();
  for (const { metadata, versions = [] } of groups.flat()) {
    const group = metadata?.name ?? '';
    for (const { version, freshness, resources = [] } of versions) {
      if (freshness === 'Stale') staleGroups.add(group);
      for (const api of resources.flatMap((resource) => apiResource(group, version, resource))) {
        kinds.getOrInsert(kindKey(api), []).push(api);
      }
    }
  }
  return { kinds, staleGroups };
}

async function readGroups(transport: Transport, path: string): Promise<readonly DiscoveredGroup[]> {
  const { body } = await transport.send<{ items?: DiscoveredGroup[] }>({ method: 'GET', path, accept: AGGREGATED });
  if (body.items) return body.items;
  throw new ClusterError("The server doesn't support aggregated discovery. davit needs Kubernetes 1.30 or later.");
}

function apiResource(group: string, version: string, discovered: DiscoveredResource): ApiResource[] {
  const { resource: plural, responseKind, scope, verbs = [], subresources = [] } = discovered;
  if (!responseKind?.kind) return [];
  const hasStatus = subresources.some(({ subresource }) => subresource === 'status');
  return [{ group, version, kind: responseKind.kind, plural, namespaced: scope === 'Namespaced', verbs, hasStatus }];
}

/** How long one discovery serves the releases of a cluster. */
const SHARED_FOR_MS = 5000;

/** Lets the releases of one run share a discovery, which is the largest response that each of them needs. */
export class DiscoveryCache {
  #latest: { readonly requestedAt: number; readonly discovery: Promise<Discovery> } | undefined;

  get(transport: Transport): Promise<Discovery> {
    if (this.#latest === undefined || Date.now() - this.#latest.requestedAt > SHARED_FOR_MS)
      this.#latest = { requestedAt: Date.now(), discovery: discover(transport) };
    return this.#latest.discovery;
  }

  clear(): void {
    this.#latest = undefined;
  }
}
