import { CRD, definedKind } from '../../kinds/custom-resource-definition.ts';
import { isCustom, rulesOf } from '../../kinds/index.ts';
import { isIrreplaceable } from '../../kinds/irreplaceable.ts';
import { accountOfToken, referencesOf } from '../../kinds/references.ts';
import { identityKey, kindKey, type Identity } from '../../resource/identity.ts';
import { isMember, releaseOf } from '../../resource/ownership-marks.ts';
import type { Live } from '../../resource/resource.ts';
import { questionKey, type Facts, type Finding, type Gap, type Question } from '../cluster-state.ts';
import { dependentsFinder, neighboursQuestion, uidOf } from './cascade.ts';
import { fateOf, objectionToCascade, type Case } from './guards.ts';
import type { Candidate, Judgement, Policy, Template } from '../types.ts';
import { protectedNamespaceOf } from '../desired/scope.ts';
import { awaitedBy } from '../retirement/successor.ts';
import { userFinder } from './in-use.ts';

export interface Circumstances {
  readonly policy: Policy;
  readonly facts: Facts;
  /** The objects of the input. */
  readonly wanted: readonly Template[];
  /** The release's members, as far as the facts may not show them. */
  readonly members: readonly Live[];
  /** The `identityKey` of all of the run's candidates, also of those that are not judged now. */
  readonly candidateKeys: ReadonlySet<string>;
  /** The `identityKey` of each object that is yet to be written, so that the facts don't show it as it will be. */
  readonly rewrittenKeys?: ReadonlySet<string>;
}

/** Decides the fate of each candidate. `alsoGoing` has the uids of others that are deleted, or are about to be. */
export type Judge = <Leaving extends Candidate>(
  leaving: readonly Leaving[],
  alsoGoing?: Iterable<string>,
) => (Leaving & Judgement)[];

/** A running pod fails without these, so they are not pruned unless every workload can be listed. */
const POD_CONFIGURATION = ['ServiceAccount', 'ConfigMap', 'Secret'];
const CLAIMS = ['PersistentVolumeClaim', 'ResourceClaim.resource.k8s.io', 'ResourceClaimTemplate.resource.k8s.io'];
const POD_CONTROLLERS = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'CronJob.batch'];
const RBAC = 'rbac.authorization.k8s.io';
const USERS_IN_ANY_NAMESPACE = new Map([
  [`ClusterRole.${RBAC}`, [`ClusterRoleBinding.${RBAC}`, `RoleBinding.${RBAC}`]],
  ['GatewayClass.gateway.networking.k8s.io', ['Gateway.gateway.networking.k8s.io']],
  ['IngressClass.networking.k8s.io', ['Ingress.networking.k8s.io']],
  ['PriorityClass.scheduling.k8s.io', POD_CONTROLLERS],
  ['RuntimeClass.node.k8s.io', POD_CONTROLLERS],
  ['StorageClass.storage.k8s.io', ['PersistentVolumeClaim', 'StatefulSet.apps']],
]);

/** What the guards need to know about the cluster before they can judge this candidate. */
export function questionsAbout(candidate: Candidate): Question[] {
  const { id, retirement } = candidate;
  return [
    neighboursQuestion(candidate),
    contentsQuestion(id),
    workloadsQuestion(id),
    tokensQuestion(id),
    clusterUsersQuestion(id),
    retirement?.successorList,
  ].filter((question) => question !== undefined);
}

function contentsQuestion(id: Identity): Question | undefined {
  if (kindKey(id) === 'Namespace') return { about: 'contents', namespace: id.name };
  return kindKey(id) === CRD ? { about: 'instances', definition: id.name } : undefined;
}

function workloadsQuestion(id: Identity): Question | undefined {
  const concernsPods = [...POD_CONFIGURATION, ...CLAIMS].includes(kindKey(id)) || isCustom(id);
  return concernsPods && id.namespace !== '' ? { about: 'workloads', namespace: id.namespace } : undefined;
}

/** A class or a ClusterRole may be used from any namespace. Users outside the release count if they may be listed. */
function clusterUsersQuestion(id: Identity): Question | undefined {
  const kinds = USERS_IN_ANY_NAMESPACE.get(kindKey(id));
  return kinds && { about: 'users', kinds };
}

function tokensQuestion(id: Identity): Question | undefined {
  return kindKey(id) === 'ServiceAccount' ? { about: 'tokens', namespace: id.namespace } : undefined;
}

