import { ClusterError } from '../errors.ts';
import type { Client, List, Lister, Query } from '../kube/client.ts';
import type { Snapshot } from '../plan/cluster-state.ts';
import type { Discovery } from '../resource/discovery.ts';
import type { StoredObject } from '../resource/object.ts';
import { isMember, type ReleaseId, releaseLabels } from '../resource/ownership-marks.ts';
import { HISTORY_LABEL, liveObject, type LiveObject, referenceTo } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { MAX_SINGLE_READS, type MemberQueries, type ScopeQuery } from './list-queries.ts';

type PartialSnapshot = Partial<Snapshot>;

/** Lists the members of a release. The number of requests grows with its kinds, and not with its objects. */
export async function listMembers(
  client: Client,
  discovery: Discovery,
  release: ReleaseId,
  queries: MemberQueries,
  list: Lister = (query) => client.list(query),
): Promise<Snapshot> {
  const parts: PartialSnapshot[] = await Promise.all([
    ...queries.scopes.map((scope) => observeScope(release, scope, list(membersQuery(release, scope)))),
    ...autoscalerQueries(discovery, queries).map(async (query) => {
      const { items } = await list(query);
      return { autoscalers: items.map((object) => liveObject(query.api, object)) };
    }),
  ]);
  return mergeSnapshots(parts);
}

function mergeSnapshots(parts: readonly PartialSnapshot[]): Snapshot {
  return {
    members: parts.flatMap(({ members = [] }) => members),
    unownedObjects: parts.flatMap(({ unownedObjects = [] }) => unownedObjects),
    autoscalers: parts.flatMap(({ autoscalers = [] }) => autoscalers),
    listings: parts.flatMap(({ listings = [] }) => listings),
    unreadable: parts.flatMap(({ unreadable = [] }) => unreadable),
  };
}

/** Returns the list requests that `listMembers` makes for these queries. */
export function queriesOf(discovery: Discovery, release: ReleaseId, queries: MemberQueries): Query[] {
  return [...queries.scopes.map((scope) => membersQuery(release, scope)), ...autoscalerQueries(discovery, queries)];
}

function membersQuery(release: ReleaseId, { api, namespace, metadataOnly }: ScopeQuery): Query {
  return { api, namespace, metadataOnly, labelSelector: formatSelector(releaseLabels(release)) };
}

function autoscalerQueries({ kinds }: Discovery, { autoscalerNamespaces }: MemberQueries): Query[] {
  const [api] = kinds.get('HorizontalPodAutoscaler.autoscaling') ?? [];
  return api ? autoscalerNamespaces.map((namespace) => ({ api, namespace })) : [];
}

function observeScope(release: ReleaseId, scope: ScopeQuery, listing: Promise<List>): Promise<PartialSnapshot> {
  const { api, namespace } = scope;
  return unlessUnreadable(scope, async () => {
    const list = await listing;
    const members = list.items.map((object) => liveObject(api, object)).filter((live) => isMember(live, release));
    return { members, listings: [{ api, namespace, ...list }] };
  });
}

/**
 * Adds to the snapshot the objects that have the names in these scopes. Returns the same snapshot if there are none.
 */
export async function findUnownedObjects(
  client: Client,
  snapshot: Snapshot,
  scopes: readonly ScopeQuery[],
): Promise<Snapshot> {
  const find = (scope: ScopeQuery): Promise<PartialSnapshot> =>
    /** Runs `read`. If the cluster returns an error, reports the scope as unreadable instead of throwing. */
    unlessUnreadable(scope, async () => ({ unownedObjects: await findByName(client, scope) }));
  const parts = await Promise.all(scopes.map(find));
  const hasFoundAny = parts.some(({ unownedObjects, unreadable }) => unownedObjects?.length || unreadable);
  return hasFoundAny ? mergeSnapshots([...parts, snapshot]) : snapshot;
}

async function unlessUnreadable(
  { api, namespace }: ScopeQuery,
  read: () => Promise<PartialSnapshot>,
): Promise<PartialSnapshot> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    return { unreadable: [{ scope: { group: api.group, kind: api.kind, namespace }, reason: error.message }] };
  }
}

async function findByName(client: Client, scope: ScopeQuery): Promise<LiveObject[]> {
  const { api, namespace, metadataOnly, names } = scope;
  const read = (name: string): Promise<StoredObject | undefined> =>
    client.get(referenceTo(api, namespace, name), { metadataOnly });
  const wanted = new Set(names);
  // Revisions can be many megabytes, and no object of the input can have the name of one.
  const withoutRevisions = api.kind === 'Secret' ? `!${HISTORY_LABEL}` : undefined;
  const objects =
    names.length <= MAX_SINGLE_READS
      ? await Promise.all(names.map(read))
      : (await client.list({ api, namespace, metadataOnly, labelSelector: withoutRevisions })).items;
  return objects.flatMap((object) => (object && wanted.has(object.metadata.name) ? [liveObject(api, object)] : []));
}
