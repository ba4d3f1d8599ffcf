import { CRD, definedKind } from '../../kinds/custom-resource-definition.ts';
import { isCustom, rulesOf, rulesOfKind } from '../../kinds/index.ts';
import { isIrreplaceable } from '../../kinds/irreplaceable.ts';
import { referencesOf, serviceAccountOfToken } from '../../kinds/references.ts';
import { type Identity, identityKey, kindKey } from '../../resource/identity.ts';
import { isMember, releaseOf } from '../../resource/ownership-marks.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { type UnlistedKind, type Lookup, lookupKey, type LookupResult, type LookupResults } from '../cluster-state.ts';
import { protectedNamespaceOf } from '../desired/scope.ts';
import { unmetConditionOf } from '../retirement/successor.ts';
import type { Candidate, Decision, InputObject, Policy } from '../types.ts';
import { dependentsFinder, neighboursLookup, uidOf } from './cascade.ts';
import { fateOf, type GuardInput, checkCascade } from './guards.ts';
import { userFinder } from './in-use.ts';

export interface PruneContext {
  readonly policy: Policy;
  readonly lookupResults: LookupResults;
  /** The objects of the input. */
  readonly wanted: readonly InputObject[];
  /** The release's members, which the lookup results may not include. */
  readonly members: readonly LiveObject[];
  /** The `identityKey` of every candidate in the run, including those that are not being evaluated now. */
  readonly candidateKeys: ReadonlySet<string>;
  /** The `identityKey` of each object that the run has yet to write, and whose live state is therefore out of date. */
  readonly rewrittenKeys?: ReadonlySet<string>;
}

/** Decides the fate of each candidate. `alsoDeletedUids` are other objects that are deleted, or are about to be. */
export type EvaluateCandidates = <Leaving extends Candidate>(
  leaving: readonly Leaving[],
  alsoDeletedUids?: Iterable<string>,
) => (Leaving & Decision)[];

/** A running pod fails without these, so they are not pruned unless every workload can be listed. */
const POD_CONFIGURATION = ['ServiceAccount', 'ConfigMap', 'Secret'];
const CLAIM_KINDS = ['PersistentVolumeClaim', 'ResourceClaim.resource.k8s.io', 'ResourceClaimTemplate.resource.k8s.io'];

/** Returns the lookups that the guards need to evaluate this candidate. */
export function lookupsFor(candidate: Candidate): Lookup[] {
  const { id, retirement } = candidate;
  return [
    neighboursLookup(candidate),
    contentsLookup(id),
    workloadsLookup(id),
    tokensLookup(id),
    clusterUsersLookup(id),
    retirement?.successorList,
  ].filter((lookup) => lookup !== undefined);
}

export function pruneEvaluator(pruneContext: PruneContext): EvaluateCandidates {
  let guardInputOf: ReturnType<typeof guardInputMaker> | undefined;
  return <Leaving extends Candidate>(leaving: readonly Leaving[], alsoDeletedUids: Iterable<string> = []) => {
    const deletedUids = new Set([...alsoDeletedUids, ...leaving.map(uidOf)]);
    const decisions = new Map<Leaving, Leaving & Decision>();
    // Start by assuming that every candidate is deleted, so that objects that only need each other are deleted
    // together. Any that stays may need others, so the rest are then evaluated again.
    for (let undecided = leaving; undecided.length > 0;) {
      guardInputOf ??= guardInputMaker(pruneContext);
      for (const live of undecided) decisions.set(live, { ...live, ...fateOf(guardInputOf(live, deletedUids)) });
      const staying = new Set(undecided.filter((live) => decisions.get(live)?.fate !== 'prune'));
      for (const live of staying) deletedUids.delete(uidOf(live));
      undecided = staying.size > 0 ? undecided.filter((live) => !staying.has(live)) : [];
    }
    return [...decisions.values()];
  };
}

/** Returns a function that says why replace-force must not delete an object, because of what it owns. */
export function cascadeChecker(
  pruneContext: PruneContext,
  replacedUids: readonly string[],
): (live: LiveObject) => string | undefined {
  const guardInputOf = guardInputMaker(pruneContext);
  // An object with two owners is garbage collected if the run replaces both.
  const deletedUids = new Set(replacedUids);
  return (live) => checkCascade(guardInputOf(live, deletedUids.add(uidOf(live))))?.reason;
}

/** Checks whether `other` is in this Namespace, or is an instance of this CRD. */
export function contains({ id, object }: LiveObject, other: Identity): boolean {
  if (kindKey(id) === 'Namespace') return other.namespace === id.name;
  return kindKey(id) === CRD && definedKind(object) === kindKey(other);
}

function contentsLookup(id: Identity): Lookup | undefined {
  if (kindKey(id) === 'Namespace') return { about: 'contents', namespace: id.name };
  return kindKey(id) === CRD ? { about: 'instances', crdName: id.name } : undefined;
}

