import { CRD } from '../../kinds/custom-resource-definition.ts';
import { dataLossRiskOf, isTaskRunning, isUnverifiedTask } from '../../kinds/index.ts';
import { ownKeepMarkOf } from '../../kinds/irreplaceable.ts';
import { controllerManaging, toolManaging } from '../../ownership/other-tools.ts';
import { describerIn, type Identity, identityKey, isNamespace, kindKey, nameOf } from '../../resource/identity.ts';
import { keepMarkOf } from '../../resource/keep-annotations.ts';
import { controllerOf, isTerminating } from '../../resource/object.ts';
import { isMember, releaseOf } from '../../resource/ownership-marks.ts';
import { isReleaseStorage, type LiveObject } from '../../resource/resource.ts';
import { groupBy } from '../../util/group-by.ts';
import { summarizeNames } from '../../util/text.ts';
import type { UnlistedKind } from '../cluster-state.ts';
import { isLeftOut } from '../desired/filter.ts';
import { protectedNamespaceOf } from '../desired/scope.ts';
import { isTarget } from '../retirement/targets.ts';
import type { Candidate, Decision, Policy } from '../types.ts';
import { allowDeleteAdvice, hasConsent } from './consent.ts';

/** One candidate, as the guards see it. */
export interface GuardInput extends Candidate {
  readonly policy: Policy;
  /**
   * A Namespace's contents, a CRD's instances or a ServiceAccount's tokens, except those that the run deletes anyway.
   */
  readonly cascadedObjects: readonly LiveObject[];
  /**
   * Its direct and indirect dependents that must not be garbage collected without consent, such as those that hold
   * data.
   */
  readonly losses: readonly LiveObject[];
  /** A member that it owns, and that must not be deleted. */
  readonly stayingDependent: LiveObject | undefined;
  /** An object of the input that would be deleted along with it. */
  readonly wantedInside: Identity | undefined;
  /** The name of an object that still uses it. */
  readonly user: string | undefined;
  /** Its Retirement's condition, if that is not met yet. */
  readonly unmetCondition: string | undefined;
  /** Why a lookup that the guards need has failed. */
  readonly unreadable: string | undefined;
  /** A kind that could not be listed, and that might include one of its `losses`. */
  readonly unlistedKind: UnlistedKind | undefined;
}

type Guard = (leaving: GuardInput) => Decision | undefined;

const IN_EVERY_NAMESPACE = ['ServiceAccount/default', 'ConfigMap/kube-root-ca.crt'];

const MAX_LOSSES_NAMED = 50;

const retain = (reason: string): Decision => ({ fate: 'retain', reason });
const letGo = (reason: string): Decision => ({ fate: 'let-go', reason });

const pruningIsOff: Guard = ({ policy }) => (policy.prune ? undefined : retain('pruning is off'));

const isFilteredOut: Guard = (leaving) =>
  isLeftOut(leaving, leaving.policy) ? retain('--only or --except leaves it out') : undefined;

const isTerminatingNamespace: Guard = ({ endsRelease, object }) =>
  endsRelease && isTerminating(object) ? { fate: 'prune', reason: '' } : undefined;

const isNoLongerCandidate: Guard = (leaving) => {
  const { retirement, endsRelease, policy } = leaving;
  if (retirement) return isTarget(leaving, retirement, policy) ? undefined : retain('it is no longer a target');
  return endsRelease || isMember(leaving, policy.release)
    ? undefined
    : retain('it is no longer a member of this release');
};

