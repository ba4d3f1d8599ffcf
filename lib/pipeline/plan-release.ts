import { ClusterError } from '../errors.ts';
import { queriesForRelease, queriesForUnowned } from '../observe/list-queries.ts';
import { runLookups } from '../observe/lookups.ts';
import { hasMemberOfCommonKind, searchForMembers } from '../observe/lost-record.ts';
import { listMembers, withUnownedObjects } from '../observe/members.ts';
import type { Opening } from '../observe/prefetch.ts';
import type { ReleaseState } from '../observe/release-state.ts';
import type { Lookup, ClusterState } from '../plan/cluster-state.ts';
import { crdLookups, crdWarnings, withCrdSettings } from '../plan/desired/crd-settings.ts';
import { desiredStateOf } from '../plan/desired/desired-state.ts';
import { isInScope, refuseProtectedWrites } from '../plan/desired/scope.ts';
import { makePlan } from '../plan/make-plan.ts';
import { candidatesFor } from '../plan/prune/candidates.ts';
import { lookupsFor } from '../plan/prune/evaluate.ts';
import { kraneLeftoverWarnings, takesOverFromKrane } from '../plan/prune/krane-leftovers.ts';
import type { DesiredState, Plan } from '../plan/types.ts';
import { isNamespace, kindKey, sample, scopeKey } from '../resource/identity.ts';
import { releaseKey } from '../resource/ownership-marks.ts';
import type { Resource } from '../resource/resource.ts';
import { groupBy } from '../util/group-by.ts';
import { cascadeCheckFor } from '../validate/cascade-check.ts';
import { validate } from '../validate/validate.ts';
import type { ReleaseSession } from './session.ts';

/** Looks at the cluster, and makes a plan that the server has accepted in a dry run. It writes nothing. */
export async function planRun(
  session: ReleaseSession,
  state: Opening,
  purpose: { isPreview: boolean },
): Promise<{ plan: Plan; cluster: ClusterState }> {
  const { policy, manifests, emit } = session;
  const { namespace, discovery } = state;
  if (typeof namespace !== 'string') emit({ type: 'namespace', labels: namespace.metadata.labels ?? {} });
  const placed = desiredStateOf(manifests, discovery, policy);
  requireNamespace(placed, state, session);
  // A first deploy can't be told from one whose record was lost. That is rare, so the plan doesn't wait to find out.
  const hasOtherMembers = hasMembersOutsideInput(session, placed, state);
  const [first] = await Promise.allSettled([planFrom(session, placed, state, { ...purpose, hasOtherMembers: false })]);
  if (await hasOtherMembers) return planFrom(session, placed, state, { ...purpose, hasOtherMembers: true });
  if (first.status === 'rejected') throw first.reason;
  return first.value;
}

async function hasMembersOutsideInput(
  { client, policy }: ReleaseSession,
  { resources }: DesiredState,
  state: ReleaseState,
): Promise<boolean> {
  const { record, namespace, discovery } = state;
  if (
    record.stored ||
    namespace === 'missing' ||
    policy.allowedScope === 'cluster-scoped' ||
    policy.mode === 'teardown'
  )
    return false;
  return hasMemberOfCommonKind(client, discovery, policy.release, new Set(resources.map(({ id }) => kindKey(id))));
}

async function planFrom(
  session: ReleaseSession,
  placed: DesiredState,
  state: Opening,
  purpose: { isPreview: boolean; hasOtherMembers: boolean },
): Promise<{ plan: Plan; cluster: ClusterState }> {
  const { policy } = session;
  const crds = crdLookups(placed, policy);
  const { cluster: members, warnings: recordWarnings } = await surveyWithOrWithoutRecord(
    session,
    placed,
    crds,
    state,
    purpose.hasOtherMembers,
  );
  const desired = withCrdSettings(placed, members.lookupResults, policy);

  // Most of what is no member is new, and its dry run says so. Only the rest has to be looked up, and planned again.
  const hopeful = validatedPlan(session, desired, members, purpose);
  const { steps = [] } = (await hopeful.catch(() => undefined)) ?? {};
  const snapshot = await withUnownedObjects(
    session.client,
    members.snapshot,
    queriesForUnowned(desired.resources, steps, members),
  );
  session.addSecrets(snapshot.unownedObjects.map(({ object }) => object));
  const cluster = { ...members, snapshot };
  const plan = await (snapshot === members.snapshot ? hopeful : validatedPlan(session, desired, cluster, purpose));
  refuseProtectedWrites(plan);

  const kraneLeftovers =
    !cluster.hasRecord && takesOverFromKrane(plan) ? await findKraneLeftovers(session, cluster, plan) : [];
  const warnings = [
    ...recordWarnings,
    ...plan.warnings,
    ...crdWarnings(crds, cluster.lookupResults),
    ...kraneLeftovers,
  ];
  return { plan: { ...plan, warnings }, cluster };
}

async function validatedPlan(
  session: ReleaseSession,
  whole: DesiredState,
  cluster: ClusterState,
  purpose: { isPreview: boolean },
): Promise<Plan> {
  const { desired, unchecked } = withoutUnknowable(whole, cluster, session);
  if (!purpose.isPreview && unchecked.length > 0) throw new ClusterError(unchecked.join('\n'));
  const plan = { ...makePlan(desired, cluster, session.policy), unchecked };
  session.emit({ type: 'stage', stage: 'validate' });
  return validate(
    { ...session, checkCascade: cascadeCheckFor(session.client, cluster.discovery, plan) },
    plan,
    purpose,
  );
}

