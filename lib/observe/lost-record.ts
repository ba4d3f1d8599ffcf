import { ClusterError } from '../errors.ts';
import { hasStatus } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { type Discovery, preferredApis } from '../resource/discovery.ts';
import { type ApiResource, type Scope, uniqueScopes } from '../resource/identity.ts';
import { isMember, type ReleaseId, releaseLabels } from '../resource/ownership-marks.ts';
import { type LiveObject, liveObject } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';

export interface SearchResult {
  /** Where members were found. */
  readonly scopes: readonly Scope[];
  /** Where the search could not look. An empty namespace stands for a cluster-scoped kind. */
  readonly unlisted: readonly Scope[];
}

/** Nearly every release has one of these. To list every kind for each first deploy would be too slow. */
const COMMON_KINDS = [
  'ConfigMap',
  'Secret',
  'Service',
  'PersistentVolumeClaim',
  'Deployment.apps',
  'StatefulSet.apps',
  'CronJob.batch',
];

/** Whether the release's namespace has a member of a common kind that is not among `known`. */
export async function hasMemberOfCommonKind(
  client: Client,
  { kinds }: Discovery,
  release: ReleaseId,
  known: ReadonlySet<string>,
): Promise<boolean> {
  const apis = COMMON_KINDS.filter((kind) => !known.has(kind)).flatMap((kind) => kinds.get(kind)?.[0] ?? []);
  const lists = await Promise.allSettled(apis.map((api) => listScope(client, release, api, release.namespace)));
  return lists.some((list) => list.status === 'fulfilled' && list.value.length > 0);
}

async function listScope(
  client: Client,
  release: ReleaseId,
  api: ApiResource,
  namespace: string,
): Promise<LiveObject[]> {
  const labelSelector = formatSelector(releaseLabels(release));
  const { items } = await client.list({ api, namespace, labelSelector, metadataOnly: true });
  return items.map((object) => liveObject(api, object)).filter((live) => isMember(live, release));
}

/**
 * Finds a release's members without its record, by listing every kind. It looks in the whole cluster where it may, and
 * otherwise in `namespaces`.
 */
export async function searchForMembers(
  client: Client,
  discovery: Discovery,
  release: ReleaseId,
  namespaces: readonly string[],
): Promise<SearchResult> {
  const search = async (api: ApiResource, namespace: string): Promise<SearchResult[]> => {
    try {
      const members = await listScope(client, release, api, namespace);
      return [{ scopes: members.map(({ id }) => id), unlisted: [] }];
    } catch (error) {
      if (!(error instanceof ClusterError)) throw error;
      const mayLookCloser = api.namespaced && namespace === '' && hasStatus(error, 403);
      if (mayLookCloser) return (await Promise.all(namespaces.map((each) => search(api, each)))).flat();
      return [{ scopes: [], unlisted: [{ ...api, namespace: api.namespaced ? namespace || release.namespace : '' }] }];
    }
  };
  const apis = preferredApis(discovery).filter(
    ({ verbs, group }) => verbs.includes('list') && verbs.includes('delete') && !discovery.staleGroups.has(group),
  );
  const results = (await Promise.all(apis.map((api) => search(api, '')))).flat();
  const unanswered = [...discovery.staleGroups].map((group) => ({ group, kind: '*', namespace: release.namespace }));
  return {
    scopes: uniqueScopes(results.flatMap(({ scopes }) => scopes)),
    unlisted: [...results.flatMap(({ unlisted }) => unlisted), ...unanswered],
  };
}
