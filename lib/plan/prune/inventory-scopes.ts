import { CRD, definedKind } from '../../kinds/custom-resource-definition.ts';
import { identityKey, kindKey, type Scope, scopeKey, uniqueScopes } from '../../resource/identity.ts';
import { releaseKey } from '../../resource/ownership-marks.ts';
import type { Resource } from '../../resource/resource.ts';
import type { ClusterState } from '../cluster-state.ts';
import { isPendingApi } from '../desired/resolve-kinds.ts';
import { isInScope } from '../desired/scope.ts';
import type { Candidate, Plan, Policy } from '../types.ts';

/**
 * Returns the scopes that the record lists during the run, those it may drop afterwards, and any that could not be
 * listed.
 */
export function inventoryScopes(
  resources: readonly Resource[],
  leaving: readonly Candidate[],
  cluster: ClusterState,
  policy: Policy,
): Pick<Plan, 'scopes' | 'emptiedScopes' | 'listErrors' | 'warnings'> {
  const { recordedScopes, snapshot } = cluster;
  const wanted = resources.flatMap((resource) => possibleScopes(resource, policy));
  const members = snapshot.members.map(({ id }) => id);
  const leavingKeys = new Set(leaving.map(({ id }) => identityKey(id)));
  const staying = members.filter((id) => !leavingKeys.has(identityKey(id)));
  const outOfScope = recordedScopes.filter(({ namespace }) => !isInScope(namespace, policy));
  const unlisted = [...snapshot.unreadable, ...unavailableScopes(cluster, policy)];
  const occupied = [
    ...wanted,
    ...staying,
    ...outOfScope,
    ...unservedScopes(cluster),
    ...unlisted.map(({ scope }) => scope),
  ];
  const occupiedKeys = new Set(occupied.map(scopeKey));
  const scopes = uniqueScopes([...recordedScopes, ...wanted, ...members]);

  const prunes = policy.prune && policy.mode !== 'retire';
  const kinds = [...new Set(outOfScope.map(({ kind }) => kind))].join(', ');
  const flags = policy.restores ? `--to ${policy.restores.number} --cluster-wide` : '--cluster-wide';
  const outOfScopeWarning = `The release has objects outside its namespace (${kinds}). Without ${flags} they are not pruned.`;
  const isAbsent = policy.mode === 'teardown' && !cluster.hasRecord && leaving.length === 0;
  const noReleaseWarning = `There is no release ${releaseKey(policy.release)}, so nothing is removed.`;
  return {
    scopes,
    emptiedScopes: scopes.filter((scope) => !occupiedKeys.has(scopeKey(scope))),
    listErrors: prunes
      ? unlisted.map(({ scope, reason }) => `The prune is incomplete: can't list ${kindKey(scope)}: ${reason}`)
      : [],
    warnings: [
      ...(prunes && outOfScope.length > 0 ? [outOfScopeWarning] : []),
      ...(isAbsent ? [noReleaseWarning] : []),
    ],
  };
}

/** Returns the scopes to record before a resource is written. A kind that isn't installed yet may be cluster-scoped. */
function possibleScopes({ id, api }: Resource, policy: Policy): Scope[] {
  return isPendingApi(api) && isInScope('', policy) ? [id, { ...id, namespace: '' }] : [id];
}

/** Returns the scopes that can't be listed because discovery of their API group failed. */
function unavailableScopes(
  { recordedScopes, discovery }: ClusterState,
  policy: Policy,
): { scope: Scope; reason: string }[] {
  const unknown = [...discovery.staleGroups].map((group) => ({
    group,
    kind: '*',
    namespace: policy.release.namespace,
  }));
  const recorded = recordedScopes.filter(({ namespace }) => isInScope(namespace, policy));
  return [...recorded, ...(policy.allKinds ? unknown : [])]
    .filter((scope) => discovery.staleGroups.has(scope.group) && !discovery.kinds.has(kindKey(scope)))
    .map((scope) => ({ scope, reason: `the API ${scope.group} is not responding` }));
}

/** Returns the scopes of member CRDs that serve no version. Their instances reappear once a version is served again. */
function unservedScopes({ recordedScopes, discovery, snapshot }: ClusterState): Scope[] {
  const defined = snapshot.members.filter(({ id }) => kindKey(id) === CRD).map(({ object }) => definedKind(object));
  return recordedScopes.filter((scope) => !discovery.kinds.has(kindKey(scope)) && defined.includes(kindKey(scope)));
}
