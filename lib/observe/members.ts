import { ClusterError } from '../errors.ts';
import type { Client, List, Lister, Query } from '../kube/client.ts';
import type { Snapshot } from '../plan/cluster-state.ts';
import type { Discovery } from '../resource/discovery.ts';
import type { StoredObject } from '../resource/object.ts';
import { isMember, type ReleaseId, releaseLabels } from '../resource/ownership-marks.ts';
import { type LiveObject, liveObject, referenceTo } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { MAX_SINGLE_READS, type MemberQueries, type ScopeQuery } from './list-queries.ts';

type Part = Partial<Snapshot>;

/** Reads the members of a release, in a number of requests that grows with its kinds, not its objects. */
export async function listMembers(
  client: Client,
  discovery: Discovery,
  release: ReleaseId,
  queries: MemberQueries,
  list: Lister = (query) => client.list(query),
): Promise<Snapshot> {
  const parts: Part[] = await Promise.all([
    ...queries.scopes.map((scope) => observeScope(release, scope, list(membersQuery(release, scope)))),
    ...autoscalerQueries(discovery, queries).map(async (query) => {
      const { items } = await list(query);
      return { autoscalers: items.map((object) => liveObject(query.api, object)) };
    }),
  ]);
  return joined(parts);
}

function joined(parts: readonly Part[]): Snapshot {
  return {
    members: parts.flatMap(({ members = [] }) => members),
    unownedObjects: parts.flatMap(({ unownedObjects = [] }) => unownedObjects),
    autoscalers: parts.flatMap(({ autoscalers = [] }) => autoscalers),
    listings: parts.flatMap(({ listings = [] }) => listings),
    unreadable: parts.flatMap(({ unreadable = [] }) => unreadable),
  };
}

/** The lists that `listMembers` starts with. */
export function queriesOf(discovery: Discovery, release: ReleaseId, queries: MemberQueries): Query[] {
  return [...queries.scopes.map((scope) => membersQuery(release, scope)), ...autoscalerQueries(discovery, queries)];
}

function membersQuery(release: ReleaseId, { api, namespace, metadataOnly }: ScopeQuery): Query {
  return { api, namespace, metadataOnly, labelSelector: formatSelector(releaseLabels(release)) };
}

function autoscalerQueries({ kinds }: Discovery, { autoscaled }: MemberQueries): Query[] {
  const [api] = kinds.get('HorizontalPodAutoscaler.autoscaling') ?? [];
  return api ? autoscaled.map((namespace) => ({ api, namespace })) : [];
}

function observeScope(release: ReleaseId, scope: ScopeQuery, listing: Promise<List>): Promise<Part> {
  const { api, namespace } = scope;
  return unlessUnreadable(scope, async () => {
    const list = await listing;
    const members = list.items.map((object) => liveObject(api, object)).filter((live) => isMember(live, release));
    return { members, listings: [{ api, namespace, ...list }] };
  });
}

/** The snapshot with the objects outside the release that have the names in these scopes. The same, if there are none. */
export async function findUnownedObjects(
  client: Client,
  snapshot: Snapshot,
  scopes: readonly ScopeQuery[],
): Promise<Snapshot> {
  const find = (scope: ScopeQuery): Promise<Part> =>
    unlessUnreadable(scope, async () => ({ unownedObjects: await findByName(client, scope) }));
  const parts = await Promise.all(scopes.map(find));
  const isNews = parts.some(({ unownedObjects, unreadable }) => unownedObjects?.length || unreadable);
  return isNews ? joined([...parts, snapshot]) : snapshot;
}

async function unlessUnreadable({ api, namespace }: ScopeQuery, read: () => Promise<Part>): Promise<Part> {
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
  const objects =
    names.length <= MAX_SINGLE_READS
      ? await Promise.all(names.map(read))
      : (await client.list({ api, namespace, metadataOnly })).items;
  return objects.flatMap((object) => (object && wanted.has(object.metadata.name) ? [liveObject(api, object)] : []));
}
