import { hasHealth } from '../kinds/index.ts';
import { canRefer } from '../kinds/references.ts';
import type { ClusterState } from '../plan/cluster-state.ts';
import { isInScope } from '../plan/desired/scope.ts';
import type { Policy, Step } from '../plan/types.ts';
import { type Discovery, preferredApis } from '../resource/discovery.ts';
import { type ApiResource, identityKey, kindKey, type Scope, scopeKey, uniqueScopes } from '../resource/identity.ts';
import { valueAt } from '../resource/object.ts';
import type { Resource } from '../resource/resource.ts';
import { groupBy } from '../util/group-by.ts';

/** What to read: one list for each kind and namespace that the input or the record has. */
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
    autoscaled: policy.mode !== 'deploy' ? [] : [...new Set(scaled.map(({ id }) => id.namespace))].filter(Boolean),
  };
}

/** Where to look for the resources that are neither members nor known to be new. `newKeys` has `identityKey`s. */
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

/** All of a release, wherever its record says that it is. */
export function queriesForRecord(scopes: readonly Scope[], discovery: Discovery): MemberQueries {
  return { scopes: scopes.flatMap((scope) => scopeQueries(scope, [], discovery)), autoscaled: [] };
}

/** Every deletable kind, in every namespace that the release is known to use. */
function everyScope(known: readonly Scope[], discovery: Discovery, { release }: Policy): Scope[] {
  const namespaces = [...new Set([release.namespace, ...known.map(({ namespace }) => namespace)])].filter(Boolean);
  const apis = preferredApis(discovery).filter(
    ({ verbs, group }) => verbs.includes('list') && verbs.includes('delete') && !discovery.staleGroups.has(group),
  );
  return apis.flatMap((api) => (api.namespaced ? namespaces : ['']).map((namespace) => ({ ...api, namespace })));
}

/** Nothing, for a kind that the server doesn't have, or has with the other kind of scope. */
function scopeQueries(scope: Scope, resources: readonly Resource[], discovery: Discovery): ScopeQuery[] {
  const versions = discovery.kinds.get(kindKey(scope)) ?? [];
  const api = versions.find(({ version }) => version === resources[0]?.api.version) ?? versions[0];
  if (api === undefined || api.namespaced !== (scope.namespace !== '')) return [];
  const names = resources.filter(({ isGenerated }) => !isGenerated).map(({ id }) => id.name);
  const isJudged = hasHealth(scope) || resources.some(({ settings }) => hasHealth(scope, settings));
  // A Secret has no digest of its values, so they are compared one by one. The guards read a NetworkPolicy's selector.
  const isReadInFull =
    isJudged || canRefer(scope) || ['Secret', 'NetworkPolicy.networking.k8s.io'].includes(kindKey(scope));
  return [{ api, namespace: scope.namespace, metadataOnly: !isReadInFull, names }];
}

/** A second look at these steps' objects. Only those that have a health are needed in full. */
export function queriesForRecheck(steps: readonly Step[]): MemberQueries {
  const scopes = [...groupBy(steps, ({ id }) => scopeKey(id)).values()].map((group): ScopeQuery => {
    const [{ id, api }] = group;
    const isJudgedAgain = group.some(({ settings }) => hasHealth(id, settings));
    return { api, namespace: id.namespace, metadataOnly: !isJudgedAgain, names: [] };
  });
  return { scopes, autoscaled: [] };
}

/** The scopes with so many changed members that one list is quicker than reading each. */
export function queriesForDiffs(steps: readonly Step[]): MemberQueries {
  const changed = groupBy(
    steps.filter(({ action }) => action === 'update'),
    ({ id }) => scopeKey(id),
  );
  const busy = [...changed.values()].filter((group) => group.length > MAX_SINGLE_READS);
  return {
    scopes: busy.map(([{ id, api }]) => ({ api, namespace: id.namespace, metadataOnly: false, names: [] })),
    autoscaled: [],
  };
}

/** What the planner needs to see. */
export interface MemberQueries {
  /** Where to look for members. */
  readonly scopes: readonly ScopeQuery[];
  /** The namespaces whose autoscalers matter. */
  readonly autoscaled: readonly string[];
}

export interface ScopeQuery {
  readonly api: ApiResource;
  readonly namespace: string;
  readonly metadataOnly: boolean;
  /** The names that the input has there. */
  readonly names: readonly string[];
}

/** Up to this many objects are fetched by name. For more, one list is quicker, though it has others' objects too. */
export const MAX_SINGLE_READS = 10;
