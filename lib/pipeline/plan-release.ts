import { ClusterError } from '../errors.ts';
import { surveyFor, surveyOfDoubts } from '../observe/list-queries.ts';
import { investigate } from '../observe/lookups.ts';
import { hasMemberOfCommonKind, searchForMembers } from '../observe/lost-record.ts';
import { observe, withNamesakes } from '../observe/members.ts';
import type { Opening } from '../observe/prefetch.ts';
import type { Standing } from '../observe/release-state.ts';
import type { Question, World } from '../plan/cluster-state.ts';
import { definitionQuestions, definitionWarnings, withDefinitions } from '../plan/desired/crd-settings.ts';
import { intentOf } from '../plan/desired/desired-state.ts';
import { isInReach, refuseProtectedWrites } from '../plan/desired/scope.ts';
import { makePlan } from '../plan/make-plan.ts';
import { candidatesFor } from '../plan/prune/candidates.ts';
import { questionsAbout } from '../plan/prune/evaluate.ts';
import { strayWarnings, takesOverFromKrane } from '../plan/prune/krane-leftovers.ts';
import type { Intent, Plan } from '../plan/types.ts';
import { isNamespace, kindKey, sample, scopeKey } from '../resource/identity.ts';
import { releaseKey } from '../resource/ownership-marks.ts';
import type { Resource } from '../resource/resource.ts';
import { groupBy } from '../util/group-by.ts';
import { cascadeCheckFor } from '../validate/cascade-check.ts';
import { validate } from '../validate/validate.ts';
import type { Session } from './session.ts';

/** Looks at the cluster, and makes a plan that the server has accepted in a dry run. It writes nothing. */
export async function planRun(
  session: Session,
  standing: Opening,
  purpose: { isPreview: boolean },
): Promise<{ plan: Plan; world: World }> {
  const { policy, manifests, emit } = session;
  const { namespace, catalog } = standing;
  if (typeof namespace !== 'string') emit({ type: 'namespace', labels: namespace.metadata.labels ?? {} });
  const placed = intentOf(manifests, catalog, policy);
  requireNamespace(placed, standing, session);
  // A first deploy can't be told from one whose record was lost. That is rare, so the plan doesn't wait to find out.
  const hasOtherMembers = hasMembersOutsideInput(session, placed, standing);
  const [first] = await Promise.allSettled([
    planFrom(session, placed, standing, { ...purpose, hasOtherMembers: false }),
  ]);
  if (await hasOtherMembers) return planFrom(session, placed, standing, { ...purpose, hasOtherMembers: true });
  if (first.status === 'rejected') throw first.reason;
  return first.value;
}

async function hasMembersOutsideInput(
  { cluster, policy }: Session,
  { resources }: Intent,
  standing: Standing,
): Promise<boolean> {
  const { record, namespace, catalog } = standing;
  if (record.stored || namespace === 'missing' || policy.reach === 'cluster-scoped' || policy.mode === 'teardown')
    return false;
  return hasMemberOfCommonKind(cluster, catalog, policy.release, new Set(resources.map(({ id }) => kindKey(id))));
}

async function planFrom(
  session: Session,
  placed: Intent,
  standing: Opening,
  purpose: { isPreview: boolean; hasOtherMembers: boolean },
): Promise<{ plan: Plan; world: World }> {
  const { policy } = session;
  const definitions = definitionQuestions(placed, policy);
  const { world: members, warnings: recordWarnings } = await surveyWithOrWithoutRecord(
    session,
    placed,
    definitions,
    standing,
    purpose.hasOtherMembers,
  );
  const intent = withDefinitions(placed, members.facts, policy);

  // Most of what is no member is new, and its dry run says so. Only the rest has to be looked up, and planned again.
  const hopeful = validatedPlan(session, intent, members, purpose);
  const { steps = [] } = (await hopeful.catch(() => undefined)) ?? {};
  const snapshot = await withNamesakes(
    session.cluster,
    members.snapshot,
    surveyOfDoubts(intent.resources, steps, members),
  );
  session.keepSecret(snapshot.namesakes.map(({ object }) => object));
  const world = { ...members, snapshot };
  const plan = await (snapshot === members.snapshot ? hopeful : validatedPlan(session, intent, world, purpose));
  refuseProtectedWrites(plan);

  const strays = !world.hasRecord && takesOverFromKrane(plan) ? await findStrays(session, world, plan) : [];
  const warnings = [...recordWarnings, ...plan.warnings, ...definitionWarnings(definitions, world.facts), ...strays];
  return { plan: { ...plan, warnings }, world };
}

async function validatedPlan(
  session: Session,
  whole: Intent,
  world: World,
  purpose: { isPreview: boolean },
): Promise<Plan> {
  const { intent, unchecked } = withoutUnknowable(whole, world, session);
  if (!purpose.isPreview && unchecked.length > 0) throw new ClusterError(unchecked.join('\n'));
  const plan = { ...makePlan(intent, world, session.policy), unchecked };
  session.emit({ type: 'stage', stage: 'validate' });
  return validate({ ...session, checkCascade: cascadeCheckFor(session.cluster, world.catalog, plan) }, plan, purpose);
}

