import { setMaxListeners } from 'node:events';
import type { ObjectResult, Outcome } from '../events.ts';
import { exposedSecrets } from '../plan/apply/secrets.ts';
import type { World } from '../plan/cluster-state.ts';
import { unprepared } from '../plan/retirement/targets.ts';
import type { Plan, Removal } from '../plan/types.ts';
import type { Lock } from '../release/lock.ts';
import { sample } from '../resource/identity.ts';
import { releaseLabels } from '../resource/ownership-marks.ts';
import { Feeds, type FeedSources } from '../rollout/informer-factory.ts';
import type { Strictness } from '../rollout/observer.ts';
import { podLabelsOf } from '../rollout/pod-labels.ts';
import type { Connection } from '../session.ts';
import { cascadeCheckFor } from '../validate/cascade-check.ts';
import { runPhases } from './apply/phases.ts';
import { replaceExposingDigests } from './apply/secret-digests.ts';
import { writer } from './apply/write-step.ts';
import type { Run } from './context.ts';
import { hasPassed, outcomeOf } from './outcome.ts';
import { blockerRemover } from './prune/delete.ts';
import { Pruner } from './prune/pruner.ts';
import { notStarted } from './result-tracker.ts';
import { findFailingWorkloads, listPodsOnce, type WasFailingBefore } from './unchanged-workloads.ts';
import { type JournalEntry, journalled } from './undo/journal.ts';
import { Rollback } from './undo/undo.ts';

export interface Execution extends Strictness {
  readonly plan: Plan;
  readonly world: World;
  /** Absent if the plan writes nothing. */
  readonly lock: Lock | undefined;
  readonly listedAhead?: FeedSources['listedAhead'];
}

export interface Executed {
  readonly outcome: Outcome;
  readonly journal: readonly JournalEntry[];
  /** What is left to delete once the record is settled, because the run needs it until then. */
  readonly ownAccess: readonly Removal[];
}

export function writesAnything(plan: Plan): boolean {
  const { steps, removals } = plan;
  const removes = removals.some(({ fate }) => fate === 'prune' || fate === 'let-go');
  const patches = unprepared(removals).length + exposedSecrets(plan).length;
  return removes || patches > 0 || steps.some(({ action }) => action !== 'none');
}

/** Carries out a plan: its Retirements' patches, its phases, and then its removals, or else its rollback. */
export async function execute(connection: Connection, execution: Execution): Promise<Executed> {
  const { plan } = execution;
  const started = startRun(connection, execution);
  try {
    if (!writesAnything(plan)) await listPodsOnce(started, plan);
    const mayRollBack = plan.policy.rollsBack && writesAnything(plan);
    const wasFailingBefore: WasFailingBefore = mayRollBack ? await findFailingWorkloads(started, plan) : () => false;
    const run = { ...started, wasFailingBefore };
    const pruner = new Pruner(run, plan);
    const { write, entries: journal } = journalled(run.cluster, writer(run, plan), {
      isForRollback: plan.policy.rollsBack,
    });
    await replaceExposingDigests(run, plan);
    const isPrepared = await pruner.prepare();
    const objects = isPrepared
      ? await runPhases(run, plan, {
          makeRoom: (phase) => pruner.pruneBefore(phase),
          onPassed: () => pruner.lookAhead(),
          before: (step) => pruner.clearTasksBefore(step),
          write,
        })
      : plan.steps.map(notStarted);
    const isDeployed = isPrepared && objects.every(hasPassed);
    const ownAccess = isDeployed && !run.signal.aborted ? await pruner.pruneAllButOwnAccess() : [];
    const parts = { objects, removals: pruner.results(), problems: plan.blindSpots };
    // Whoever stops a run wants no more writes.
    if (isDeployed || !plan.policy.rollsBack || run.signal.aborted || failedOnlyAsBefore(run, objects))
      return { outcome: outcomeOf(parts, run.signal), journal, ownAccess: run.signal.aborted ? [] : ownAccess };
    const { rollback, standing } = await new Rollback(run, plan).undo(journal, parts);
    return { outcome: outcomeOf({ ...parts, rollback }, run.signal), journal: standing, ownAccess: [] };
  } finally {
    started.feeds.stop();
  }
}

/** Whether all that went wrong had gone wrong before the run. If so, says why there is no rollback. */
function failedOnlyAsBefore({ wasFailingBefore, emit }: Run, objects: readonly ObjectResult[]): boolean {
  const setbacks = objects.filter(({ verdict }) => verdict === 'failed' || verdict === 'timed-out');
  if (setbacks.length === 0 || !setbacks.every((result) => wasFailingBefore?.(result))) return false;
  const message = `Nothing is rolled back: this run did not change ${sample(setbacks)}, which had been failing before it.`;
  emit({ type: 'warning', message });
  return true;
}

function startRun(connection: Connection, execution: Execution): Run {
  const { plan, world, lock, listedAhead, failureGraceSeconds, settleSeconds } = execution;
  const signal = AbortSignal.any(lock ? [connection.signal, lock.signal] : [connection.signal]);
  setMaxListeners(0, signal);
  const { catalog, snapshot } = world;
  const bodies = plan.steps.map(({ body }) => body);
  const expected = [...bodies, ...plan.earlierTasks.map(({ object }) => object)];
  const { cluster } = connection;
  const shared = releaseLabels(plan.policy.release);
  const feeds = new Feeds({ cluster, catalog, shared, listings: snapshot.listings, expected, listedAhead });
  const checkMayWrite = (): void => signal.throwIfAborted();
  const checkCascade = cascadeCheckFor(cluster, catalog, plan);
  const letLockLapse = async (): Promise<void> => lock?.letLapse();
  const changed = plan.steps.flatMap(({ action, live }) => (action !== 'none' && live ? [live] : []));
  const pruned = plan.removals.filter(({ fate }) => fate === 'prune').map(({ object }) => object);
  const podLabelsIn = podLabelsOf(bodies, [...changed, ...pruned]);
  return {
    ...connection,
    signal,
    catalog,
    feeds,
    failureGraceSeconds,
    settleSeconds,
    removeBlocker: blockerRemover({ ...connection, signal }),
    awaitsUnverifiedTasks: plan.policy.mode !== 'deploy',
    checkMayWrite,
    checkCascade,
    letLockLapse,
    podLabelsIn,
  };
}
