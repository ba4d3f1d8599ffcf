import { hasHealth } from '../kinds/index.ts';
import { canHaveReferences } from '../kinds/references.ts';
import type { ClusterState } from '../plan/cluster-state.ts';
import { isInScope } from '../plan/desired/scope.ts';
import type { Policy, Step } from '../plan/types.ts';
import { type Discovery, preferredApis } from '../resource/discovery.ts';
import { type ApiResource, identityKey, kindKey, type Scope, scopeKey, uniqueScopes } from '../resource/identity.ts';
import { valueAt } from '../resource/object.ts';
import type { Resource } from '../resource/resource.ts';
import { groupBy } from '../util/group-by.ts';

/** The lists that are needed to read a release's members. */
export interface MemberQueries {
  /** Where to look for members. */
  readonly scopes: readonly ScopeQuery[];
  /** The namespaces in which to list HorizontalPodAutoscalers. */
  readonly autoscalerNamespaces: readonly string[];
}

/** A list of one kind in one namespace. */
export interface ScopeQuery {
  readonly api: ApiResource;
  readonly namespace: string;
  readonly metadataOnly: boolean;
  /** The names of the input's objects of this kind in this namespace. */
  readonly names: readonly string[];
}

/** Up to this many objects are fetched by name. For more, one list is faster, although it has unrelated objects too. */
export const MAX_SINGLE_READS = 10;

/** Returns one query for each kind and namespace that is in the input or in the record. */
export function queriesForRelease(
  resources: readonly Resource[],
  recordedScopes: readonly Scope[],
  discovery: Discovery,
  policy: Policy,
): MemberQueries {
  const wanted = groupBy(resources, ({ id }) => scopeKey(id));
  const known = [...recordedScopes, ...resources.map(({ id }) => id)];
  const possible = policy.allKinds
    ? uniqueScopes([...recordedScopes, ...everyScope(known, discovery, policy)])
    : recordedScopes;
  const leftBehind = possible.filter((scope) => isInScope(scope.namespace, policy) && !wanted.has(scopeKey(scope)));
  const scaled = resources.filter(({ body }) => valueAt(body, 'spec', 'replicas') !== undefined);
  return {
    scopes: [
      ...[...wanted.values()].flatMap((group) => scopeQueries(group[0].id, group, discovery)),
      ...leftBehind.flatMap((scope) => scopeQueries(scope, [], discovery)),
    ],
    autoscalerNamespaces:
      policy.mode !== 'deploy' ? [] : [...new Set(scaled.map(({ id }) => id.namespace))].filter(Boolean),
  };
}

/**
 * Returns the queries for the resources that are neither members nor new. `newKeys` has the new ones' `identityKey`s.
 */
export function queriesForUnowned(
  resources: readonly Resource[],
  newKeys: readonly string[],
  { snapshot, discovery }: ClusterState,
): ScopeQuery[] {
  const known = new Set([...snapshot.members.map(({ id }) => identityKey(id)), ...newKeys]);
  const unknown = resources.filter(({ id }) => !known.has(identityKey(id)));
  return [...groupBy(unknown, ({ id }) => scopeKey(id)).values()].flatMap((group) =>
    scopeQueries(group[0].id, group, discovery),
  );
}

/** Returns one query for each kind and namespace that is in the record. */
export function queriesForRecord(scopes: readonly Scope[], discovery: Discovery): MemberQueries {
  return { scopes: scopes.flatMap((scope) => scopeQueries(scope, [], discovery)), autoscalerNamespaces: [] };
}

/** Returns every deletable kind, in every namespace that the release is known to use. */
function everyScope(known: readonly Scope[], discovery: Discovery, { release }: Policy): Scope[] {
  const namespaces = [...new Set([release.namespace, ...known.map(({ namespace }) => namespace)])].filter(Boolean);
  const apis = preferredApis(discovery).filter(
    ({ verbs, group }) => verbs.includes('list') && verbs.includes('delete') && !discovery.staleGroups.has(group),
  );
  return apis.flatMap((api) => (api.namespaced ? namespaces : ['']).map((namespace) => ({ ...api, namespace })));
}

/**
 * Returns the query for one kind and namespace. Returns none if the server lacks the kind, or if the kind is
 * cluster-scoped and a namespace is given, or the reverse.
 */
function scopeQueries(scope: Scope, resources: readonly Resource[], discovery: Discovery): ScopeQuery[] {
  const versions = discovery.kinds.get(kindKey(scope)) ?? [];
  const api = versions.find(({ version }) => version === resources[0]?.api.version) ?? versions[0];
  if (api === undefined || api.namespaced !== (scope.namespace !== '')) return [];
  const names = resources.filter(({ isGenerated }) => !isGenerated).map(({ id }) => id.name);
  const needsHealth = hasHealth(scope) || resources.some(({ settings }) => hasHealth(scope, settings));
  // Secrets have no digest of their values, so the values are compared. The guards read a NetworkPolicy's selector.
  const isReadInFull =
    needsHealth || canHaveReferences(scope) || ['Secret', 'NetworkPolicy.networking.k8s.io'].includes(kindKey(scope));
  return [{ api, namespace: scope.namespace, metadataOnly: !isReadInFull, names }];
}

/** Returns the queries that read these steps' objects again. Only kinds with a health check are read in full. */
export function queriesForRecheck(steps: readonly Step[]): MemberQueries {
  const scopes = [...groupBy(steps, ({ id }) => scopeKey(id)).values()].map((group): ScopeQuery => {
    const [{ id, api }] = group;
    const needsHealth = group.some(({ settings }) => hasHealth(id, settings));
    return { api, namespace: id.namespace, metadataOnly: !needsHealth, names: [] };
  });
  return { scopes, autoscalerNamespaces: [] };
}

/** Returns a query for each scope that has so many updated members that one list is faster than reading each. */
export function queriesForDiffs(steps: readonly Step[]): MemberQueries {
  const changed = groupBy(
    steps.filter(({ action }) => action === 'update'),
    ({ id }) => scopeKey(id),
  );
  const busy = [...changed.values()].filter((group) => group.length > MAX_SINGLE_READS);
  return {
    scopes: busy.map(([{ id, api }]) => ({ api, namespace: id.namespace, metadataOnly: false, names: [] })),
    autoscalerNamespaces: [],
  };
}
