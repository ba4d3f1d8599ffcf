import { ClusterError } from '../errors.ts';
import type { Cluster, List, Lister, Query } from '../kube/client.ts';
import type { Snapshot } from '../plan/cluster-state.ts';
import type { Catalog } from '../resource/discovery.ts';
import type { StoredObject } from '../resource/object.ts';
import { isMember, type ReleaseId, releaseLabels } from '../resource/ownership-marks.ts';
import { type Live, liveObject, referenceTo } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { MAX_SINGLE_READS, type Survey, type SurveyedScope } from './list-queries.ts';

type Part = Partial<Snapshot>;

/** Reads the members of a release, in a number of requests that grows with its kinds, not its objects. */
export async function observe(
  cluster: Cluster,
  catalog: Catalog,
  release: ReleaseId,
  survey: Survey,
  list: Lister = (query) => cluster.list(query),
): Promise<Snapshot> {
  const parts: Part[] = await Promise.all([
    ...survey.scopes.map((scope) => observeScope(release, scope, list(membersQuery(release, scope)))),
    ...autoscalerQueries(catalog, survey).map(async (query) => {
      const { items } = await list(query);
      return { autoscalers: items.map((object) => liveObject(query.api, object)) };
    }),
  ]);
  return joined(parts);
}

function joined(parts: readonly Part[]): Snapshot {
  return {
    members: parts.flatMap(({ members = [] }) => members),
    namesakes: parts.flatMap(({ namesakes = [] }) => namesakes),
    autoscalers: parts.flatMap(({ autoscalers = [] }) => autoscalers),
    listings: parts.flatMap(({ listings = [] }) => listings),
    unreadable: parts.flatMap(({ unreadable = [] }) => unreadable),
  };
}

/** The lists that `observe` starts with. */
export function queriesOf(catalog: Catalog, release: ReleaseId, survey: Survey): Query[] {
  return [...survey.scopes.map((scope) => membersQuery(release, scope)), ...autoscalerQueries(catalog, survey)];
}

function membersQuery(release: ReleaseId, { api, namespace, metadataOnly }: SurveyedScope): Query {
  return { api, namespace, metadataOnly, labelSelector: formatSelector(releaseLabels(release)) };
}

function autoscalerQueries({ kinds }: Catalog, { autoscaled }: Survey): Query[] {
  const [api] = kinds.get('HorizontalPodAutoscaler.autoscaling') ?? [];
  return api ? autoscaled.map((namespace) => ({ api, namespace })) : [];
}

function observeScope(release: ReleaseId, scope: SurveyedScope, listing: Promise<List>): Promise<Part> {
  const { api, namespace } = scope;
  return unlessUnreadable(scope, async () => {
    const list = await listing;
    const members = list.items.map((object) => liveObject(api, object)).filter((live) => isMember(live, release));
    return { members, listings: [{ api, namespace, ...list }] };
  });
}

/** The snapshot with the objects outside the release that have the names in these scopes. The same, if there are none. */
export async function withNamesakes(
  cluster: Cluster,
  snapshot: Snapshot,
  scopes: readonly SurveyedScope[],
): Promise<Snapshot> {
  const find = (scope: SurveyedScope): Promise<Part> =>
    unlessUnreadable(scope, async () => ({ namesakes: await findByName(cluster, scope) }));
  const parts = await Promise.all(scopes.map(find));
  const isNews = parts.some(({ namesakes, unreadable }) => namesakes?.length || unreadable);
  return isNews ? joined([...parts, snapshot]) : snapshot;
}

async function unlessUnreadable({ api, namespace }: SurveyedScope, read: () => Promise<Part>): Promise<Part> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    return { unreadable: [{ scope: { group: api.group, kind: api.kind, namespace }, reason: error.message }] };
  }
}

async function findByName(cluster: Cluster, scope: SurveyedScope): Promise<Live[]> {
  const { api, namespace, metadataOnly, names } = scope;
  const read = (name: string): Promise<StoredObject | undefined> =>
    cluster.get(referenceTo(api, namespace, name), { metadataOnly });
  const wanted = new Set(names);
  const objects =
    names.length <= MAX_SINGLE_READS
      ? await Promise.all(names.map(read))
      : (await cluster.list({ api, namespace, metadataOnly })).items;
  return objects.flatMap((object) => (object && wanted.has(object.metadata.name) ? [liveObject(api, object)] : []));
}
