import { CRD } from '../kinds/custom-resource-definition.ts';
import { groupBy } from '../resource/group-by.ts';
import { isNamespace, kindKey, nameOf, type Identity } from '../resource/identity.ts';
import { isMember, releaseOf } from '../resource/marks.ts';
import { controllerOf, isTerminating } from '../resource/object.ts';
import { isRecord, type Live } from '../resource/resource.ts';
import { consentFor, hasConsent, stakesOfDeleting } from './guarded.ts';
import { keepMarkOf } from './keep-marks.ts';
import { controllerManaging, toolManaging } from './other-tools.ts';
import type { Candidate, Judgement, Policy } from './plan.ts';
import { isTarget } from './retirements.ts';

/** One candidate, as the guards see it. */
export interface Case extends Candidate {
  readonly policy: Policy;
  /** The objects that would be deleted along with it, other than those that are going anyway. */
  readonly casualties: readonly Live[];
  /** An object of the input that would be deleted along with it. */
  readonly wantedInside: Identity | undefined;
  readonly user: string | undefined;
  /** The condition of its Retirement, while that doesn't hold. */
  readonly awaited: string | undefined;
  readonly unreadable: string | undefined;
}

type Guard = (leaving: Case) => Judgement | undefined;

const IN_EVERY_NAMESPACE = ['ServiceAccount/default', 'ConfigMap/kube-root-ca.crt'];

const retain = (reason: string): Judgement => ({ fate: 'retain', reason });
const letGo = (reason: string): Judgement => ({ fate: 'let-go', reason });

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
  const name = policy.protectedNamespaces.find((namespace) => id.namespace === namespace || isNamespace(id, namespace));
  return name ? retain(`the namespace ${name} is among the --protected-namespaces`) : undefined;
};

const holdsEjsonKeys: Guard = ({ id }) =>
  nameOf(id) === 'Secret/ejson-keys' ? retain('it holds the keys to encrypted secrets') : undefined;

const holdsTheRecord: Guard = ({ id, policy, endsRelease }) =>
  !endsRelease && isNamespace(id, policy.release.namespace) ? retain("it holds the release's record") : undefined;

const holdsWantedObject: Guard = ({ wantedInside }) =>
  wantedInside && retain(`${nameOf(wantedInside)} would go with it, and is still in the templates`);

const holdsKeptObject: Guard = ({ casualties }) => {
  const keeper = casualties.find(({ object }) => keepMarkOf(object.metadata));
  return keeper && retain(`${nameOf(keeper.id)} would go with it, and is marked ${keepMarkOf(keeper.object.metadata)}`);
};

const holdsStayingMember: Guard = ({ casualties, policy, endsRelease }) => {
  // Consent to a teardown is consent to end one release, not its neighbours.
  const member = casualties.find((live) => (endsRelease ? releaseOf(live) : isMember(live, policy.release)));
  return member && retain(`${nameOf(member.id)} would go with it, and is staying`);
};

const needsConsent: Guard = (leaving) => {
  const { id, policy, casualties, unreadable } = leaving;
  const stakes = stakesOfDeleting(leaving);
  const isUnusedDefinition = kindKey(id) === CRD && casualties.length === 0;
  if (stakes === undefined || isUnusedDefinition || hasConsent(id, policy)) return undefined;
  const known = unreadable === undefined ? inventory(casualties) : '';
  return retain(`${stakes}${known && ` (${known})`}. ${consentFor(id)}`);
};

const inUse: Guard = ({ user }) => (user === undefined ? undefined : retain(`${user} still uses it`));

const factsAreMissing: Guard = ({ unreadable }) =>
  unreadable === undefined ? undefined : { fate: 'unknown', reason: `can't tell whether it may go: ${unreadable}` };

const awaitsSuccessor: Guard = ({ awaited }) =>
  awaited === undefined ? undefined : { fate: 'waiting', reason: `until ${awaited}` };

/** The first guard that objects decides. */
const GUARDS: readonly Guard[] = [
  pruningIsOff,
  isGoingAnyway,
  isNoCandidate,
  kept,
  takenOver,
  isProtected,
  holdsEjsonKeys,
  holdsTheRecord,
  holdsWantedObject,
  holdsKeptObject,
  holdsStayingMember,
  needsConsent,
  inUse,
  factsAreMissing,
  awaitsSuccessor,
];

export function fateOf(leaving: Case): Judgement {
  const objection = GUARDS.reduce<Judgement | undefined>((found, guard) => found ?? guard(leaving), undefined);
  if (objection?.fate === 'let-go' && !isMember(leaving, leaving.policy.release)) return retain(objection.reason);
  if (objection) return objection;
  const along = inventory(leaving.casualties);
  const reasons = [leaving.retirement && `retired by ${leaving.retirement.name}`, along && `with it go ${along}`];
  return { fate: 'prune', reason: reasons.filter(Boolean).join('; ') };
}

/** `2 × Secret, Deployment/web`: what people made, without what controllers made for it. */
function inventory(casualties: readonly Live[]): string {
  const telling = casualties.filter(({ id }) => !isRecord(id) && !IN_EVERY_NAMESPACE.includes(nameOf(id)));
  const made = telling.filter(({ object }) => controllerOf(object) === undefined);
  const kinds = groupBy(made.length > 0 ? made : telling, ({ id }) => id.kind);
  return [...kinds].map(([kind, all]) => (all.length === 1 ? nameOf(all[0].id) : `${all.length} × ${kind}`)).join(', ');
}
