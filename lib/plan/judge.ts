import { CRD, definedKind } from '../kinds/custom-resource-definition.ts';
import { accountOfToken } from '../kinds/references.ts';
import { groupBy } from '../resource/group-by.ts';
import { identityKey, kindKey, nameOf, type Identity } from '../resource/identity.ts';
import type { Live, Resource } from '../resource/resource.ts';
import { questionKey, type Facts, type Finding, type Question } from '../resource/snapshot.ts';
import { fateOf, type Case } from './guards.ts';
import { keepMarkOf } from './keep-marks.ts';
import type { Candidate, Judgement, Policy } from './plan.ts';
import { awaitedBy } from './successor.ts';
import { usersIn } from './usage.ts';

interface Circumstances {
  readonly policy: Policy;
  readonly facts: Facts;
  readonly wanted: readonly Identity[];
  /** Resources that are yet to be written, so that the facts don't show them as they will be. */
  readonly rewritten?: readonly Resource[];
  /** The release's members, of which the garbage collector deletes those whose owner goes. */
  readonly members?: readonly Live[];
  /** The `identityKey` of all of the run's candidates, if only some of them are judged. */
  readonly candidateKeys?: ReadonlySet<string>;
}

const USED_KINDS = ['ServiceAccount', 'ConfigMap', 'Secret'];
/** What stays of one kind holds on to those after it. All other kinds come first. */
const ORDER_OF_JUDGEMENT = ['token', ...USED_KINDS, CRD, 'Namespace'];

/** What the guards need to know about the cluster before they can judge this candidate. */
export function questionsAbout(candidate: Candidate): Question[] {
  return [dependentsQuestion(candidate), tokensQuestion(candidate), candidate.retirement?.successorList].filter(
    (question) => question !== undefined,
  );
}

function dependentsQuestion({ id }: Live): Question | undefined {
  if (kindKey(id) === 'Namespace') return { about: 'contents', namespace: id.name };
  if (kindKey(id) === CRD) return { about: 'instances', definition: id.name };
  return USED_KINDS.includes(kindKey(id)) ? { about: 'workloads', namespace: id.namespace } : undefined;
}

function tokensQuestion({ id }: Live): Question | undefined {
  return kindKey(id) === 'ServiceAccount' ? { about: 'tokens', namespace: id.namespace } : undefined;
}

/** Decides the fate of each candidate. */
export function judge<Leaving extends Candidate>(
  leaving: readonly Leaving[],
  circumstances: Circumstances,
): (Leaving & Judgement)[] {
  const going = new Set<string>();
  const candidateKeys = circumstances.candidateKeys ?? new Set(leaving.map(({ id }) => identityKey(id)));
  const tiers = groupBy(leaving, ({ id, object }) =>
    ORDER_OF_JUDGEMENT.indexOf(accountOfToken(object) ? 'token' : kindKey(id)),
  );
  return [...tiers]
    .sort(([a], [b]) => a - b)
    .flatMap(([, tier]) => {
      const caseOf = caseMaker(circumstances, candidateKeys, going);
      const judged = tier.map((live) => ({ ...live, ...fateOf(caseOf(live)) }));
      for (const { id, fate } of judged) if (fate === 'prune') going.add(identityKey(id));
      return judged;
    });
}

function caseMaker(
  circumstances: Circumstances,
  candidateKeys: ReadonlySet<string>,
  going: ReadonlySet<string>,
): (live: Candidate) => Case {
  const { policy, facts, wanted, rewritten = [] } = circumstances;
  const dependentOf = lastingDependents(circumstances);
  const usersByNamespace = new Map<string, Map<string, string>>();
  const answer = (question: Question | undefined): Finding => {
    if (question === undefined) return { objects: [], failures: [] };
    return facts.get(questionKey(question)) ?? { objects: [], failures: ['it was not looked up'] };
  };
  return (live) => {
    const question = dependentsQuestion(live);
    const [{ objects, failures }, successors] = [answer(question), answer(live.retirement?.successorList)];
    const dependent = dependentOf.get(live.object.metadata.uid);
    const tokens = answer(tokensQuestion(live));
    const own = tokens.objects.filter(
      ({ id, object }) => accountOfToken(object) === live.id.name && !going.has(identityKey(id)),
    );
    const casualties = [...(dependent ? [dependent] : []), ...own];
    const [unreadable] = [...failures, ...successors.failures, ...tokens.failures];
    const awaited = awaitedBy(live, successors.objects, candidateKeys);
    const base = { ...live, policy, casualties, unreadable, awaited, wantedInside: undefined, user: undefined };
    if (question === undefined) return base;
    if (question.about !== 'workloads') {
      const contents = objects.filter(({ id }) => !going.has(identityKey(id)));
      const wantedInside = wanted.find((id) => holds(live, id));
      return { ...base, casualties: [...casualties, ...contents], wantedInside };
    }
    const { namespace } = question;
    const local = (): Resource[] => rewritten.filter(({ id }) => id.namespace === namespace);
    const users = usersByNamespace.get(namespace) ?? usersIn(objects, going, local());
    usersByNamespace.set(namespace, users);
    return { ...base, user: users.get(nameOf(live.id)) };
  };
}

/** For the uid of each owner, a wanted or kept member that it owns. */
function lastingDependents({ members = [], wanted }: Circumstances): Map<string, Live> {
  const owned = members.filter(({ object }) => object.metadata.ownerReferences);
  const wantedKeys = new Set(owned.length > 0 ? wanted.map(identityKey) : []);
  const lasting = owned.filter(({ id, object }) => wantedKeys.has(identityKey(id)) || keepMarkOf(object.metadata));
  return new Map(lasting.flatMap((live) => (live.object.metadata.ownerReferences ?? []).map(({ uid }) => [uid, live])));
}

/** Whether `other` lives in this Namespace, or is an instance of this CRD. */
export function holds({ id, object }: Live, other: Identity): boolean {
  if (kindKey(id) === 'Namespace') return other.namespace === id.name;
  return kindKey(id) === CRD && definedKind(object) === kindKey(other);
}
