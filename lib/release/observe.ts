import { ClusterError } from '../errors.ts';
import type { Cluster, List, Query } from '../kube/cluster.ts';
import { isMember, releaseLabels, type ReleaseId } from '../resource/marks.ts';
import type { StoredObject } from '../resource/object.ts';
import { liveObject, referenceTo, type Live } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import type { Catalog, Snapshot, Survey, SurveyedScope } from '../resource/snapshot.ts';

/** Up to this many objects are fetched by name. For more, one list is quicker, though it has others' objects too. */
const MAX_SINGLE_READS = 10;

type Part = Partial<Snapshot>;
type Lister = (query: Query) => Promise<List>;

/** Reads what the cluster holds of a release, in a number of requests that grows with its kinds, not its objects. */
export async function observe(
  cluster: Cluster,
  catalog: Catalog,
  release: ReleaseId,
  survey: Survey,
  list: Lister = (query) => cluster.list(query),
): Promise<Snapshot> {
  const parts: Part[] = await Promise.all([
    ...survey.scopes.map((scope) => observeScope(cluster, release, scope, list(membersQuery(release, scope)))),
    ...autoscalerQueries(catalog, survey).map(async (query) => {
      const { items } = await list(query);
      return { autoscalers: items.map((object) => liveObject(query.api, object)) };
    }),
  ]);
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

async function observeScope(
  cluster: Cluster,
  release: ReleaseId,
  scope: SurveyedScope,
  listing: Promise<List>,
): Promise<Part> {
  const { api, namespace, names, isNew } = scope;
  try {
    const early = isNew ? findByName(cluster, scope, names).catch(() => undefined) : undefined;
    const [list, named] = await Promise.all([listing, early]);
    const members = list.items.map((object) => liveObject(api, object)).filter((live) => isMember(live, release));
    const present = new Set(members.map(({ id }) => id.name));
    const absent = names.filter((name) => !present.has(name));
    const namesakes = named?.filter(({ id }) => !present.has(id.name)) ?? (await findByName(cluster, scope, absent));
    return { members, namesakes, listings: [{ api, namespace, ...list }] };
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    return { unreadable: [{ scope: { group: api.group, kind: api.kind, namespace }, reason: error.message }] };
  }
}

async function findByName(cluster: Cluster, scope: SurveyedScope, names: readonly string[]): Promise<Live[]> {
  const { api, namespace, metadataOnly } = scope;
  const read = (name: string): Promise<StoredObject | undefined> =>
    cluster.get(referenceTo(api, namespace, name), { metadataOnly });
  const wanted = new Set(names);
  const objects =
    names.length <= MAX_SINGLE_READS
      ? await Promise.all(names.map(read))
      : (await cluster.list({ api, namespace, metadataOnly })).items;
  return objects.flatMap((object) => (object && wanted.has(object.metadata.name) ? [liveObject(api, object)] : []));
}
