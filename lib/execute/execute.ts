import { setMaxListeners } from 'node:events';
import type { ObjectResult, Outcome } from '../events.ts';
import { rulesOf } from '../kinds/index.ts';
import { POD } from '../kinds/pods/containers.ts';
import { writesAnything } from '../plan/make-plan.ts';
import type { Plan, Removal } from '../plan/types.ts';
import type { Lock } from '../release/lock.ts';
import type { Discovery } from '../resource/discovery.ts';
import { identityKey, summarizeObjects } from '../resource/identity.ts';
import { releaseLabels } from '../resource/ownership-marks.ts';
import { InformerFactory, type InformerSources } from '../rollout/informer-factory.ts';
import { podLabelsOf } from '../rollout/pod-labels.ts';
import { keepsPodsRunning } from '../rollout/settle.ts';
import type { Session } from '../session.ts';
import { cascadeCheckFor } from '../validate/cascade-check.ts';
import { HookRunner } from './apply/hooks.ts';
import { runPhases } from './apply/phases.ts';
import { replaceExposingDigests } from './apply/secret-digests.ts';
import { writer } from './apply/write-step.ts';
import type { ExecutionContext, WasFailingBefore } from './context.ts';
import { hasPassed, outcomeOf } from './outcome.ts';
import { blockerRemover } from './prune/delete.ts';
import { Pruner } from './prune/pruner.ts';
import { notStarted } from './result-tracker.ts';
import { findFailingWorkloads, listPodsOnce } from './unchanged-workloads.ts';
import { type JournalEntry, journalled } from './undo/journal.ts';
import { Undo } from './undo/undo.ts';

export interface Execution {
  readonly plan: Plan;
  /** The `identityKey` of each step that has to be validated at the start of its phase. */
  readonly deferred: readonly string[];
  /** Undefined if the plan writes nothing. */
  readonly lock: Lock | undefined;
  readonly freeSecretQuota?: ExecutionContext['freeSecretQuota'];
  readonly prefetchedList?: InformerSources['prefetchedList'];
}

export interface ExecutionResult {
  readonly outcome: Outcome;
  readonly journal: readonly JournalEntry[];
  /** The objects that grant this run its access. The caller deletes them after the last write to the record. */
  readonly ownAccess: readonly Removal[];
}

/**
 * Executes a plan: patches the Retirements' targets, writes the phases, and prunes. If the deploy fails, it does not
 * prune, and with --rollback-on-failure it undoes the writes.
 */
export async function execute(session: Session, execution: Execution): Promise<ExecutionResult> {
  const { plan } = execution;
  const started = contextFor(session, execution, await session.client.cachedDiscovery());
  try {
    if (writesAnything(plan)) watchPodsEarly(started, plan);
    else await listPodsOnce(started, plan);
    const mayUndo = plan.policy.rollsBack && writesAnything(plan);
    const wasFailingBefore: WasFailingBefore = mayUndo ? await findFailingWorkloads(started, plan) : () => false;
    const context = { ...started, wasFailingBefore };
    const pruner = new Pruner(context, plan);
    const { write, entries: journal } = journalled(context.client, writer(context, plan), {
      isForUndo: plan.policy.rollsBack,
    });
    await replaceExposingDigests(context, plan);
    const isPrepared = await pruner.prepare();
    const hooks = new HookRunner(context, plan, (step) => pruner.waitForEarlierTasks(step));
    const deployed = isPrepared
      ? await runPhases(context, plan, {
          runPreHooks: () => hooks.runPreHooks(),
          pruneBlockers: (phase) => pruner.pruneBefore(phase),
          onPassed: () => pruner.prefetchLookups(),
          before: (step) => pruner.waitForEarlierTasks(step),
          write,
        })
      : plan.steps.map(notStarted);
    // A teardown's post-delete hooks follow its deletions. All other hooks must pass before anything is pruned.
    const isTeardown = plan.policy.mode === 'teardown';
    const isDeployed =
      isPrepared && deployed.every(hasPassed) && (isTeardown ? !hooks.hasFailure : await hooks.runPostHooks());
    const ownAccess =
      isDeployed && !context.signal.aborted ? await pruner.pruneAllButOwnAccess(() => hooks.runPostHooks()) : [];
    const objects = hooks.around(deployed);
    const parts = { objects, removals: pruner.results(), problems: plan.listErrors };
    // A run that was stopped is not undone, because the user wants no more writes.
    if (isDeployed || !plan.policy.rollsBack || context.signal.aborted || failedOnlyAsBefore(context, objects))
      return { outcome: outcomeOf(parts, context.signal), journal, ownAccess: context.signal.aborted ? [] : ownAccess };
    const { rollback, remainingWrites } = await new Undo(context, plan).undo(journal, parts);
    return { outcome: outcomeOf({ ...parts, rollback }, context.signal), journal: remainingWrites, ownAccess: [] };
  } finally {
    started.informers.stop();
  }
}

