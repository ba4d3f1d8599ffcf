import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterError } from '../errors.ts';
import { hasStatus, ignoring, isDeniedByRbac } from '../kube/api-error.ts';
import type { Client, Lister, Query } from '../kube/client.ts';
import {
  type Lookup,
  lookupKey,
  type LookupResult,
  type LookupResults,
  WORKLOAD_KINDS,
} from '../plan/cluster-state.ts';
import type { UserInfo } from '../plan/prune/own-access.ts';
import { type Discovery, preferredApis } from '../resource/discovery.ts';
import { type ApiResource, coreApi, kindKey } from '../resource/identity.ts';
import { liveObject, referenceTo } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { findNeighbours } from './neighbours.ts';
import { sharingLists } from './shared-lists.ts';

/** How long `cachedLookups` reuses a result, so that deletions in quick succession share their lists. */
const RECENT_MS = 1000;

interface Sources {
  readonly client: Client;
  readonly discovery: Discovery;
  readonly list: Lister;
}

/**
 * Runs the lookups that the guards need. A list that fails is reported in the result, and is never treated as empty.
 */
export async function runLookups(
  client: Client,
  discovery: Discovery,
  lookups: readonly Lookup[],
): Promise<LookupResults> {
  return new Map(await Promise.all(startLookups(client, discovery, lookups)));
}

/** Like `runLookups`, but omits lookups that take longer than `seconds`. */
export async function runLookupsWithin(
  seconds: number,
  client: Client,
  discovery: Discovery,
  lookups: readonly Lookup[],
): Promise<LookupResults> {
  const lookupResults = new Map<string, LookupResult>();
  const pending = startLookups(client, discovery, lookups).map(async (entry) => lookupResults.set(...(await entry)));
  await Promise.race([Promise.allSettled(pending), sleep(seconds * 1000, undefined, { ref: false })]);
  return new Map(lookupResults);
}

function startLookups(
  client: Client,
  discovery: Discovery,
  lookups: readonly Lookup[],
): Promise<[string, LookupResult]>[] {
  const distinct = new Map(lookups.map((lookup) => [lookupKey(lookup), lookup]));
  const namespaces = new Set(lookups.flatMap((lookup) => ('namespace' in lookup ? lookup.namespace : [])));
  const sources = { client, discovery, list: sharingLists(client, namespaces.size) };
  return [...distinct].map(async ([key, lookup]): Promise<[string, LookupResult]> => [
    key,
    await runLookup(sources, lookup),
  ]);
}

async function runLookup({ client, discovery, list }: Sources, lookup: Lookup): Promise<LookupResult> {
  const apis = preferredApis(discovery);
  switch (lookup.about) {
    case 'workloads': {
      const kinds = apis.filter((api) => WORKLOAD_KINDS.includes(kindKey(api)));
      return listAll(
        list,
        kinds.map((api) => ({ api, namespace: lookup.namespace })),
      );
    }
    case 'users': {
      const kinds = apis.filter((api) => lookup.kinds.includes(kindKey(api)));
      return listAll(
        list,
        kinds.map((api) => ({ api, namespace: '' })),
      );
    }
    case 'neighbours':
      return findNeighbours(list, discovery, lookup);
    case 'contents': {
      // Run discovery again, since this run may have changed CRDs. A deleted CRD stays in it briefly, and gives 404.
      const current = await client.discover();
      const kinds = preferredApis(current).filter(
        (api) => isNamespaceContent(api) && !current.staleGroups.has(api.group),
      );
      const queries = kinds.map((api) => ({ api, namespace: lookup.namespace, metadataOnly: true }));
      const { objects, failures } = await listAll(list, queries, [404]);
      const unavailable = [...current.staleGroups].map((group) => `the API ${group} is not answering`);
      return { objects, failures: [...failures, ...unavailable] };
    }
    case 'tokens':
      return listTokens(list, lookup.namespace);
    case 'objects': {
      const { api, namespace, selector } = lookup;
      // A 404 means no objects: the kind's CRD may be in the input, and not be installed yet.
      return listOne(list, { api, namespace, labelSelector: formatSelector(selector) || undefined }, [404]);
    }
    case 'instances': {
      const api = apis.find(({ plural, group }) => `${plural}.${group}` === lookup.crdName);
      // Custom resources stay in storage when their CRD serves no version, so this does not mean that there are none.
      if (api === undefined) return { objects: [], failures: ['the server serves no version of its kind'] };
      return listAll(list, [{ api, namespace: '', metadataOnly: true }]);
    }
    case 'crd':
      return readCrd(client, discovery, lookup.crdName);
  }
}

