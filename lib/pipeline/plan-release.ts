import { mapReportingAll } from '../errors.ts';
import { hookDigestsOf, unrunHookWarnings } from '../history/hooks.ts';
import { type PlanWithHistory, readHistory } from '../history/next-revision.ts';
import { ignoring } from '../kube/api-error.ts';
import { observeRelease, withKraneLeftovers, withPruneLookups, withUnownedObjects } from '../observe/cluster.ts';
import type { ReleaseState } from '../observe/release-state.ts';
import { dueHooks, hookStepFor, refuseDeleteHooksAfterTakeover } from '../plan/apply/hooks.ts';
import type { ClusterState } from '../plan/cluster-state.ts';
import { withCrdSettings } from '../plan/desired/crd-settings.ts';
import { desiredStateOf, requireNamespace, withoutUncheckable } from '../plan/desired/desired-state.ts';
import { checkTerms, withoutExceptedMembers } from '../plan/desired/filter.ts';
import { isPendingApi } from '../plan/desired/resolve-kinds.ts';
import { refuseProtectedWrites } from '../plan/desired/scope.ts';
import { makePlan, proposeSteps } from '../plan/make-plan.ts';
import type { DesiredState, Plan, Step } from '../plan/types.ts';
import { describeOtherOwner, refuseOtherOwner } from '../release/environment.ts';
import { isNamespace } from '../resource/identity.ts';
import type { Manifest } from '../resource/resource.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { cascadeCheckFor } from '../validate/cascade-check.ts';
import { finalSteps, findNewObjects } from '../validate/compare.ts';
import { DryRuns } from '../validate/dry-runs.ts';
import { validate, type Validation, type Validator } from '../validate/validate.ts';
import type { Release } from './release.ts';

/** A plan with all that applying it needs. It is plain data, and nothing changes it once it is made. */
export interface ReleasePlan extends PlanWithHistory, Pick<ReleaseState, 'record' | 'namespace'> {
  readonly validation: Validation;
  /** The whole input that the plan was made from. */
  readonly manifests: readonly Manifest[];
}

/** Reads the cluster, makes the plan for this input, and has the server validate it. It writes nothing. */
export async function planRelease(
  release: Release,
  manifests: readonly Manifest[],
  state: ReleaseState,
): Promise<ReleasePlan> {
  const { client, policy, emit, stepsOfNeeds = [] } = release;
  const { discovery, record, namespace } = state;
  if (!policy.adopt) refuseOtherOwner(record, policy.release, policy.environment);
  if (typeof namespace !== 'string') emit({ type: 'namespace', labels: namespace.metadata.labels ?? {} });
  const input = desiredStateOf(manifests, discovery, policy, stepsOfNeeds);
  if (!stepsOfNeeds.some(({ id }) => isNamespace(id, policy.release.namespace)))
    requireNamespace(input, namespace, policy);

  const dryRuns = new DryRuns(release);
  const [{ desired, cluster, steps }, history] = await Promise.all([
    compareWithCluster(release, input, state, dryRuns),
    readHistory(client, record, policy),
  ]);
  // In an environment, a term needs to match in only one of the targets.
  if (!policy.environment) checkTerms(manifests, { members: cluster.snapshot.members, discovery }, policy);
  const plan = await withHooks(release, { ...makePlan(desired, cluster, steps, policy), stepsOfNeeds }, cluster);

  const validator: Validator = {
    ...release,
    checkCascade: cascadeCheckFor(client, discovery, plan),
    dryRun: (step) => dryRuns.run(step, { inFull: policy.isPreview && step.live !== undefined }),
  };
  const otherOwner = describeOtherOwner(record, policy.release, policy.environment);
  const warnings = [
    ...(otherOwner ? [`${otherOwner} Because of --adopt, this run takes it over.`] : []),
    ...plan.warnings,
    ...unrunHookWarnings({ ...plan, history }),
  ];
  return { ...plan, warnings, record, namespace, history, manifests, validation: await validate(validator, plan) };
}

/** Gathers everything that the plan depends on, including what only a dry run can tell. */
async function compareWithCluster(
  release: Release,
  input: DesiredState,
  state: ReleaseState,
  dryRuns: DryRuns,
): Promise<{ desired: DesiredState; cluster: ClusterState; steps: readonly Step[] }> {
  const { client, policy, emit } = release;
  const proposalFor = (cluster: ClusterState): { desired: DesiredState; steps: readonly Step[] } => {
    const included = withoutExceptedMembers(input, cluster, policy);
    const desired = withoutUncheckable(withCrdSettings(included, cluster.lookupResults, policy), cluster, policy);
    return { desired, steps: proposeSteps(desired, cluster, policy) };
  };

  const listed = await observeRelease(release, input, state);
  const proposal = proposalFor(listed);
  emit({ type: 'stage', stage: 'validate' });
  const [newKeys, withFacts] = await Promise.all([
    findNewObjects(dryRuns, proposal.steps, listed, policy),
    withPruneLookups(release, input, listed),
  ]);
  const cluster = await withUnownedObjects(release, input, withFacts, newKeys);

  // An object that turns out to exist is adopted, and not created. The other steps keep their dry runs.
  const { desired, steps } = cluster.snapshot === listed.snapshot ? proposal : proposalFor(cluster);
  return {
    desired,
    steps: await finalSteps(client, dryRuns, steps, cluster, policy),
    cluster: await withKraneLeftovers(release, steps, cluster),
  };
}

/** Adds the hooks. Which of them run depends on whether the rest of the plan changes anything. */
async function withHooks({ client, addSecrets, redact }: Release, plan: Plan, cluster: ClusterState): Promise<Plan> {
  if (plan.hookTemplates.length === 0) return plan;
  const { due, postponed, warnings } = dueHooks(plan, cluster);
  const found = await mapConcurrently(due, async (hook) =>
    isPendingApi(hook.api) ? undefined : client.get(hook).catch(plan.policy.isPreview ? ignoring(403) : undefined),
  );
  addSecrets(found.filter((object) => object !== undefined));
  const hooks = mapReportingAll([...due.entries()], ([index, hook]) => hookStepFor(hook, found[index], plan));
  refuseProtectedWrites(hooks, plan.policy);
  refuseDeleteHooksAfterTakeover({ ...plan, hooks });
  const hookDigests = hookDigestsOf(plan.hookTemplates, redact);
  return { ...plan, hooks, postponedHooks: postponed, hookDigests, warnings: [...plan.warnings, ...warnings] };
}
