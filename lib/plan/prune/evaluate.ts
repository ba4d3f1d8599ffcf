import { CRD, definedKind } from '../../kinds/custom-resource-definition.ts';
import { isCustom, rulesOf, rulesOfKind } from '../../kinds/index.ts';
import { isIrreplaceable } from '../../kinds/irreplaceable.ts';
import { referencesOf, serviceAccountOfToken } from '../../kinds/references.ts';
import { type Identity, identityKey, kindKey } from '../../resource/identity.ts';
import { isMember, releaseOf } from '../../resource/ownership-marks.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { type Gap, type Lookup, lookupKey, type LookupResult, type LookupResults } from '../cluster-state.ts';
import { protectedNamespaceOf } from '../desired/scope.ts';
import { unmetConditionOf } from '../retirement/successor.ts';
import type { Candidate, Decision, InputObject, Policy } from '../types.ts';
import { dependentsFinder, neighboursLookup, uidOf } from './cascade.ts';
import { fateOf, type GuardInput, objectionToCascade } from './guards.ts';
import { userFinder } from './in-use.ts';

export interface PruneContext {
  readonly policy: Policy;
  readonly lookupResults: LookupResults;
  /** The objects of the input. */
  readonly wanted: readonly InputObject[];
  /** The release's members, as far as the facts may not show them. */
  readonly members: readonly LiveObject[];
  /** The `identityKey` of all of the run's candidates, also of those that are not judged now. */
  readonly candidateKeys: ReadonlySet<string>;
  /** The `identityKey` of each object that is yet to be written, so that the facts don't show it as it will be. */
  readonly rewrittenKeys?: ReadonlySet<string>;
}

/** Decides the fate of each candidate. `alsoGoing` has the uids of others that are deleted, or are about to be. */
export type EvaluateCandidates = <Leaving extends Candidate>(
  leaving: readonly Leaving[],
  alsoGoing?: Iterable<string>,
) => (Leaving & Decision)[];

/** A running pod fails without these, so they are not pruned unless every workload can be listed. */
const POD_CONFIGURATION = ['ServiceAccount', 'ConfigMap', 'Secret'];
const CLAIMS = ['PersistentVolumeClaim', 'ResourceClaim.resource.k8s.io', 'ResourceClaimTemplate.resource.k8s.io'];

/** What the guards need to know about the cluster before they can judge this candidate. */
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

function contentsLookup(id: Identity): Lookup | undefined {
  if (kindKey(id) === 'Namespace') return { about: 'contents', namespace: id.name };
  return kindKey(id) === CRD ? { about: 'instances', crdName: id.name } : undefined;
}

function workloadsLookup(id: Identity): Lookup | undefined {
  const concernsPods = [...POD_CONFIGURATION, ...CLAIMS].includes(kindKey(id)) || isCustom(id);
  return concernsPods && id.namespace !== '' ? { about: 'workloads', namespace: id.namespace } : undefined;
}

/** A class or a ClusterRole may be used from any namespace. Users outside the release count if they may be listed. */
function clusterUsersLookup(id: Identity): Lookup | undefined {
  const kinds = rulesOfKind(id).usedBy;
  return kinds && { about: 'users', kinds };
}

function tokensLookup(id: Identity): Lookup | undefined {
  return kindKey(id) === 'ServiceAccount' ? { about: 'tokens', namespace: id.namespace } : undefined;
}

export function pruneEvaluator(pruneContext: PruneContext): EvaluateCandidates {
  let guardInputOf: ReturnType<typeof guardInputMaker> | undefined;
  return <Leaving extends Candidate>(leaving: readonly Leaving[], alsoGoing: Iterable<string> = []) => {
    const going = new Set([...alsoGoing, ...leaving.map(uidOf)]);
    const decisions = new Map<Leaving, Leaving & Decision>();
    // It starts by assuming that all go, so that objects which only need each other go together. Each one that stays
    // may hold on to others, which are then judged again.
    for (let open = leaving; open.length > 0;) {
      guardInputOf ??= guardInputMaker(pruneContext);
      for (const live of open) decisions.set(live, { ...live, ...fateOf(guardInputOf(live, going)) });
      const staying = new Set(open.filter((live) => decisions.get(live)?.fate !== 'prune'));
      for (const live of staying) going.delete(uidOf(live));
      open = staying.size > 0 ? open.filter((live) => !staying.has(live)) : [];
    }
    return [...decisions.values()];
  };
}