export function judgeIn(circumstances: Circumstances): Judge {
  let caseOf: ReturnType<typeof caseMaker> | undefined;
  return <Leaving extends Candidate>(leaving: readonly Leaving[], alsoGoing: Iterable<string> = []) => {
    const going = new Set([...alsoGoing, ...leaving.map(uidOf)]);
    const judgements = new Map<Leaving, Leaving & Judgement>();
    // It starts by assuming that all go, so that objects which only need each other go together. Each one that stays
    // may hold on to others, which are then judged again.
    for (let open = leaving; open.length > 0;) {
      caseOf ??= caseMaker(circumstances);
      for (const live of open) judgements.set(live, { ...live, ...fateOf(caseOf(live, going)) });
      const staying = new Set(open.filter((live) => judgements.get(live)?.fate !== 'prune'));
      for (const live of staying) going.delete(uidOf(live));
      open = staying.size > 0 ? open.filter((live) => !staying.has(live)) : [];
    }
    return [...judgements.values()];
  };
}

/** Makes the function that says why replace-force must not delete an object, because of what it owns. */
export function cascadeChecker(
  circumstances: Circumstances,
  replacedUids: readonly string[],
): (live: Live) => string | undefined {
  const caseOf = caseMaker(circumstances);
  // An object with two owners goes if the run replaces both.
  const going = new Set(replacedUids);
  return (live) => objectionToCascade(caseOf(live, going.add(uidOf(live))))?.reason;
}

function caseMaker(circumstances: Circumstances): (live: Candidate, going: ReadonlySet<string>) => Case {
  const { policy, facts, wanted, members, candidateKeys, rewrittenKeys = new Set<string>() } = circumstances;
  const known = [...members, ...[...facts.values()].flatMap(({ objects }) => objects)];
  const findDependents = dependentsFinder(known);
  const findUser = userFinder({ objects: known, templates: wanted, rewrittenKeys, candidateKeys });
  const answer = (question: Question | undefined): Finding => {
    if (question === undefined) return { objects: [], failures: [] };
    return facts.get(questionKey(question)) ?? { objects: [], failures: ['it was not looked up'] };
  };

  return (live, going) => {
    const { id } = live;
    const contents = answer(contentsQuestion(id));
    const tokens = answer(tokensQuestion(id));
    const successors = answer(live.retirement?.successorList);
    const neighbours = answer(neighboursQuestion(live));
    const workloads = answer(POD_CONFIGURATION.includes(kindKey(id)) ? workloadsQuestion(id) : undefined);

    const ownTokens = tokens.objects.filter(({ object }) => accountOfToken(object) === id.name);
    const casualties = [...contents.objects, ...ownTokens].filter((other) => !going.has(uidOf(other)));
    const dependents = findDependents([live, ...casualties], going);
    // An operator often makes the Secret or Service that a staying workload needs. It makes them again for a successor.
    const isNeeded = (other: Live): boolean =>
      candidateKeys.has(identityKey(id)) && findUser(other, going) !== undefined;
    const isProtected = (other: Live): boolean =>
      id.namespace === '' && protectedNamespaceOf(other.id, policy) !== undefined;
    const isOfOtherRelease = (other: Live): boolean =>
      releaseOf(other) !== undefined && !isMember(other, policy.release);
    // A leaving member that an operator has taken over is let go, and is then the operator's to delete.
    const isStayingMember = (other: Live): boolean =>
      isMember(other, policy.release) && (!candidateKeys.has(identityKey(other.id)) || isIrreplaceable(other));

    return {
      ...live,
      policy,
      casualties,
      losses: dependents.filter((other) =>
        [isIrreplaceable, isOfOtherRelease, isProtected, isNeeded].some((test) => test(other)),
      ),
      stayingDependent: dependents.find(isStayingMember),
      wantedInside: contentsQuestion(id) && wanted.find((template) => holds(live, template.id))?.id,
      user: findUser(live, going),
      awaited: awaitedBy(live, successors.objects, candidateKeys),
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
function mattersTo({ id, object }: Live, { isNeeded, isForbidden }: Gap): boolean {
  if (isCustom(id)) return isNeeded || !isForbidden;
  const mountsClaim = (): boolean =>
    rulesOf(object).task === undefined && referencesOf(object).some(({ kind }) => kind === 'PersistentVolumeClaim');
  return isNeeded && (!isForbidden || mountsClaim());
}

/** Whether `other` lives in this Namespace, or is an instance of this CRD. */
export function holds({ id, object }: Live, other: Identity): boolean {
  if (kindKey(id) === 'Namespace') return other.namespace === id.name;
  return kindKey(id) === CRD && definedKind(object) === kindKey(other);
}
