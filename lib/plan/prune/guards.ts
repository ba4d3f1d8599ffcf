import { CRD } from '../../kinds/custom-resource-definition.ts';
import { dataLossRiskOf, isTaskRunning, isUnverifiedTask } from '../../kinds/index.ts';
import { ownKeepMarkOf } from '../../kinds/irreplaceable.ts';
import { controllerManaging, toolManaging } from '../../ownership/other-tools.ts';
import { describerIn, type Identity, isNamespace, kindKey, nameOf } from '../../resource/identity.ts';
import { keepMarkOf } from '../../resource/keep-annotations.ts';
import { controllerOf, isTerminating } from '../../resource/object.ts';
import { isMember, releaseOf } from '../../resource/ownership-marks.ts';
import { isRecord, type LiveObject } from '../../resource/resource.ts';
import { groupBy } from '../../util/group-by.ts';
import { abridged } from '../../util/text.ts';
import type { Gap } from '../cluster-state.ts';
import { protectedNamespaceOf } from '../desired/scope.ts';
import { isTarget } from '../retirement/targets.ts';
import type { Candidate, Decision, Policy } from '../types.ts';
import { consentFor, hasConsent } from './consent.ts';

/** One candidate, as the guards see it. */
export interface GuardInput extends Candidate {
  readonly policy: Policy;
  /** What a Namespace holds, a CRD's instances or a ServiceAccount's tokens, other than those that are going anyway. */
  readonly cascadedObjects: readonly LiveObject[];
  /** What it owns, directly or not, that would be missed if the garbage collector deleted it. */
  readonly losses: readonly LiveObject[];
  /** A member that it owns, and that is to stay. */
  readonly stayingDependent: LiveObject | undefined;
  /** An object of the input that would be deleted along with it. */
  readonly wantedInside: Identity | undefined;
  readonly user: string | undefined;
  /** The condition of its Retirement, while that doesn't hold. */
  readonly unmetCondition: string | undefined;
  readonly unreadable: string | undefined;
  /** A list that is missing, and that could have shown a loss. */
  readonly gap: Gap | undefined;
}

type Guard = (leaving: GuardInput) => Decision | undefined;

const IN_EVERY_NAMESPACE = ['ServiceAccount/default', 'ConfigMap/kube-root-ca.crt'];

const MAX_LOSSES_NAMED = 50;

const retain = (reason: string): Decision => ({ fate: 'retain', reason });
const letGo = (reason: string): Decision => ({ fate: 'let-go', reason });

const pruningIsOff: Guard = ({ policy }) => (policy.prune ? undefined : retain('pruning is off'));

const isGoingAnyway: Guard = ({ endsRelease, object }) =>
  endsRelease && isTerminating(object) ? { fate: 'prune', reason: '' } : undefined;

const isNoCandidate: Guard = (leaving) => {
  const { retirement, endsRelease, policy } = leaving;
  if (retirement) return isTarget(leaving, retirement, policy) ? undefined : retain('it is no longer a target');
  return endsRelease || isMember(leaving, policy.release)
    ? undefined
    : retain('it is no longer a member of this release');
};

const kept: Guard = ({ object }) => {
  const mark = keepMarkOf(object.metadata);
  return mark === undefined ? undefined : letGo(`it is marked ${mark}`);
};

const takenOver: Guard = ({ object }) => {
  const manager = toolManaging(object) ?? controllerManaging(object);
  return manager === undefined ? undefined : letGo(`${manager} has taken it over`);
};

const isProtected: Guard = ({ id, policy }) => {
  const name = protectedNamespaceOf(id, policy);
  return name ? retain(`the namespace ${name} is among the --protected-namespaces`) : undefined;
};

const holdsEjsonKeys: Guard = ({ id }) =>
  nameOf(id) === 'Secret/ejson-keys' ? retain('it holds the keys to encrypted secrets') : undefined;

const holdsTheRecord: Guard = ({ id, policy, endsRelease }) =>
  !endsRelease && isNamespace(id, policy.release.namespace) ? retain("it holds the release's record") : undefined;

const holdsWantedObject: Guard = ({ wantedInside }) =>
  wantedInside && retain(`${nameOf(wantedInside)} would go with it, and is still in the templates`);

const holdsKeptObject: Guard = ({ cascadedObjects }) => {
  const keeper = cascadedObjects.find(({ object }) => keepMarkOf(object.metadata));
  return keeper && retain(`${nameOf(keeper.id)} would go with it, and is marked ${keepMarkOf(keeper.object.metadata)}`);
};

const holdsStayingMember: Guard = ({ cascadedObjects, policy, endsRelease }) => {
  // Consent to a teardown is consent to end one release, not its neighbours.
  const member = cascadedObjects.find((live) => (endsRelease ? releaseOf(live) : isMember(live, policy.release)));
  return member && retain(`${nameOf(member.id)} would go with it, and is staying`);
};