async function listTokens(list: Lister, namespace: string): Promise<LookupResult> {
  const fieldSelector = 'type=kubernetes.io/service-account-token';
  const query = { api: coreApi('Secret'), namespace, metadataOnly: true, fieldSelector };
  const isForbidden = await list(query).then(() => false, isDeniedByRbac);
  if (!isForbidden) return listOne(list, query);
  const reason = `the right to list secrets in ${namespace} is missing`;
  return { objects: [], failures: [], unlistedKinds: [{ reason, isForbidden: true, isNeeded: true }] };
}

async function readCrd(client: Client, { kinds }: Discovery, name: string): Promise<LookupResult> {
  const [api] = kinds.get('CustomResourceDefinition.apiextensions.k8s.io') ?? [];
  try {
    const object = api && (await client.get(referenceTo(api, '', name), { metadataOnly: true }));
    return { objects: api && object ? [liveObject(api, object)] : [], failures: [] };
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return { objects: [], failures: [error.message] };
  }
}

function isNamespaceContent({ namespaced, verbs, kind }: ApiResource): boolean {
  return namespaced && verbs.includes('list') && verbs.includes('delete') && kind !== 'Event';
}

async function listAll(
  list: Lister,
  queries: readonly Query[],
  emptyStatuses: readonly number[] = [],
): Promise<LookupResult> {
  const results = await Promise.all(queries.map((query) => listOne(list, query, emptyStatuses)));
  return {
    objects: results.flatMap(({ objects }) => objects),
    failures: results.flatMap(({ failures }) => failures),
  };
}

async function listOne(list: Lister, query: Query, emptyStatuses: readonly number[] = []): Promise<LookupResult> {
  try {
    const { items } = await list(query);
    return { objects: items.map((object) => liveObject(query.api, object)), failures: [] };
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    return { objects: [], failures: hasStatus(error, ...emptyStatuses) ? [] : [error.message] };
  }
}

/** Returns the authenticated user, or undefined if the server forbids or lacks SelfSubjectReview. */
export async function currentUser({ transport }: Client): Promise<UserInfo | undefined> {
  const review = await transport
    .send<{ status: { userInfo: UserInfo } }>({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: JSON.stringify({ apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' }),
    })
    .catch(ignoring(403, 404));
  return review?.body.status.userInfo;
}

/** Returns a function like `runLookups` that reuses its last result while that is recent and covers the lookups. */
export function cachedLookups(
  client: Client,
  discovery: Discovery,
): (lookups: readonly Lookup[]) => Promise<LookupResults> {
  let last:
    | { readonly keys: ReadonlySet<string>; readonly lookupResults: Promise<LookupResults>; expiresAt: number }
    | undefined;
  return (lookups) => {
    const keys = new Set(lookups.map(lookupKey));
    if (last && Date.now() < last.expiresAt && keys.isSubsetOf(last.keys)) return last.lookupResults;
    const lookupResults = runLookups(client, discovery, lookups).finally(
      () => (current.expiresAt = Date.now() + RECENT_MS),
    );
    const current = { keys, lookupResults, expiresAt: Infinity };
    last = current;
    return lookupResults;
  };
}
