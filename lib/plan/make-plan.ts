import { apisDefinedBy } from '../kinds/custom-resource-definition.ts';
import { isAutoscaler } from '../kinds/horizontal-pod-autoscaler.ts';
import { isFinishedTask, rulesOf } from '../kinds/index.ts';
import { settingsOf } from '../resource/annotations.ts';
import { type ApiResource, type Identity, identityKey, isNamespace, kindKey } from '../resource/identity.ts';
import { isTerminating, type KubeObject } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import { postponedRestartWarnings, withDueRestarts, writesContent } from './apply/config-restarts.ts';
import { withLaterKeepMarks } from './apply/keep-marks.ts';
import { exposedSecrets } from './apply/secrets.ts';
import { crdNamesAmong, namespaceStep, planSteps, timingOf } from './apply/steps.ts';
import type { ClusterState, Snapshot } from './cluster-state.ts';
import { refuseProtectedWrites } from './desired/scope.ts';
import { candidatesFor } from './prune/candidates.ts';
import { contains, type PruneContext, pruneEvaluator } from './prune/evaluate.ts';
import { inventoryScopes } from './prune/inventory-scopes.ts';
import { refuseMassPrune, refuseUndeployedInput } from './prune/mass-prune-guard.ts';
import { unusedPruneFirstWarnings, withEarlyRemovals, withoutUnsatisfiableWaits } from './prune/prune-first.ts';
import { retainNamespaceIfNeeded } from './prune/teardown.ts';
import { retirementWarnings, targetsNeedingPatch } from './retirement/targets.ts';
import type { Candidate, DesiredState, Plan, Policy, Removal, Step, Timing } from './types.ts';

/** Decides what each object of the input needs, by comparing its template with the live object. */
export function proposeSteps(desired: DesiredState, cluster: ClusterState, policy: Policy): readonly Step[] {
  if (policy.mode !== 'deploy') return [];
  const { snapshot, finishedJobs } = cluster;
  const autoscalers = autoscalersAfterRun(desired, cluster, policy);
  const existing = existingObjects(snapshot);
  const resources = policy.restores ? withLaterKeepMarks(desired.resources, existing) : desired.resources;
  const steps = planSteps(resources, existing, { autoscalers, finishedJobs }, policy);
  return withNamespace(withDueRestarts(steps, snapshot.members), cluster, policy);
}

/** Makes the plan of a run from its steps and what the cluster holds. Throws if a guard forbids the whole run. */
export function makePlan(desired: DesiredState, cluster: ClusterState, steps: readonly Step[], policy: Policy): Plan {
  const { resources } = desired;
  const { snapshot } = cluster;
  const defined = policy.mode === 'deploy' ? apisDefinedBy(resources) : [];
  const leaving = candidatesFor(desired, cluster, policy).map((live) => atServedVersion(live, defined));
  if (policy.mode === 'prune') refuseUndeployedInput(resources, existingObjects(snapshot), policy);
  const pruneContext = pruneContextFor(leaving, desired, cluster, policy);

  const crds = crdNamesAmong([...resources, ...snapshot.members]);
  const withTiming = <Found extends Candidate>(live: Found): Found & Timing => {
    const settings = settingsOf(live.object.metadata.annotations);
    const timing = timingOf({ body: live.object, api: live.api, settings }, crds, policy);
    return { ...live, ...timing, ...(live.endsRelease && { phase: Number.MIN_SAFE_INTEGER }) };
  };
  const rewrittenKeys = keysOf(steps.filter(writesContent));
  const unwrittenMembers = snapshot.members.filter(({ id }) => !rewrittenKeys.has(identityKey(id)));
  const decided = pruneEvaluator({ ...pruneContext, rewrittenKeys })(leaving.map(withTiming));
  refuseMassPrune(decided, snapshot, policy);
  refuseProtectedWrites(steps, policy);

  const inventory = inventoryScopes(resources, decided, cluster, policy);
  const anyStays = decided.some(({ fate }) => fate !== 'prune' && fate !== 'let-go');
  const removals = withEarlyRemovals(
    decided.map((removal) => retainNamespaceIfNeeded(removal, anyStays, inventory)),
    steps,
    policy,
  );
  const earlierTasks = unfinishedTasks(steps, removals).map(withTiming);
  const warnings = [
    ...cluster.warnings,
    ...inventory.warnings,
    ...retirementWarnings(desired.retirements, removals),
    ...postponedRestartWarnings(steps, removals),
    ...unusedPruneFirstWarnings(removals, policy),
  ];
  return {
    policy,
    steps: withoutUnsatisfiableWaits(steps, removals, cluster.discovery),
    removals,
    hooks: [],
    postponedHooks: [],
    stepsOfNeeds: [],
    hookTemplates: desired.hookTemplates,
    wanted: resources,
    excluded: excludedFromInput(desired, policy),
    revisionCount: cluster.revisionCount,
    unwrittenMembers,
    earlierTasks,
    ...inventory,
    warnings,
    listings: snapshot.listings,
    unchecked: desired.unchecked,
  };
}