function requireNamespace({ resources }: DesiredState, { namespace }: ReleaseState, { policy }: ReleaseSession): void {
  const { mode, createNamespace, release, allowedScope } = policy;
  const isCreated =
    mode === 'deploy' && (createNamespace || resources.some(({ id }) => isNamespace(id, release.namespace)));
  if (namespace !== 'missing' || isCreated || mode === 'teardown') return;
  const advice = mode === 'deploy' && allowedScope !== 'cluster-scoped' ? ', or pass --create-namespace' : '';
  throw new ClusterError(`The namespace ${release.namespace} does not exist. Check its name${advice}.`);
}

/** Without its record, a release may have members of any kind. A teardown has no input to show whether it has any. */
async function surveyWithOrWithoutRecord(
  session: ReleaseSession,
  desired: DesiredState,
  crds: readonly Lookup[],
  state: Opening,
  hasOtherMembers: boolean,
): Promise<{ cluster: ClusterState; warnings: string[] }> {
  const { client, policy } = session;
  const cluster = await survey(session, desired, crds, state);
  const mayHaveMembers =
    policy.mode === 'teardown'
      ? state.namespace !== 'missing' || policy.allowedScope !== 'namespace'
      : hasOtherMembers || cluster.snapshot.members.length > 0;
  if (cluster.hasRecord || !mayHaveMembers) return { cluster, warnings: [] };

  const namespaces = new Set([policy.release.namespace, ...desired.resources.flatMap(({ id }) => id.namespace || [])]);
  const { scopes, unlisted } = await searchForMembers(client, cluster.discovery, policy.release, [...namespaces]);
  const unchecked = new Set(unlisted.filter(({ namespace }) => isInScope(namespace, policy)).map(kindKey));
  const search = `The record of ${releaseKey(policy.release)} is missing, so davit looked for its members in every kind.`;
  const gap = ` It could not list these, so members among them are not pruned: ${[...unchecked].sort().join(', ')}.`;
  const warnings = unchecked.size > 0 ? [search + gap] : scopes.length > 0 ? [search] : [];
  if (scopes.length === 0) return { cluster, warnings };
  const found = await survey(session, desired, crds, { ...state, record: { ...state.record, scopes } });
  return { cluster: { ...found, hasRecord: true }, warnings };
}

/** First the members and the Retirements' targets, and then what the guards ask about those that would go. */
async function survey(
  { client, policy, addSecrets }: ReleaseSession,
  desired: DesiredState,
  crds: readonly Lookup[],
  { discovery, record, namespace, lookahead }: Opening,
): Promise<ClusterState> {
  const [snapshot, targets] = await Promise.all([
    listMembers(
      client,
      discovery,
      policy.release,
      queriesForRelease(desired.resources, record.scopes, discovery, policy),
      (query) => lookahead.list(query, record.stored),
    ),
    runLookups(client, discovery, [...crds, ...desired.retirements.flatMap(({ targetLists }) => targetLists)]),
  ]);
  // Pods and controllers can go on quoting the values that this run overwrites or removes.
  addSecrets(
    [...snapshot.members, ...[...targets.values()].flatMap(({ objects }) => objects)].map(({ object }) => object),
  );
  const hasRecord = record.stored !== undefined;
  const cluster = {
    discovery,
    namespace,
    snapshot,
    hasRecord,
    recordedScopes: record.scopes,
    finishedJobs: record.finishedJobs ?? {},
    lookupResults: targets,
  };
  const lookups = policy.prune ? candidatesFor(desired, cluster, policy).flatMap(lookupsFor) : [];
  return { ...cluster, lookupResults: new Map([...(await runLookups(client, discovery, lookups)), ...targets]) };
}

/** Sets aside the resources that can't be compared with the cluster. That stops any run but a preview. */
function withoutUnknowable(
  desired: DesiredState,
  { snapshot }: ClusterState,
  { policy }: ReleaseSession,
): { desired: DesiredState; unchecked: string[] } {
  const unreadable = new Map(snapshot.unreadable.map(({ scope, reason }) => [scopeKey(scope), reason]));
  const obstacle = ({ id, sealed }: Resource): string | undefined =>
    sealed && policy.mode === 'deploy'
      ? `the ejson key ${sealed.publicKey} is neither in the Secret ejson-keys nor in EJSON_KEYDIR`
      : unreadable.get(scopeKey(id));
  const groups = groupBy(desired.resources, obstacle);
  const resources = groups.get(undefined) ?? [];
  groups.delete(undefined);
  const excluded = [...desired.excluded, ...[...groups.values()].flat().map(({ id }) => id)];
  const unchecked = [...groups].map(([reason, group]) => `Can't check ${sample(group)}: ${reason}`);
  return { desired: { ...desired, resources, excluded }, unchecked };
}

async function findKraneLeftovers(
  { client }: ReleaseSession,
  { discovery }: ClusterState,
  plan: Plan,
): Promise<string[]> {
  const lookupResults = await runLookups(client, discovery, [
    { about: 'contents', namespace: plan.policy.release.namespace },
  ]);
  return [...lookupResults.values()].flatMap(({ objects }) => kraneLeftoverWarnings(objects, plan));
}