const ownsStayingMember: Guard = ({ stayingDependent }) =>
  stayingDependent && retain(`${nameOf(stayingDependent.id)} would go with it, and is staying`);

const needsConsent: Guard = (leaving) => {
  const { id, policy, cascadedObjects, unreadable } = leaving;
  const dataLossRisk = dataLossRiskOf(leaving);
  const isUnusedDefinition = kindKey(id) === CRD && cascadedObjects.length === 0;
  if (dataLossRisk === undefined || isUnusedDefinition || hasConsent(id, policy)) return undefined;
  const known = unreadable === undefined ? alsoDeleted(leaving) : '';
  return retain(`${dataLossRisk}${known && ` (${known})`}. ${consentFor(id)}`);
};

const cascadesToLoss: Guard = ({ id, policy, losses }) => {
  // Whoever tears a release down, and consents to the loss of its volumes, means those of its operators too.
  const isGivenUp = (loss: LiveObject): boolean =>
    policy.mode === 'teardown' && hasConsent(loss.id, policy) && ownKeepMarkOf(loss.object) === undefined;
  if (losses.every(isGivenUp) || hasConsent(id, policy)) return undefined;
  return retain(`deleting it would also delete ${describeLosses(id, losses)}. ${consentFor(id)}`);
};

const cascadeIsUnknown: Guard = ({ id, policy, gap }) => {
  if (gap === undefined || hasConsent(id, policy)) return undefined;
  const reason = `davit can't tell what would be deleted with it, because ${gap.reason.replace(/\.$/, '')}`;
  return gap.isForbidden || !gap.isNeeded ? retain(`${reason}. ${consentFor(id)}`) : { fate: 'unknown', reason };
};

const inUse: Guard = ({ user }) => (user === undefined ? undefined : retain(`${user} still uses it`));

const runsUnverified: Guard = ({ object, policy }) =>
  policy.mode === 'deploy' && isUnverifiedTask(object) && isTaskRunning(object)
    ? retain('it is still running, and is not waited for')
    : undefined;

const factsAreMissing: Guard = ({ unreadable }) =>
  unreadable === undefined ? undefined : { fate: 'unknown', reason: `can't tell whether it may go: ${unreadable}` };

const awaitsSuccessor: Guard = ({ unmetCondition }) =>
  unmetCondition === undefined ? undefined : { fate: 'waiting', reason: `until ${unmetCondition}` };

/** The first guard that objects decides. */
const GUARDS: readonly Guard[] = [
  pruningIsOff,
  isGoingAnyway,
  isNoCandidate,
  isProtected,
  kept,
  takenOver,
  holdsEjsonKeys,
  holdsTheRecord,
  holdsWantedObject,
  holdsKeptObject,
  holdsStayingMember,
  ownsStayingMember,
  needsConsent,
  cascadesToLoss,
  inUse,
  runsUnverified,
  factsAreMissing,
  cascadeIsUnknown,
  awaitsSuccessor,
];

export function fateOf(leaving: GuardInput): Decision {
  const objection = GUARDS.reduce<Decision | undefined>((found, guard) => found ?? guard(leaving), undefined);
  if (objection?.fate === 'let-go' && !isMember(leaving, leaving.policy.release)) return retain(objection.reason);
  if (objection) return objection;
  const along = alsoDeleted(leaving);
  const reasons = [leaving.retirement && `retired by ${leaving.retirement.name}`, along && `also deletes ${along}`];
  return { fate: 'prune', reason: reasons.filter(Boolean).join('; ') };
}

/** The guards that apply when replace-force deletes an object, since its successor doesn't bring back what it owned. */
export function objectionToCascade(replaced: GuardInput): Decision | undefined {
  return ownsStayingMember(replaced) ?? cascadesToLoss(replaced) ?? cascadeIsUnknown(replaced);
}

function alsoDeleted({ id, cascadedObjects, losses }: GuardInput): string {
  return [inventory(cascadedObjects), describeLosses(id, losses)].filter(Boolean).join(', ');
}

function describeLosses(owner: Identity, losses: readonly LiveObject[]): string {
  const describe = describerIn(owner.namespace);
  const names = losses.map(({ id, object }) => {
    const mark = ownKeepMarkOf(object);
    return mark === undefined ? describe(id) : `${describe(id)} (marked ${mark})`;
  });
  return abridged(names.sort(), MAX_LOSSES_NAMED);
}

/** `2 × Secret, Deployment/web`: what people made, without what controllers made for it. */
function inventory(cascadedObjects: readonly LiveObject[]): string {
  const telling = cascadedObjects.filter(({ id }) => !isRecord(id) && !IN_EVERY_NAMESPACE.includes(nameOf(id)));
  const made = telling.filter(({ object }) => controllerOf(object) === undefined);
  const kinds = groupBy(made.length > 0 ? made : telling, ({ id }) => id.kind);
  return [...kinds].map(([kind, all]) => (all.length === 1 ? nameOf(all[0].id) : `${all.length} × ${kind}`)).join(', ');
}