export function writesAnything(plan: Plan): boolean {
  const { steps, removals, hooks } = plan;
  const removes = removals.some(({ fate }) => fate === 'prune' || fate === 'let-go');
  const patches = targetsNeedingPatch(removals).length + exposedSecrets(plan).length;
  return removes || patches > 0 || hooks.length > 0 || steps.some(({ action }) => action !== 'none');
}

function pruneContextFor(
  leaving: readonly Candidate[],
  { resources }: DesiredState,
  { snapshot, lookupResults }: ClusterState,
  policy: Policy,
): PruneContext {
  return { policy, lookupResults, wanted: resources, members: snapshot.members, candidateKeys: keysOf(leaving) };
}

/** Returns the autoscalers of the input, and the live ones that the run neither overwrites nor prunes. */
function autoscalersAfterRun(desired: DesiredState, cluster: ClusterState, policy: Policy): KubeObject[] {
  const { autoscalers: live } = cluster.snapshot;
  const wanted = desired.resources.filter(isAutoscaler);
  const leaving = live.length > 0 ? candidatesFor(desired, cluster, policy) : [];
  const decisions = pruneEvaluator(pruneContextFor(leaving, desired, cluster, policy))(leaving.filter(isAutoscaler));
  const superseded = keysOf([...wanted, ...decisions.filter(({ fate }) => fate === 'prune')]);
  const others = live.filter(({ id }) => !superseded.has(identityKey(id)));
  return [...wanted.map(({ body }) => body), ...others.map(({ object }) => object)];
}

function keysOf(objects: readonly { readonly id: Identity }[]): Set<string> {
  return new Set(objects.map(({ id }) => identityKey(id)));
}

function withNamespace(steps: readonly Step[], { namespace }: ClusterState, policy: Policy): readonly Step[] {
  const isInInput = steps.some(({ id }) => isNamespace(id, policy.release.namespace));
  if (namespace !== 'missing' || isInInput) return steps;
  return [namespaceStep(policy), ...steps].sort((a, b) => a.phase - b.phase);
}

/** Returns the tasks of earlier runs that are still running, and that this run has to wait for. */
function unfinishedTasks(steps: readonly Step[], removals: readonly Removal[]): LiveObject[] {
  // Skip Jobs that are neither recreated nor verified, since they may run for days.
  const relevant = steps.filter(({ write, settings }) => write === 'recreate' || settings.verify !== false);
  const existing = relevant.flatMap(({ id, api, live }) => (live ? [{ id, api, object: live }] : []));
  return [...existing, ...removals.filter(({ retirement }) => !retirement)].filter(
    ({ object }) => rulesOf(object).task && !isFinishedTask(object),
  );
}

/**
 * Indexes the live objects by identity. Those in a terminating Namespace, or of a terminating CRD, count as deleted.
 */
function existingObjects({ unownedObjects, members }: Snapshot): Map<string, LiveObject> {
  const all = [...unownedObjects, ...members];
  const terminating = all.filter(({ object }) => isTerminating(object));
  const remaining = all.filter(({ id }) => !terminating.some((container) => contains(container, id)));
  return new Map(remaining.map((live) => [identityKey(live.id), live]));
}

/**
 * Switches a candidate to a version that the input's CRD serves. The one it was listed at may be removed before the
 * prune.
 */
function atServedVersion(live: Candidate, defined: readonly ApiResource[]): Candidate {
  const versions = defined.filter((api) => kindKey(api) === kindKey(live.id));
  const api = versions.find(({ version }) => version === live.api.version) ?? versions[0];
  return api ? { ...live, api } : live;
}

/**
 * Returns the objects of the input that the run leaves out. What a rollback merely leaves untouched is not among them,
 * or its revision would keep an object that has since been deleted, or has moved to another release.
 */
function excludedFromInput({ excluded }: DesiredState, { restores }: Policy): Identity[] {
  const untouched = new Set(restores?.untouched.map(identityKey));
  return excluded.filter((id) => !untouched.has(identityKey(id)));
}