/** Makes the function that says why replace-force must not delete an object, because of what it owns. */
export function cascadeChecker(
  pruneContext: PruneContext,
  replacedUids: readonly string[],
): (live: LiveObject) => string | undefined {
  const guardInputOf = guardInputMaker(pruneContext);
  // An object with two owners goes if the run replaces both.
  const going = new Set(replacedUids);
  return (live) => objectionToCascade(guardInputOf(live, going.add(uidOf(live))))?.reason;
}

function guardInputMaker(pruneContext: PruneContext): (live: Candidate, going: ReadonlySet<string>) => GuardInput {
  const { policy, lookupResults, wanted, members, candidateKeys, rewrittenKeys = new Set<string>() } = pruneContext;
  const known = [...members, ...[...lookupResults.values()].flatMap(({ objects }) => objects)];
  const findDependents = dependentsFinder(known);
  const findUser = userFinder({ objects: known, templates: wanted, rewrittenKeys, candidateKeys });
  const answer = (lookup: Lookup | undefined): LookupResult => {
    if (lookup === undefined) return { objects: [], failures: [] };
    return lookupResults.get(lookupKey(lookup)) ?? { objects: [], failures: ['it was not looked up'] };
  };

  return (live, going) => {
    const { id } = live;
    const contents = answer(contentsLookup(id));
    const tokens = answer(tokensLookup(id));
    const successors = answer(live.retirement?.successorList);
    const neighbours = answer(neighboursLookup(live));
    const workloads = answer(POD_CONFIGURATION.includes(kindKey(id)) ? workloadsLookup(id) : undefined);

    const ownTokens = tokens.objects.filter(({ object }) => serviceAccountOfToken(object) === id.name);
    const cascadedObjects = [...contents.objects, ...ownTokens].filter((other) => !going.has(uidOf(other)));
    const dependents = findDependents([live, ...cascadedObjects], going);
    // An operator often makes the Secret or Service that a staying workload needs. It makes them again for a successor.
    const isNeeded = (other: LiveObject): boolean =>
      candidateKeys.has(identityKey(id)) && findUser(other, going) !== undefined;
    const isProtected = (other: LiveObject): boolean =>
      id.namespace === '' && protectedNamespaceOf(other.id, policy) !== undefined;
    const isOfOtherRelease = (other: LiveObject): boolean =>
      releaseOf(other) !== undefined && !isMember(other, policy.release);
    // A leaving member that an operator has taken over is let go, and is then the operator's to delete.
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
      wantedInside: contentsLookup(id) && wanted.find((template) => holds(live, template.id))?.id,
      user: findUser(live, going),
      unmetCondition: unmetConditionOf(live, successors.objects, candidateKeys),
      unreadable: [contents, workloads, successors, tokens, neighbours].flatMap(({ failures }) => failures)[0],
      gap: tokens.gaps?.[0] ?? neighbours.gaps?.find((gap) => mattersTo(live, gap)),
    };
  };
}

/**
 * Operators make custom resources the owners of their data, so for those every kind that may hold data has to be
 * listed. The same goes for a workload that mounts a claim. A Role that can only list the app's own kinds must still be
 * able to prune the other built-in objects.
 */
function mattersTo({ id, object }: LiveObject, { isNeeded, isForbidden }: Gap): boolean {
  if (isCustom(id)) return isNeeded || !isForbidden;
  const mountsClaim = (): boolean =>
    rulesOf(object).task === undefined && referencesOf(object).some(({ kind }) => kind === 'PersistentVolumeClaim');
  return isNeeded && (!isForbidden || mountsClaim());
}

/** Whether `other` lives in this Namespace, or is an instance of this CRD. */
export function holds({ id, object }: LiveObject, other: Identity): boolean {
  if (kindKey(id) === 'Namespace') return other.namespace === id.name;
  return kindKey(id) === CRD && definedKind(object) === kindKey(other);
}
