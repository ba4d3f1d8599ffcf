import { CRD, definedKind } from '../kinds/custom-resource-definition.ts';
import { kindKey, scopeKey, uniqueScopes } from '../resource/identity.ts';
import type { Resource } from '../resource/resource.ts';
import type { Plan, Policy, World } from './plan.ts';
import { isInReach } from './survey.ts';

/** What the record lists during the run, what it may drop afterwards, and where the run could not look. */
export function coverage(
  resources: readonly Resource[],
  { recordedScopes, snapshot, catalog }: World,
  policy: Policy,
): Pick<Plan, 'scopes' | 'vacatedScopes' | 'blindSpots' | 'warnings'> {
  const wanted = uniqueScopes(resources.map(({ id }) => id));
  const outOfReach = recordedScopes.filter((scope) => !isInReach(scope, policy));
  const unanswered = recordedScopes
    .filter(
      (scope) => isInReach(scope, policy) && catalog.staleGroups.has(scope.group) && !catalog.kinds.has(kindKey(scope)),
    )
    .map((scope) => ({ scope, reason: `the API ${scope.group} is not answering` }));
  const unseen = [...snapshot.unreadable, ...unanswered];
  // A CRD that serves no version hides its instances, which come back when it serves one again.
  const definitions = snapshot.members.filter(({ id }) => kindKey(id) === CRD).map(({ object }) => definedKind(object));
  const hidden = recordedScopes.filter(
    (scope) => !catalog.kinds.has(kindKey(scope)) && definitions.includes(kindKey(scope)),
  );
  const occupied = new Set([...wanted, ...outOfReach, ...hidden, ...unseen.map(({ scope }) => scope)].map(scopeKey));
  const kinds = [...new Set(outOfReach.map(({ kind }) => kind))].join(', ');
  const warning = `The release has objects outside its namespace (${kinds}). Without --cluster-wide they are not pruned.`;
  return {
    scopes: uniqueScopes([...recordedScopes, ...wanted]),
    vacatedScopes: recordedScopes.filter((scope) => !occupied.has(scopeKey(scope))),
    blindSpots: policy.prune
      ? unseen.map(({ scope, reason }) => `The prune is incomplete: can't list ${kindKey(scope)}: ${reason}`)
      : [],
    warnings: policy.prune && outOfReach.length > 0 ? [warning] : [],
  };
}
