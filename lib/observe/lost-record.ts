import { ClusterError } from '../errors.ts';
import { hasStatus } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import type { ClusterState } from '../plan/cluster-state.ts';
import { isInScope } from '../plan/desired/scope.ts';
import type { DesiredState, Policy } from '../plan/types.ts';
import { type Discovery, preferredApis } from '../resource/discovery.ts';
import { type ApiResource, kindKey, type Scope, uniqueScopes } from '../resource/identity.ts';
import { isMember, type ReleaseId, releaseKey, releaseLabels } from '../resource/ownership-marks.ts';
import { type LiveObject, liveObject, type Resource } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';

interface SearchResult {
  /** Where members were found. */
  readonly scopes: readonly Scope[];
  /** Where listing failed. The namespace is empty for a cluster-scoped kind. */
  readonly unlisted: readonly Scope[];
}

/** Nearly every release has one of these kinds. Listing every kind on each first deploy would be too slow. */
const COMMON_KINDS = [
  'ConfigMap',
  'Secret',
  'Service',
  'PersistentVolumeClaim',
  'Deployment.apps',
  'StatefulSet.apps',
  'CronJob.batch',
];

/**
 * Finds the kinds and namespaces in which a release has members, if its record is missing. A first deploy has no record
 * either, so it checks a few common kinds before it searches all of them.
 */
export async function recoverRecordedScopes(
  client: Client,
  { resources }: DesiredState,
  cluster: ClusterState,
  policy: Policy,
): Promise<{ scopes: readonly Scope[]; warnings: string[] }> {
  if (cluster.hasRecord || !(await mayHaveMembers(client, resources, cluster, policy)))
    return { scopes: [], warnings: [] };
  const namespaces = new Set([policy.release.namespace, ...resources.flatMap(({ id }) => id.namespace || [])]);
  const { scopes, unlisted } = await searchForMembers(client, cluster.discovery, policy.release, [...namespaces]);
  const unchecked = [...new Set(unlisted.filter(({ namespace }) => isInScope(namespace, policy)).map(kindKey))].sort();
  const warning = `The record of ${releaseKey(policy.release)} is missing, so davit looked for its members in every kind.`;
  if (unchecked.length === 0) return { scopes, warnings: scopes.length > 0 ? [warning] : [] };
  const gap = `It could not list these, so members among them are not pruned: ${unchecked.join(', ')}.`;
  return { scopes, warnings: [`${warning} ${gap}`] };
}

async function mayHaveMembers(
  client: Client,
  resources: readonly Resource[],
  { namespace, snapshot, discovery }: ClusterState,
  { mode, allowedScope, release }: Policy,
): Promise<boolean> {
  // A teardown has no input that could show whether there are members.
  if (mode === 'teardown') return namespace !== 'missing' || allowedScope !== 'namespace';
  if (snapshot.members.length > 0) return true;
  if (namespace === 'missing' || allowedScope === 'cluster-scoped') return false;
  return hasMemberOfCommonKind(client, discovery, release, new Set(resources.map(({ id }) => kindKey(id))));
}

/** Checks whether the release's namespace has a member of a common kind that is not among `known`. */
async function hasMemberOfCommonKind(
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
 * Finds a release's members without its record, by listing every kind across the cluster. Where that is forbidden, it
 * lists the kind in each of `namespaces`.
 */
async function searchForMembers(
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
      const canRetryPerNamespace = api.namespaced && namespace === '' && hasStatus(error, 403);
      if (canRetryPerNamespace) return (await Promise.all(namespaces.map((each) => search(api, each)))).flat();
      return [{ scopes: [], unlisted: [{ ...api, namespace: api.namespaced ? namespace || release.namespace : '' }] }];
    }
  };
  const apis = preferredApis(discovery).filter(
    ({ verbs, group }) => verbs.includes('list') && verbs.includes('delete') && !discovery.staleGroups.has(group),
  );
  const results = (await Promise.all(apis.map((api) => search(api, '')))).flat();
  const unavailable = [...discovery.staleGroups].map((group) => ({ group, kind: '*', namespace: release.namespace }));
  return {
    scopes: uniqueScopes(results.flatMap(({ scopes }) => scopes)),
    unlisted: [...results.flatMap(({ unlisted }) => unlisted), ...unavailable],
  };
}
