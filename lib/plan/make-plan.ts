import { apisDefinedBy } from '../kinds/custom-resource-definition.ts';
import { isFinishedTask, rulesOf } from '../kinds/index.ts';
import { settingsOf } from '../resource/annotations.ts';
import { type ApiResource, type Identity, identityKey, isNamespace, kindKey } from '../resource/identity.ts';
import { isTerminating, type KubeObject } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import { withDueRestarts } from './apply/config-restarts.ts';
import { AUTOSCALER, crdNamesAmong, namespaceStep, planSteps, timingOf } from './apply/steps.ts';
import type { Snapshot, ClusterState } from './cluster-state.ts';
import { candidatesFor } from './prune/candidates.ts';
import { type PruneContext, holds, pruneEvaluator } from './prune/evaluate.ts';
import { inventoryScopes } from './prune/inventory-scopes.ts';
import { refuseMassPrune, refuseMissing } from './prune/mass-prune-guard.ts';
import { unusedPruneFirstWarnings, withEarlyRemovals, withoutHopelessWaits } from './prune/prune-first.ts';
import { keepingRecord } from './prune/teardown.ts';
import { retirementWarnings } from './retirement/targets.ts';
import type { Candidate, DesiredState, Plan, Policy, Removal, Step, Timing } from './types.ts';

/** All that a run will do, from its input and what the cluster holds. Throws if it must do nothing at all. */
export function makePlan(desired: DesiredState, cluster: ClusterState, policy: Policy): Plan {
  const { resources } = desired;
  const { snapshot, lookupResults } = cluster;
  const deploys = policy.mode === 'deploy';
  const existing = existingObjects(snapshot);
  const defined = deploys ? apisDefinedBy(resources) : [];
  const leaving = candidatesFor(desired, cluster, policy).map((live) => atLastingVersion(live, defined));
  refuseMissing(resources, existing, policy);
  const pruneContext = {
    policy,
    lookupResults,
    wanted: resources,
    members: snapshot.members,
    candidateKeys: keysOf(leaving),
  };
  const autoscalers = lastingAutoscalers(leaving, snapshot, pruneContext);
  const writes = deploys
    ? planSteps(resources, existing, { autoscalers, finishedJobs: cluster.finishedJobs }, policy)
    : [];
  const steps = deploys ? withNamespace(withDueRestarts(writes, snapshot.members), cluster, policy) : [];

  const crds = crdNamesAmong([...resources, ...snapshot.members]);
  const timed = <Found extends Candidate>(live: Found): Found & Timing => {
    const settings = settingsOf(live.object.metadata.annotations);
    const timing = timingOf({ body: live.object, api: live.api, settings }, crds, policy);
    return { ...live, ...timing, ...(live.endsRelease && { phase: -Infinity }) };
  };
  const rewrittenKeys = keysOf(steps.filter(changesContent));
  const unwrittenMembers = snapshot.members.filter(({ id }) => !rewrittenKeys.has(identityKey(id)));
  const judged = pruneEvaluator({ ...pruneContext, rewrittenKeys })(leaving.map(timed));
  refuseMassPrune(judged, snapshot, policy);

  const covered = inventoryScopes(resources, judged, cluster, policy);
  const anyStays = judged.some(({ fate }) => fate !== 'prune' && fate !== 'let-go');
  const removals = withEarlyRemovals(
    judged.map((removal) => keepingRecord(removal, anyStays, covered)),
    steps,
    policy,
  );
  const earlierTasks = unfinishedTasks(steps, removals).map(timed);
  const warnings = [
    ...covered.warnings,
    ...retirementWarnings(desired.retirements, removals),
    ...unusedPruneFirstWarnings(removals, policy),
  ];
  return {
    policy,
    steps: withoutHopelessWaits(steps, removals, cluster.discovery),
    removals,
    wanted: resources,
    unwrittenMembers,
    earlierTasks,
    ...covered,
    warnings,
    unchecked: [],
  };
}

function keysOf(objects: readonly { readonly id: Identity }[]): Set<string> {
  return new Set(objects.map(({ id }) => identityKey(id)));
}

function withNamespace(steps: readonly Step[], { namespace }: ClusterState, policy: Policy): readonly Step[] {
  const isInInput = steps.some(({ id }) => isNamespace(id, policy.release.namespace));
  if (namespace !== 'missing' || isInInput) return steps;
  return [namespaceStep(policy), ...steps].sort((a, b) => a.phase - b.phase);
}

function lastingAutoscalers(
  leaving: readonly Candidate[],
  snapshot: Snapshot,
  pruneContext: PruneContext,
): KubeObject[] {
  const isAutoscaler = ({ id }: { id: Identity }): boolean => kindKey(id) === AUTOSCALER;
  const wanted = pruneContext.wanted.filter(isAutoscaler);
  const judged = pruneEvaluator(pruneContext)(leaving.filter(isAutoscaler));
  const superseded = keysOf([...wanted, ...judged.filter(({ fate }) => fate === 'prune')]);
  const others = snapshot.autoscalers.filter(({ id }) => !superseded.has(identityKey(id)));
  return [...wanted.map(({ body }) => body), ...others.map(({ object }) => object)];
}

function changesContent({ write }: Step): boolean {
  return write !== 'none' && write !== 'metadata';
}

function unfinishedTasks(steps: readonly Step[], removals: readonly Removal[]): LiveObject[] {
  // A Job that stays as it is, and that nobody waits for, may run for days.
  const awaited = steps.filter(({ write, settings }) => write === 'recreate' || settings.verify !== false);
  const staying = awaited.flatMap(({ id, api, live }) => (live ? [{ id, api, object: live }] : []));
  return [...staying, ...removals.filter(({ retirement }) => !retirement)].filter(
    ({ object }) => rulesOf(object).task && !isFinishedTask(object),
  );
}

/** What exists of the release and its input. What a terminating Namespace or CRD holds is as good as gone. */
function existingObjects({ unownedObjects, members }: Snapshot): Map<string, LiveObject> {
  const all = [...unownedObjects, ...members];
  const terminating = all.filter(({ object }) => isTerminating(object));
  const lasting = all.filter(({ id }) => !terminating.some((holder) => holds(holder, id)));
  return new Map(lasting.map((live) => [identityKey(live.id), live]));
}

/** By the time of the prune, the input's CRD may no longer serve the version at which an instance was listed. */
function atLastingVersion(live: Candidate, defined: readonly ApiResource[]): Candidate {
  const versions = defined.filter((api) => kindKey(api) === kindKey(live.id));
  const api = versions.find(({ version }) => version === live.api.version) ?? versions[0];
  return api ? { ...live, api } : live;
}
