import { CRD, definedKind } from '../../kinds/custom-resource-definition.ts';
import { identityKey, kindKey, type Scope, scopeKey, uniqueScopes } from '../../resource/identity.ts';
import { releaseKey } from '../../resource/ownership-marks.ts';
import type { Resource } from '../../resource/resource.ts';
import type { ClusterState } from '../cluster-state.ts';
import { isPendingApi } from '../desired/resolve-kinds.ts';
import { isInScope } from '../desired/scope.ts';
import type { Candidate, Plan, Policy } from '../types.ts';

/** What the record lists during the run, what it may drop afterwards, and where the run could not look. */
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
  const unseen = [...snapshot.unreadable, ...unanswered(cluster, policy)];
  const occupied = [...wanted, ...staying, ...outOfScope, ...hidden(cluster), ...unseen.map(({ scope }) => scope)];
  const occupiedKeys = new Set(occupied.map(scopeKey));
  const scopes = uniqueScopes([...recordedScopes, ...wanted, ...members]);

  const prunes = policy.prune && policy.mode !== 'retire';
  const kinds = [...new Set(outOfScope.map(({ kind }) => kind))].join(', ');
  const warning = `The release has objects outside its namespace (${kinds}). Without --cluster-wide they are not pruned.`;
  const isAbsent = policy.mode === 'teardown' && !cluster.hasRecord && leaving.length === 0;
  const absence = `There is no release ${releaseKey(policy.release)}, so nothing is removed.`;
  return {
    scopes,
    emptiedScopes: scopes.filter((scope) => !occupiedKeys.has(scopeKey(scope))),
    listErrors: prunes
      ? unseen.map(({ scope, reason }) => `The prune is incomplete: can't list ${kindKey(scope)}: ${reason}`)
      : [],
    warnings: [...(prunes && outOfScope.length > 0 ? [warning] : []), ...(isAbsent ? [absence] : [])],
  };
}

/** An awaited kind may turn out to be cluster-scoped, and the record must list it before it is written. */
function possibleScopes({ id, api }: Resource, policy: Policy): Scope[] {
  return isPendingApi(api) && isInScope('', policy) ? [id, { ...id, namespace: '' }] : [id];
}

function unanswered({ recordedScopes, discovery }: ClusterState, policy: Policy): { scope: Scope; reason: string }[] {
  const unknown = [...discovery.staleGroups].map((group) => ({
    group,
    kind: '*',
    namespace: policy.release.namespace,
  }));
  const recorded = recordedScopes.filter(({ namespace }) => isInScope(namespace, policy));
  return [...recorded, ...(policy.allKinds ? unknown : [])]
    .filter((scope) => discovery.staleGroups.has(scope.group) && !discovery.kinds.has(kindKey(scope)))
    .map((scope) => ({ scope, reason: `the API ${scope.group} is not answering` }));
}

/** A CRD that serves no version hides its instances, which come back when it serves one again. */
function hidden({ recordedScopes, discovery, snapshot }: ClusterState): Scope[] {
  const defined = snapshot.members.filter(({ id }) => kindKey(id) === CRD).map(({ object }) => definedKind(object));
  return recordedScopes.filter((scope) => !discovery.kinds.has(kindKey(scope)) && defined.includes(kindKey(scope)));
}