function workloadsLookup(id: Identity): Lookup | undefined {
  const concernsPods = [...POD_CONFIGURATION, ...CLAIM_KINDS].includes(kindKey(id)) || isCustom(id);
  return concernsPods && id.namespace !== '' ? { about: 'workloads', namespace: id.namespace } : undefined;
}

/**
 * Returns the lookup for users of a cluster-scoped object, such as a StorageClass or a ClusterRole. They may be in any
 * namespace. Those outside the release count if davit has permission to list them.
 */
function clusterUsersLookup(id: Identity): Lookup | undefined {
  const kinds = rulesOfKind(id).usedBy;
  return kinds && { about: 'users', kinds };
}

function tokensLookup(id: Identity): Lookup | undefined {
  return kindKey(id) === 'ServiceAccount' ? { about: 'tokens', namespace: id.namespace } : undefined;
}

function guardInputMaker(
  pruneContext: PruneContext,
): (live: Candidate, deletedUids: ReadonlySet<string>) => GuardInput {
  const { policy, lookupResults, wanted, members, candidateKeys, rewrittenKeys = new Set<string>() } = pruneContext;
  const known = [...members, ...[...lookupResults.values()].flatMap(({ objects }) => objects)];
  const findDependents = dependentsFinder(known);
  const findUser = userFinder({ objects: known, templates: wanted, rewrittenKeys, candidateKeys });
  const resultOf = (lookup: Lookup | undefined): LookupResult => {
    if (lookup === undefined) return { objects: [], failures: [] };
    return lookupResults.get(lookupKey(lookup)) ?? { objects: [], failures: ['it was not looked up'] };
  };

  return (live, deletedUids) => {
    const { id } = live;
    const contents = resultOf(contentsLookup(id));
    const tokens = resultOf(tokensLookup(id));
    const successors = resultOf(live.retirement?.successorList);
    const neighbours = resultOf(neighboursLookup(live));
    const workloads = resultOf(POD_CONFIGURATION.includes(kindKey(id)) ? workloadsLookup(id) : undefined);

    const ownTokens = tokens.objects.filter(({ object }) => serviceAccountOfToken(object) === id.name);
    const cascadedObjects = [...contents.objects, ...ownTokens].filter((other) => !deletedUids.has(uidOf(other)));
    const dependents = findDependents([live, ...cascadedObjects], deletedUids);
    // An operator often creates a Secret or Service that a remaining workload needs. That matters only in a prune:
    // after replace-force, the operator creates them again.
    const isNeeded = (other: LiveObject): boolean =>
      candidateKeys.has(identityKey(id)) && findUser(other, deletedUids) !== undefined;
    const isProtected = (other: LiveObject): boolean =>
      id.namespace === '' && protectedNamespaceOf(other.id, policy) !== undefined;
    const isOfOtherRelease = (other: LiveObject): boolean =>
      releaseOf(other) !== undefined && !isMember(other, policy.release);
    // A leaving member that an operator has taken over is let go, and the operator may then delete it.
    const isStayingMember = (other: LiveObject): boolean =>
      isMember(other, policy.release) && (!candidateKeys.has(identityKey(other.id)) || isIrreplaceable(other));

    return {
      ...live,
      policy,
      cascadedObjects,
      losses: dependents.filter((other) =>
        [isIrreplaceable, isOfOtherRelease, isProtected, isNeeded].some((test) => test(other)),
      ),
      stayingDependent: dependents.find(isStayingMember),
      wantedInside: contentsLookup(id) && wanted.find((template) => contains(live, template.id))?.id,
      user: findUser(live, deletedUids),
      unmetCondition: unmetConditionOf(live, successors.objects, candidateKeys),
      unreadable: [contents, workloads, successors, tokens, neighbours].flatMap(({ failures }) => failures)[0],
      unlistedKind:
        tokens.unlistedKinds?.[0] ??
        neighbours.unlistedKinds?.find((unlistedKind) => blocksDeletion(live, unlistedKind)),
    };
  };
}

/**
 * Checks whether a kind that could not be listed blocks this deletion. Operators make custom resources the owners of
 * their data, so for those, every kind that may hold data must be listed. The same applies to a workload that mounts a
 * PersistentVolumeClaim. Other built-in objects can be pruned with a Role that lists only the app's own kinds.
 */
function blocksDeletion({ id, object }: LiveObject, { isNeeded, isForbidden }: UnlistedKind): boolean {
  if (isCustom(id)) return isNeeded || !isForbidden;
  const mountsPvc = (): boolean =>
    rulesOf(object).task === undefined && referencesOf(object).some(({ kind }) => kind === 'PersistentVolumeClaim');
  return isNeeded && (!isForbidden || mountsPvc());
}
