import { ClusterError } from '../errors.ts';
import { hasStatus } from '../kube/api-error.ts';
import type { Cluster } from '../kube/cluster.ts';
import { uniqueScopes, type ApiResource, type Scope } from '../resource/identity.ts';
import { isMember, releaseLabels, type ReleaseId } from '../resource/marks.ts';
import { liveObject } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { preferredApis, type Catalog } from '../resource/snapshot.ts';

export interface SearchResult {
  /** Where members were found. */
  readonly scopes: readonly Scope[];
  /** Where the search could not look. An empty namespace stands for a cluster-scoped kind. */
  readonly unlisted: readonly Scope[];
}

/**
 * Finds a release's members without its record, by listing every kind. It looks in the whole cluster where it may, and
 * otherwise in `namespaces`.
 */
export async function searchForMembers(
  cluster: Cluster,
  catalog: Catalog,
  release: ReleaseId,
  namespaces: readonly string[],
): Promise<SearchResult> {
  const labelSelector = formatSelector(releaseLabels(release));
  const search = async (api: ApiResource, namespace: string): Promise<SearchResult[]> => {
    try {
      const { items } = await cluster.list({ api, namespace, labelSelector, metadataOnly: true });
      const members = items.map((object) => liveObject(api, object)).filter((live) => isMember(live, release));
      return [{ scopes: members.map(({ id }) => id), unlisted: [] }];
    } catch (error) {
      if (!(error instanceof ClusterError)) throw error;
      const mayLookCloser = api.namespaced && namespace === '' && hasStatus(error, 403);
      if (mayLookCloser) return (await Promise.all(namespaces.map((each) => search(api, each)))).flat();
      return [{ scopes: [], unlisted: [{ ...api, namespace: api.namespaced ? namespace || release.namespace : '' }] }];
    }
  };
  const apis = preferredApis(catalog).filter(
    ({ verbs, group }) => verbs.includes('list') && verbs.includes('delete') && !catalog.staleGroups.has(group),
  );
  const results = (await Promise.all(apis.map((api) => search(api, '')))).flat();
  const unanswered = [...catalog.staleGroups].map((group) => ({ group, kind: '*', namespace: release.namespace }));
  return {
    scopes: uniqueScopes(results.flatMap(({ scopes }) => scopes)),
    unlisted: [...results.flatMap(({ unlisted }) => unlisted), ...unanswered],
  };
}