const hasKeepMark: Guard = ({ object }) => {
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
  wantedInside && retain(`deleting it would also delete ${nameOf(wantedInside)}, which is still in the templates`);

const holdsKeptObject: Guard = ({ cascadedObjects }) => {
  const kept = cascadedObjects.find(({ object }) => keepMarkOf(object.metadata));
  return (
    kept &&
    retain(`deleting it would also delete ${nameOf(kept.id)}, which is marked ${keepMarkOf(kept.object.metadata)}`)
  );
};

const holdsStayingMember: Guard = ({ cascadedObjects, policy, endsRelease }) => {
  // Consent to a teardown is consent to end one release, not its neighbours.
  const member = cascadedObjects.find((live) => (endsRelease ? releaseOf(live) : isMember(live, policy.release)));
  return member && retain(`deleting it would also delete ${nameOf(member.id)}, which this run keeps`);
};

const ownsStayingMember: Guard = ({ stayingDependent }) =>
  stayingDependent && retain(`deleting it would also delete ${nameOf(stayingDependent.id)}, which this run keeps`);

const needsConsent: Guard = (leaving) => {
  const { id, policy, cascadedObjects, unreadable } = leaving;
  const dataLossRisk = dataLossRiskOf(leaving);
  const isUnusedCrd = kindKey(id) === CRD && cascadedObjects.length === 0;
  if (dataLossRisk === undefined || isUnusedCrd || hasConsent(id, policy)) return undefined;
  const contents = unreadable === undefined ? alsoDeleted(leaving) : '';
  const risk = contents === '' ? dataLossRisk : `${dataLossRisk} (${contents})`;
  return retain(`${risk}. ${allowDeleteAdvice(id)}`);
};

const cascadesToLoss: Guard = ({ id, policy, losses }) => {
  // In a teardown, consent to delete volumes also covers those that the release's operators created.
  const isConsentedTo = (loss: LiveObject): boolean =>
    policy.mode === 'teardown' && hasConsent(loss.id, policy) && ownKeepMarkOf(loss.object) === undefined;
  if (losses.every(isConsentedTo) || hasConsent(id, policy)) return undefined;
  return retain(`deleting it would also delete ${describeLosses(id, losses)}. ${allowDeleteAdvice(id)}`);
};

const cascadeIsUnknown: Guard = ({ id, policy, unlistedKind }) => {
  if (unlistedKind === undefined || hasConsent(id, policy)) return undefined;
  const reason = `davit can't tell what would be deleted with it, because ${unlistedKind.reason.replace(/\.$/, '')}`;
  return unlistedKind.isForbidden || !unlistedKind.isNeeded
    ? retain(`${reason}. ${allowDeleteAdvice(id)}`)
    : { fate: 'unknown', reason };
};

const inUse: Guard = ({ user }) => (user === undefined ? undefined : retain(`${user} still uses it`));

const runsUnverified: Guard = ({ object, policy }) =>
  policy.mode === 'deploy' && isUnverifiedTask(object) && isTaskRunning(object)
    ? retain('it is still running, and davit does not wait for it')
    : undefined;

const lookupFailed: Guard = ({ unreadable }) =>
  unreadable === undefined
    ? undefined
    : { fate: 'unknown', reason: `can't tell whether it is safe to delete: ${unreadable}` };

const movesToOtherRelease: Guard = ({ id, policy }) => {
  const reason = policy.movingMembers?.[identityKey(id)];
  return reason === undefined ? undefined : retain(reason);
};

const isUnconfirmed: Guard = ({ id, policy: { confirmedPrunes } }) =>
  confirmedPrunes && !confirmedPrunes[identityKey(id)]
    ? retain('it was not among the deletions when the run began. The next run may prune it')
    : undefined;

const awaitsSuccessor: Guard = ({ unmetCondition }) =>
  unmetCondition === undefined ? undefined : { fate: 'waiting', reason: `until ${unmetCondition}` };

/** The guards, in order. The first one that returns a decision wins. */
const GUARDS: readonly Guard[] = [
  pruningIsOff,
  isFilteredOut,
  isTerminatingNamespace,
  isNoLongerCandidate,
  movesToOtherRelease,
  isProtected,
  hasKeepMark,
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
  lookupFailed,
  cascadeIsUnknown,
  isUnconfirmed,
  awaitsSuccessor,
];

/** Runs the guards on a candidate. It is pruned if none of them returns a decision. */
export function fateOf(leaving: GuardInput): Decision {
  for (const guard of GUARDS) {
    const decision = guard(leaving);
    if (decision === undefined) continue;
    // Only a member has ownership marks to remove.
    if (decision.fate === 'let-go' && !isMember(leaving, leaving.policy.release)) return retain(decision.reason);
    return decision;
  }
  const cascade = alsoDeleted(leaving);
  const reasons = [leaving.retirement && `retired by ${leaving.retirement.name}`, cascade && `also deletes ${cascade}`];
  return { fate: 'prune', reason: reasons.filter(Boolean).join('; ') };
}

/** Runs the guards that apply to replace-force. Recreating an object doesn't bring back the objects that it owned. */
export function checkCascade(replaced: GuardInput): Decision | undefined {
  return ownsStayingMember(replaced) ?? cascadesToLoss(replaced) ?? cascadeIsUnknown(replaced);
}

function alsoDeleted({ id, cascadedObjects, losses }: GuardInput): string {
  return [summarize(cascadedObjects), describeLosses(id, losses)].filter(Boolean).join(', ');
}

function describeLosses(owner: Identity, losses: readonly LiveObject[]): string {
  const describe = describerIn(owner.namespace);
  const names = losses.map(({ id, object }) => {
    const mark = ownKeepMarkOf(object);
    return mark === undefined ? describe(id) : `${describe(id)} (marked ${mark})`;
  });
  return summarizeNames(names.sort(), MAX_LOSSES_NAMED);
}

/**
 * Summarizes objects as in `2 × Secret, Deployment/web`. Those with a controller are omitted, unless there are no
 * others.
 */
function summarize(cascadedObjects: readonly LiveObject[]): string {
  const relevant = cascadedObjects.filter(
    ({ id }) => !isReleaseStorage(id) && !IN_EVERY_NAMESPACE.includes(nameOf(id)),
  );
  const topLevel = relevant.filter(({ object }) => controllerOf(object) === undefined);
  const kinds = groupBy(topLevel.length > 0 ? topLevel : relevant, ({ id }) => id.kind);
  return [...kinds].map(([kind, all]) => (all.length === 1 ? nameOf(all[0].id) : `${all.length} × ${kind}`)).join(', ');
}