function requireNamespace({ resources }: Intent, { namespace }: Standing, { policy }: Session): void {
  const { mode, createNamespace, release, reach } = policy;
  const isCreated =
    mode === 'deploy' && (createNamespace || resources.some(({ id }) => isNamespace(id, release.namespace)));
  if (namespace !== 'missing' || isCreated || mode === 'teardown') return;
  const advice = mode === 'deploy' && reach !== 'cluster-scoped' ? ', or pass --create-namespace' : '';
  throw new ClusterError(`The namespace ${release.namespace} does not exist. Check its name${advice}.`);
}

/** Without its record, a release may have members of any kind. A teardown has no input to show whether it has any. */
async function surveyWithOrWithoutRecord(
  session: Session,
  intent: Intent,
  definitions: readonly Question[],
  standing: Opening,
  hasOtherMembers: boolean,
): Promise<{ world: World; warnings: string[] }> {
  const { cluster, policy } = session;
  const world = await survey(session, intent, definitions, standing);
  const mayHaveMembers =
    policy.mode === 'teardown'
      ? standing.namespace !== 'missing' || policy.reach !== 'namespace'
      : hasOtherMembers || world.snapshot.members.length > 0;
  if (world.hasRecord || !mayHaveMembers) return { world, warnings: [] };

  const namespaces = new Set([policy.release.namespace, ...intent.resources.flatMap(({ id }) => id.namespace || [])]);
  const { scopes, unlisted } = await searchForMembers(cluster, world.catalog, policy.release, [...namespaces]);
  const unchecked = new Set(unlisted.filter(({ namespace }) => isInReach(namespace, policy)).map(kindKey));
  const search = `The record of ${releaseKey(policy.release)} is missing, so davit looked for its members in every kind.`;
  const gap = ` It could not list these, so members among them are not pruned: ${[...unchecked].sort().join(', ')}.`;
  const warnings = unchecked.size > 0 ? [search + gap] : scopes.length > 0 ? [search] : [];
  if (scopes.length === 0) return { world, warnings };
  const found = await survey(session, intent, definitions, { ...standing, record: { ...standing.record, scopes } });
  return { world: { ...found, hasRecord: true }, warnings };
}

/** First the members and the Retirements' targets, and then what the guards ask about those that would go. */
async function survey(
  { cluster, policy, keepSecret }: Session,
  intent: Intent,
  definitions: readonly Question[],
  { catalog, record, namespace, lookahead }: Opening,
): Promise<World> {
  const [snapshot, targets] = await Promise.all([
    observe(cluster, catalog, policy.release, surveyFor(intent.resources, record.scopes, catalog, policy), (query) =>
      lookahead.list(query, record.stored),
    ),
    investigate(cluster, catalog, [...definitions, ...intent.retirements.flatMap(({ targetLists }) => targetLists)]),
  ]);
  // Pods and controllers can go on quoting the values that this run overwrites or removes.
  keepSecret(
    [...snapshot.members, ...[...targets.values()].flatMap(({ objects }) => objects)].map(({ object }) => object),
  );
  const hasRecord = record.stored !== undefined;
  const world = {
    catalog,
    namespace,
    snapshot,
    hasRecord,
    recordedScopes: record.scopes,
    finishedJobs: record.finishedJobs ?? {},
    facts: targets,
  };
  const questions = policy.prune ? candidatesFor(intent, world, policy).flatMap(questionsAbout) : [];
  return { ...world, facts: new Map([...(await investigate(cluster, catalog, questions)), ...targets]) };
}

/** Sets aside the resources that can't be compared with the cluster. That stops any run but a preview. */
function withoutUnknowable(
  intent: Intent,
  { snapshot }: World,
  { policy }: Session,
): { intent: Intent; unchecked: string[] } {
  const unreadable = new Map(snapshot.unreadable.map(({ scope, reason }) => [scopeKey(scope), reason]));
  const obstacle = ({ id, sealed }: Resource): string | undefined =>
    sealed && policy.mode === 'deploy'
      ? `the ejson key ${sealed.publicKey} is neither in the Secret ejson-keys nor in EJSON_KEYDIR`
      : unreadable.get(scopeKey(id));
  const groups = groupBy(intent.resources, obstacle);
  const resources = groups.get(undefined) ?? [];
  groups.delete(undefined);
  const spared = [...intent.spared, ...[...groups.values()].flat().map(({ id }) => id)];
  const unchecked = [...groups].map(([reason, group]) => `Can't check ${sample(group)}: ${reason}`);
  return { intent: { ...intent, resources, spared }, unchecked };
}

async function findStrays({ cluster }: Session, { catalog }: World, plan: Plan): Promise<string[]> {
  const facts = await investigate(cluster, catalog, [{ about: 'contents', namespace: plan.policy.release.namespace }]);
  return [...facts.values()].flatMap(({ objects }) => strayWarnings(objects, plan));
}
