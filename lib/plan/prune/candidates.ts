import { coreApi, identityKey, isNamespace, type Scope, scopeKey } from '../../resource/identity.ts';
import { isSecret, isTerminating, type KubeObject, matchesLabels } from '../../resource/object.ts';
import { type LiveObject, liveObject } from '../../resource/resource.ts';
import type { ClusterState } from '../cluster-state.ts';
import { isSkippedCrd } from '../desired/scope.ts';
import { refuseMistypedKinds, targetsOf } from '../retirement/targets.ts';
import type { Candidate, DesiredState, Policy } from '../types.ts';
import { hasConsent } from './consent.ts';

/**
 * Returns everything that would be deleted if there were no guards. Needs only the lookups of the Retirements' targets.
 */
export function candidatesFor(desired: DesiredState, cluster: ClusterState, policy: Policy): Candidate[] {
  const isWanted = wantedBy(desired, cluster, policy);
  const matched = targetsOf(desired.retirements, cluster.lookupResults, isWanted, policy);
  const targets = matched.filter(({ retirement }) => !retirement?.belongsToOtherSelector);
  if (policy.mode === 'retire') return targets;
  const retiring = new Set(matched.map(({ object }) => object.metadata.uid));
  const leaving = cluster.snapshot.members.filter(
    (live) => isSelected(live, policy) && !isWanted(live) && !retiring.has(live.object.metadata.uid),
  );
  refuseMistypedKinds(desired.retirements, leaving, policy);
  return policy.mode === 'teardown' ? withOwnNamespace(leaving, cluster, policy) : [...leaving, ...targets];
}

/** Checks whether this member passes `--selector` and `--skip-crds`. */
export function isSelected({ object }: LiveObject, policy: Policy): boolean {
  // A filtered deploy gives its ejson Secrets no labels. If the release is named after the selector, no other run would
  // prune them.
  if (policy.isNamedAfterSelector && isSecret(object)) return true;
  return matchesLabels(object.metadata.labels, policy.selector) && !isSkippedCrd(object, policy);
}

/** Returns a test for whether a live object is still in the input. */
function wantedBy(
  { resources, excluded }: DesiredState,
  { snapshot }: ClusterState,
  policy: Policy,
): (live: LiveObject) => boolean {
  const keys = new Set([...resources.map(({ id }) => id), ...excluded].map(identityKey));
  // Match by uid too, since some objects, such as Events, are served in two API groups.
  const found = [...snapshot.members, ...snapshot.unownedObjects].filter(({ id }) => keys.has(identityKey(id)));
  const uids = new Set(found.map(({ object }) => object.metadata.uid));
  // Only a deploy replaces an object that uses generateName. In other modes, the live one still represents its
  // template.
  const generatedKey = (scope: Scope, { metadata }: KubeObject): string =>
    `${scopeKey(scope)}/${metadata.generateName}`;
  const generated = resources.filter(({ isGenerated }) => isGenerated && policy.mode !== 'deploy');
  const generatedKeys = new Set(generated.map(({ id, body }) => generatedKey(id, body)));
  return ({ id, object }) =>
    keys.has(identityKey(id)) ||
    uids.has(object.metadata.uid) ||
    generatedKeys.has(generatedKey(id, object)) ||
    isSkippedCrd(object, policy);
}

/**
 * Adds the release's Namespace to a teardown if it is a member, is terminating, or is named by --allow-delete. The flag
 * counts only if the release has a record, so that a mistyped release can't delete a Namespace.
 */
function withOwnNamespace(
  leaving: readonly LiveObject[],
  { namespace, hasRecord }: ClusterState,
  policy: Policy,
): Candidate[] {
  const others = leaving.filter(({ id }) => !isNamespace(id, policy.release.namespace));
  if (typeof namespace === 'string') return [...leaving];
  const releaseNamespace = { ...liveObject(coreApi('Namespace'), namespace), endsRelease: true };
  if (isTerminating(namespace))
    return [...others.filter(({ id }) => id.namespace !== releaseNamespace.id.name), releaseNamespace];
  const isMember = others.length < leaving.length;
  return isMember || (hasRecord && hasConsent(releaseNamespace.id, policy)) ? [...others, releaseNamespace] : others;
}