/** Starts watching the pods of the changed workloads, so that no verdict has to wait for those round trips. */
function watchPodsEarly({ informers }: ExecutionContext, { steps }: Plan): void {
  for (const { id, body, action, waitUntil } of steps) {
    const labels =
      action !== 'none' && waitUntil !== 'never' && keepsPodsRunning(body) && rulesOf(body).podSelector?.(body);
    if (labels && Object.keys(labels).length > 0) informers.matching(POD, id.namespace, labels, true);
  }
}

/** Checks whether every object that failed was already failing before the run. If so, warns that nothing is undone. */
function failedOnlyAsBefore({ wasFailingBefore, emit }: ExecutionContext, objects: readonly ObjectResult[]): boolean {
  const failures = objects.filter(({ verdict }) => verdict === 'failed' || verdict === 'timed-out');
  if (failures.length === 0 || !failures.every((result) => wasFailingBefore?.(result))) return false;
  const message = `Nothing is rolled back: this run did not change ${summarizeObjects(failures)}, which was already failing.`;
  emit({ type: 'warning', message });
  return true;
}

function contextFor(session: Session, execution: Execution, discovery: Discovery): ExecutionContext {
  const { plan, lock, prefetchedList } = execution;
  const { failureGraceSeconds, settleSeconds } = plan.policy;
  const deferred = new Set(execution.deferred);
  const signal = AbortSignal.any(lock ? [session.signal, lock.signal] : [session.signal]);
  setMaxListeners(0, signal);
  const bodies = plan.steps.map(({ body }) => body);
  const expected = [...bodies, ...plan.hooks.map(({ body }) => body), ...plan.earlierTasks.map(({ object }) => object)];
  const { client } = session;
  const shared = releaseLabels(plan.policy.release);
  const informers = new InformerFactory({
    client,
    discovery,
    shared,
    listings: plan.listings,
    expected,
    prefetchedList,
  });
  const checkMayWrite = (): void => signal.throwIfAborted();
  const checkCascade = cascadeCheckFor(client, discovery, plan);
  const stopRenewingLock = async (): Promise<void> => lock?.stopRenewing();
  const changed = plan.steps.flatMap(({ action, live }) => (action !== 'none' && live ? [live] : []));
  const pruned = plan.removals.filter(({ fate }) => fate === 'prune').map(({ object }) => object);
  const podLabelsIn = podLabelsOf(bodies, [...changed, ...pruned]);
  return {
    ...session,
    signal,
    discovery,
    informers,
    failureGraceSeconds,
    settleSeconds,
    removeBlocker: blockerRemover({ ...session, signal }),
    awaitsUnverifiedTasks: plan.policy.mode !== 'deploy',
    isDeferred: ({ id }) => deferred.has(identityKey(id)),
    freeSecretQuota: execution.freeSecretQuota,
    checkMayWrite,
    checkCascade,
    stopRenewingLock,
    podLabelsIn,
  };
}
