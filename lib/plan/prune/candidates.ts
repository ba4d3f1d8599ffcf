import { coreApi, identityKey, isNamespace, type Scope, scopeKey } from '../../resource/identity.ts';
import { isSecret, isTerminating, type KubeObject, matchesLabels } from '../../resource/object.ts';
import { type LiveObject, liveObject } from '../../resource/resource.ts';
import type { ClusterState } from '../cluster-state.ts';
import { isSkippedCrd } from '../desired/scope.ts';
import { refuseMistypedKinds, targetsOf } from '../retirement/targets.ts';
import type { Candidate, DesiredState, Policy } from '../types.ts';
import { hasConsent } from './consent.ts';

/** All that would go if no guard objected. `world.facts` need only answer the Retirements' lists of targets. */
export function candidatesFor(desired: DesiredState, cluster: ClusterState, policy: Policy): Candidate[] {
  const isWanted = wantedBy(desired, cluster, policy);
  const matched = targetsOf(desired.retirements, cluster.lookupResults, isWanted, policy);
  const targets = matched.filter(({ retirement }) => !retirement?.belongsToOtherSelector);
  if (policy.mode === 'retire') return targets;
  const retiring = new Set(matched.map(({ object }) => object.metadata.uid));
  const leaving = cluster.snapshot.members.filter(
    (live) => isConcerned(live, policy) && !isWanted(live) && !retiring.has(live.object.metadata.uid),
  );
  refuseMistypedKinds(desired.retirements, leaving, policy);
  return policy.mode === 'teardown' ? withOwnNamespace(leaving, cluster, policy) : [...leaving, ...targets];
}

/** Whether `--selector` and `--skip-crds` leave this member to the run. */
export function isConcerned({ object }: LiveObject, policy: Policy): boolean {
  // A filtered deploy gives its ejson Secrets no labels. If the release is that selector's own, no other run prunes them.
  if (policy.isNamedAfterSelector && isSecret(object)) return true;
  return matchesLabels(object.metadata.labels, policy.selector) && !isSkippedCrd(object, policy);
}

function wantedBy(
  { resources, excluded }: DesiredState,
  { snapshot }: ClusterState,
  policy: Policy,
): (live: LiveObject) => boolean {
  const keys = new Set([...resources.map(({ id }) => id), ...excluded].map(identityKey));
  // By uid too, since some objects are served under two identities, as Events are.
  const found = [...snapshot.members, ...snapshot.unownedObjects].filter(({ id }) => keys.has(identityKey(id)));
  const uids = new Set(found.map(({ object }) => object.metadata.uid));
  // Only a deploy makes a successor for a generated object. Otherwise that object still stands for its template.
  const family = (scope: Scope, { metadata }: KubeObject): string => `${scopeKey(scope)}/${metadata.generateName}`;
  const generated = resources.filter(({ isGenerated }) => isGenerated && policy.mode !== 'deploy');
  const families = new Set(generated.map(({ id, body }) => family(id, body)));
  return ({ id, object }) =>
    keys.has(identityKey(id)) ||
    uids.has(object.metadata.uid) ||
    families.has(family(id, object)) ||
    isSkippedCrd(object, policy);
}

/** With consent, a teardown takes the release's namespace too, whoever made it. Never where there is no release. */
function withOwnNamespace(
  leaving: readonly LiveObject[],
  { namespace, hasRecord }: ClusterState,
  policy: Policy,
): Candidate[] {
  const others = leaving.filter(({ id }) => !isNamespace(id, policy.release.namespace));
  if (typeof namespace === 'string') return [...leaving];
  const own = { ...liveObject(coreApi('Namespace'), namespace), endsRelease: true };
  if (isTerminating(namespace)) return [...others.filter(({ id }) => id.namespace !== own.id.name), own];
  const isMember = others.length < leaving.length;
  return isMember || (hasRecord && hasConsent(own.id, policy)) ? [...others, own] : others;
}
