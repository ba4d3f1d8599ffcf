import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterError } from '../errors.ts';
import { isCustom } from '../kinds/index.ts';
import { IRREPLACEABLE_KINDS, isIrreplaceable } from '../kinds/irreplaceable.ts';
import { canRefer } from '../kinds/references.ts';
import { hasStatus, lacksRights } from '../kube/api-error.ts';
import type { List, Lister, Query } from '../kube/client.ts';
import type { LookupResult, Gap, Lookup } from '../plan/cluster-state.ts';
import { type Discovery, preferredApis } from '../resource/discovery.ts';
import { type ApiResource, kindKey, typeOf } from '../resource/identity.ts';
import { type LiveObject, liveObject } from '../resource/resource.ts';

type Neighbours = Lookup & { about: 'neighbours' };

interface KindListing {
  readonly objects: readonly LiveObject[];
  readonly failure?: Omit<Gap, 'isNeeded'>;
}

/** Where data is, and so where the objects that people keep nearly always are. */
const DATA_KINDS = [...IRREPLACEABLE_KINDS, 'Secret', 'ConfigMap'];

/** Kubernetes makes these in large numbers. They are listed only if one of them owns something irreplaceable. */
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

/** An aggregated API that is down must not hold up every prune in the cluster for a minute. */
const CUSTOM_KIND_SECONDS = 10;

/** Lists what a leaving object may own, and what may refer to it. An empty namespace stands for the whole cluster. */
export async function findNeighbours(list: Lister, discovery: Discovery, lookup: Neighbours): Promise<LookupResult> {
  const apis = preferredApis(discovery).filter((api) => mayHaveOwners(api, lookup, discovery));
  const isListedFirst = (api: ApiResource): boolean =>
    lookup.kinds === 'data' ? DATA_KINDS.includes(kindKey(api)) : !BULK_KINDS.includes(kindKey(api));
  const listings = new Map<string, KindListing>();
  const neededKinds = new Set(DATA_KINDS);
  const objects = (): LiveObject[] => [...listings.values()].flatMap((listing) => listing.objects);

  // Each round adds the kinds that stand between an irreplaceable object and its topmost owner.
  for (let unlisted = apis.filter(isListedFirst); unlisted.length > 0;) {
    await Promise.all(unlisted.map(async (api) => listings.set(kindKey(api), await listKind(list, api, lookup))));
    for (const kind of kindsOwningIrreplaceables(objects())) neededKinds.add(kind);
    unlisted = apis.filter((api) => neededKinds.has(kindKey(api)) && !listings.has(kindKey(api)));
  }
  const gaps = [...listings].flatMap(([kind, { failure }]) =>
    failure ? [{ ...failure, isNeeded: neededKinds.has(kind) }] : [],
  );
  return { objects: objects(), failures: [], gaps };
}

function mayHaveOwners(api: ApiResource, { namespace }: Neighbours, { staleGroups }: Discovery): boolean {
  const isStored = api.verbs.includes('list') && api.verbs.includes('delete');
  return isStored && (api.namespaced || namespace === '') && !staleGroups.has(api.group);
}

function kindsOwningIrreplaceables(objects: readonly LiveObject[]): string[] {
  const byUid = new Map(objects.map((live) => [live.object.metadata.uid, live]));
  const kinds = new Set<string>();
  const chain = new Set(objects.filter(({ object }) => object.metadata.ownerReferences).filter(isIrreplaceable));
  // The set grows as it is walked.
  for (const { object } of chain) {
    for (const reference of object.metadata.ownerReferences ?? []) {
      kinds.add(kindKey(typeOf(reference)));
      const owner = byUid.get(reference.uid);
      if (owner) chain.add(owner);
    }
  }
  return [...kinds];
}

async function listKind(list: Lister, api: ApiResource, { namespace, kinds }: Neighbours): Promise<KindListing> {
  const needsReferences = kinds === 'all' && namespace !== '' && canRefer(api);
  try {
    const { items } = isCustom(api)
      ? await Promise.race([listCustomKind(list, { api, namespace }, needsReferences), giveUpOn(api)])
      : await list({ api, namespace, metadataOnly: !needsReferences });
    return { objects: items.map((object) => liveObject(api, object)) };
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    // This run may have pruned the kind's CRD since it read the server's discovery.
    if (hasStatus(error, 404)) return { objects: [] };
    const isForbidden = lacksRights(error);
    const where = namespace === '' ? 'in the whole cluster' : `in ${namespace}`;
    const right = `the right to list ${[api.plural, api.group].filter(Boolean).join('.')} ${where} is missing`;
    return { objects: [], failure: { isForbidden, reason: isForbidden ? right : error.message } };
  }
}

/** Scanners and other operators make thousands of large reports. A kind that has only such objects is not read in full. */
async function listCustomKind(list: Lister, query: Query, needsReferences: boolean): Promise<List> {
  const brief = await list({ ...query, metadataOnly: true });
  const isBulk =
    brief.items.length > MAX_OWNED_OBJECTS && brief.items.every(({ metadata }) => metadata.ownerReferences);
  return needsReferences && brief.items.length > 0 && !isBulk ? list(query) : brief;
}

async function giveUpOn(api: ApiResource): Promise<never> {
  await sleep(CUSTOM_KIND_SECONDS * 1000, undefined, { ref: false });
  throw new ClusterError(`the list of ${kindKey(api)} did not come within ${CUSTOM_KIND_SECONDS}s`);
}
