import { CRD } from '../kinds/custom-resource-definition.ts';
import { groupBy } from '../resource/group-by.ts';
import { identityKey, isNamespace, kindKey, nameOf, type Identity } from '../resource/identity.ts';
import { isMember } from '../resource/marks.ts';
import { controllerOf, valueAt } from '../resource/object.ts';
import type { Live, Resource } from '../resource/resource.ts';
import { questionKey, type Facts, type Question } from '../resource/snapshot.ts';
import { consentFor, hasConsent, stakesOfDeleting } from './guarded.ts';
import { keepMarkOf, otherManagerOf } from './other-tools.ts';
import type { Judgement, Policy } from './plan.ts';
import { usersIn } from './usage.ts';

export interface Circumstances {
  readonly policy: Policy;
  readonly facts: Facts;
  readonly wanted: readonly Identity[];
  /** Resources that are yet to be written, so that the facts don't show them as they will be. */
  readonly rewritten: readonly Resource[];
}

/** One leaving member, as the guards see it. */
interface Case extends Live {
  readonly policy: Policy;
  /** The objects that would be deleted along with it, other than those that are going anyway. */
  readonly casualties: readonly Live[];
  readonly wantedInside: Identity | undefined;
  readonly user: string | undefined;
  readonly unreadable: string | undefined;
}

type Guard = (leaving: Case) => Judgement | undefined;

const USED_KINDS = ['ConfigMap', 'Secret', 'ServiceAccount'];

const retain = (reason: string): Judgement => ({ fate: 'retain', reason });
const letGo = (reason: string): Judgement => ({ fate: 'let-go', reason });

const pruningIsOff: Guard = ({ policy }) => (policy.prune ? undefined : retain('pruning is off'));

const leftTheRelease: Guard = (leaving) =>
  isMember(leaving, leaving.policy.release) ? undefined : retain('it is no longer a member of this release');

const kept: Guard = ({ object }) => {
  const mark = keepMarkOf(object.metadata);
  return mark === undefined ? undefined : letGo(`it is marked ${mark}`);
};

const takenOver: Guard = ({ object }) => {
  const manager = otherManagerOf(object);
  return manager === undefined ? undefined : letGo(`${manager} has taken it over`);
};

const holdsEjsonKeys: Guard = ({ id }) =>
  nameOf(id) === 'Secret/ejson-keys' ? retain('it holds the keys to encrypted secrets') : undefined;

const holdsTheRecord: Guard = ({ id, policy }) =>
  isNamespace(id, policy.release.namespace) ? retain("it holds the release's record") : undefined;

const holdsWantedObject: Guard = ({ wantedInside }) =>
  wantedInside && retain(`${nameOf(wantedInside)} would go with it, and is still in the templates`);

const holdsKeptObject: Guard = ({ casualties }) => {
  const keeper = casualties.find(({ object }) => keepMarkOf(object.metadata));
  return keeper && retain(`${nameOf(keeper.id)} would go with it, and is marked ${keepMarkOf(keeper.object.metadata)}`);
};

const needsConsent: Guard = (leaving) => {
  const { id, policy, casualties, unreadable } = leaving;
  const stakes = stakesOfDeleting(leaving);
  const isUnusedDefinition = kindKey(id) === CRD && casualties.length === 0;
  if (stakes === undefined || isUnusedDefinition || hasConsent(id, policy)) return undefined;
  const known = casualties.length > 0 && unreadable === undefined ? ` (${inventory(casualties)})` : '';
  return retain(`${stakes}${known}. ${consentFor(id)}`);
};

const inUse: Guard = ({ user }) => (user === undefined ? undefined : retain(`${user} still uses it`));

const factsAreMissing: Guard = ({ unreadable }) =>
  unreadable === undefined ? undefined : { fate: 'unknown', reason: `can't tell what depends on it: ${unreadable}` };

/** The first guard that objects decides. */
const GUARDS: readonly Guard[] = [
  pruningIsOff,
  leftTheRelease,
  kept,
  takenOver,
  holdsEjsonKeys,
  holdsTheRecord,
  holdsWantedObject,
  holdsKeptObject,
  needsConsent,
  inUse,
  factsAreMissing,
];

/** What the guards need to know about the cluster before they can judge this member. */
export function questionAbout({ id }: Live): Question | undefined {
  if (kindKey(id) === 'Namespace') return { about: 'contents', namespace: id.name };
  if (kindKey(id) === CRD) return { about: 'instances', definition: id.name };
  return USED_KINDS.includes(kindKey(id)) ? { about: 'workloads', namespace: id.namespace } : undefined;
}

/** Decides the fate of each leaving member. Dependents come first, as what stays of them holds on to the rest. */
export function judge<Leaving extends Live>(
  leaving: readonly Leaving[],
  circumstances: Circumstances,
): (Leaving & Judgement)[] {
  const going = new Set<string>();
  const tiers = [...groupBy(leaving, tierOf)].sort(([a], [b]) => a - b);
  return tiers.flatMap(([, tier]) => {
    const users = new Map<string, Map<string, string>>();
    const judged = tier.map((live) => {
      const subject = caseOf(live, circumstances, going, users);
      const objection = GUARDS.reduce<Judgement | undefined>((found, guard) => found ?? guard(subject), undefined);
      return { ...live, ...(objection ?? { fate: 'prune', reason: '' }) } satisfies Leaving & Judgement;
    });
    for (const { id, fate } of judged) if (fate === 'prune') going.add(identityKey(id));
    return judged;
  });
}

function tierOf(live: Live): number {
  return [undefined, 'workloads', 'instances', 'contents'].indexOf(questionAbout(live)?.about);
}

function caseOf(
  live: Live,
  { policy, facts, wanted, rewritten }: Circumstances,
  going: ReadonlySet<string>,
  usersByNamespace: Map<string, Map<string, string>>,
): Case {
  const base = { ...live, policy, casualties: [], wantedInside: undefined, user: undefined, unreadable: undefined };
  const question = questionAbout(live);
  if (question === undefined) return base;
  const { objects, failures } = facts.get(questionKey(question)) ?? { objects: [], failures: ['it was not looked up'] };
  if (question.about !== 'workloads') {
    const casualties = objects.filter(({ id }) => !going.has(identityKey(id)));
    return { ...base, casualties, wantedInside: wanted.find(isInside(live)), unreadable: failures[0] };
  }
  const { namespace } = question;
  const users =
    usersByNamespace.get(namespace) ??
    usersIn(
      objects,
      going,
      rewritten.filter(({ id }) => id.namespace === namespace),
    );
  usersByNamespace.set(namespace, users);
  return { ...base, user: users.get(nameOf(live.id)), unreadable: failures[0] };
}

function isInside({ id, object }: Live): (other: Identity) => boolean {
  if (kindKey(id) === 'Namespace') return (other) => other.namespace === id.name;
  const [group, kind] = [valueAt(object, 'spec', 'group'), valueAt(object, 'spec', 'names', 'kind')];
  return (other) => other.group === group && other.kind === kind;
}

/** `2 × Secret, Deployment/web`: what people made, without what controllers made for it. */
function inventory(casualties: readonly Live[]): string {
  const made = casualties.filter(({ object }) => controllerOf(object) === undefined);
  const kinds = groupBy(made.length > 0 ? made : casualties, ({ id }) => id.kind);
  return [...kinds].map(([kind, all]) => (all.length === 1 ? nameOf(all[0].id) : `${all.length} × ${kind}`)).join(', ');
}
