import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterError } from '../errors.ts';
import { isCustom } from '../kinds/index.ts';
import { IRREPLACEABLE_KINDS, isIrreplaceable } from '../kinds/irreplaceable.ts';
import { canHaveReferences } from '../kinds/references.ts';
import { hasStatus, isDeniedByRbac } from '../kube/api-error.ts';
import type { List, Lister, Query } from '../kube/client.ts';
import type { LookupResult, UnlistedKind, Lookup } from '../plan/cluster-state.ts';
import { type Discovery, preferredApis } from '../resource/discovery.ts';
import { type ApiResource, kindKey, groupVersionKindOf } from '../resource/identity.ts';
import { type LiveObject, liveObject } from '../resource/resource.ts';

type Neighbours = Lookup & { about: 'neighbours' };

interface KindListing {
  readonly objects: readonly LiveObject[];
  readonly failure?: Omit<UnlistedKind, 'isNeeded'>;
}

/** The kinds that hold data. Nearly every object with a keep mark is of one of these. */
const DATA_KINDS = [...IRREPLACEABLE_KINDS, 'Secret', 'ConfigMap'];

/** Kubernetes creates these in large numbers. They are listed only if one of them owns an irreplaceable object. */
const BULK_KINDS = [
  'Pod',
  'Node',
  'Event',
  'Event.events.k8s.io',
  'Endpoints',
  'EndpointSlice.discovery.k8s.io',
  'ReplicaSet.apps',
  'ControllerRevision.apps',
  'Lease.coordination.k8s.io',
  'CSIStorageCapacity.storage.k8s.io',
];

const MAX_OWNED_OBJECTS = 200;

/** The time limit for listing a custom kind. An aggregated API that is down must not delay every prune by a minute. */
const CUSTOM_KIND_SECONDS = 10;

/**
 * Lists the objects that a leaving object may own, or that may refer to it. An empty namespace means the whole cluster.
 */
export async function findNeighbours(list: Lister, discovery: Discovery, lookup: Neighbours): Promise<LookupResult> {
  const apis = preferredApis(discovery).filter((api) => mayHaveOwners(api, lookup, discovery));
  const isListedFirst = (api: ApiResource): boolean =>
    lookup.kinds === 'data' ? DATA_KINDS.includes(kindKey(api)) : !BULK_KINDS.includes(kindKey(api));
  const listings = new Map<string, KindListing>();
  const neededKinds = new Set(DATA_KINDS);
  const objects = (): LiveObject[] => [...listings.values()].flatMap((listing) => listing.objects);

  // Each round lists the kinds of the next owners up, from each irreplaceable object to its topmost owner.
  for (let unlisted = apis.filter(isListedFirst); unlisted.length > 0;) {
    await Promise.all(unlisted.map(async (api) => listings.set(kindKey(api), await listKind(list, api, lookup))));
    for (const kind of kindsOwningIrreplaceables(objects())) neededKinds.add(kind);
    unlisted = apis.filter((api) => neededKinds.has(kindKey(api)) && !listings.has(kindKey(api)));
  }
  const unlistedKinds = [...listings].flatMap(([kind, { failure }]) =>
    failure ? [{ ...failure, isNeeded: neededKinds.has(kind) }] : [],
  );
  return { objects: objects(), failures: [], unlistedKinds };
}

function mayHaveOwners(api: ApiResource, { namespace }: Neighbours, { staleGroups }: Discovery): boolean {
  const isStored = api.verbs.includes('list') && api.verbs.includes('delete');
  return isStored && (api.namespaced || namespace === '') && !staleGroups.has(api.group);
}

function kindsOwningIrreplaceables(objects: readonly LiveObject[]): string[] {
  const byUid = new Map(objects.map((live) => [live.object.metadata.uid, live]));
  const kinds = new Set<string>();
  const chain = new Set(objects.filter(({ object }) => object.metadata.ownerReferences).filter(isIrreplaceable));
  // The loop adds owners to the set, and so visits them too.
  for (const { object } of chain) {
    for (const reference of object.metadata.ownerReferences ?? []) {
      kinds.add(kindKey(groupVersionKindOf(reference)));
      const owner = byUid.get(reference.uid);
      if (owner) chain.add(owner);
    }
  }
  return [...kinds];
}

async function listKind(list: Lister, api: ApiResource, { namespace, kinds }: Neighbours): Promise<KindListing> {
  const needsReferences = kinds === 'all' && namespace !== '' && canHaveReferences(api);
  try {
    const { items } = isCustom(api)
      ? await Promise.race([listCustomKind(list, { api, namespace }, needsReferences), listTimeout(api)])
      : await list({ api, namespace, metadataOnly: !needsReferences });
    return { objects: items.map((object) => liveObject(api, object)) };
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    // This run may have pruned the kind's CRD since it ran discovery.
    if (hasStatus(error, 404)) return { objects: [] };
    const isForbidden = isDeniedByRbac(error);
    const where = namespace === '' ? 'in the whole cluster' : `in ${namespace}`;
    const right = `the right to list ${[api.plural, api.group].filter(Boolean).join('.')} ${where} is missing`;
    return { objects: [], failure: { isForbidden, reason: isForbidden ? right : error.message } };
  }
}

/**
 * Lists a custom kind, in full only if its references are needed. A kind with very many objects that all have owners is
 * never read in full, because scanners and other operators create thousands of large reports.
 */
async function listCustomKind(list: Lister, query: Query, needsReferences: boolean): Promise<List> {
  const metadataList = await list({ ...query, metadataOnly: true });
  const isBulk =
    metadataList.items.length > MAX_OWNED_OBJECTS &&
    metadataList.items.every(({ metadata }) => metadata.ownerReferences);
  return needsReferences && metadataList.items.length > 0 && !isBulk ? list(query) : metadataList;
}

async function listTimeout(api: ApiResource): Promise<never> {
  await sleep(CUSTOM_KIND_SECONDS * 1000, undefined, { ref: false });
  throw new ClusterError(`listing ${kindKey(api)} timed out after ${CUSTOM_KIND_SECONDS}s`);
}
