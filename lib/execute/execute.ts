import { setMaxListeners } from 'node:events';
import type { Outcome } from '../events.ts';
import type { Plan, World } from '../plan/plan.ts';
import { unprepared } from '../plan/retirements.ts';
import type { Lock } from '../release/lock.ts';
import { scopeKey, type Scope } from '../resource/identity.ts';
import { releaseLabels } from '../resource/marks.ts';
import { Feeds } from '../rollout/feeds.ts';
import { podLabelsOf } from '../rollout/pod-labels.ts';
import { runPhases } from './phases.ts';
import { Pruner } from './prune.ts';
import type { Connection, Run } from './run.ts';
import { hasPassed, notStarted, outcomeOf } from './verdicts.ts';
import { writer } from './write.ts';

export interface Execution {
  readonly plan: Plan;
  readonly world: World;
  /** Absent if the plan writes nothing. */
  readonly lock: Lock | undefined;
  readonly failureGraceSeconds: number;
}

export function writesAnything({ steps, removals }: Plan): boolean {
  const removes = removals.some(({ fate }) => fate === 'prune' || fate === 'let-go');
  return removes || steps.some(({ action }) => action !== 'none') || unprepared(removals).length > 0;
}

/** Carries out a plan: its Retirements' patches, its phases, and then, if all went well, its removals. */
export async function execute(connection: Connection, execution: Execution): Promise<Outcome> {
  const { plan } = execution;
  const run = startRun(connection, execution);
  try {
    const pruner = new Pruner(run, plan);
    const isPrepared = await pruner.prepare();
    const objects = isPrepared
      ? await runPhases(run, plan, { before: (step) => pruner.clearTasksBefore(step), write: writer(run, plan) })
      : plan.steps.map(notStarted);
    if (isPrepared && objects.every(hasPassed) && !run.signal.aborted) await pruner.prune();
    return outcomeOf({ objects, removals: pruner.results(), problems: plan.blindSpots }, run.signal);
  } finally {
    run.feeds.stop();
  }
}

/** What the record must still list: a scope goes only when every member in it is known to have gone. */
export function recordAfter(plan: Plan, outcome: Outcome): { scopes: readonly Scope[]; hasEnded: boolean } {
  const remaining = outcome.removals.filter(({ fate }) => fate !== 'pruned' && fate !== 'let-go');
  const vacated = new Set(plan.vacatedScopes.map(scopeKey));
  for (const { id } of remaining) vacated.delete(scopeKey(id));
  const scopes = plan.scopes.filter((scope) => !vacated.has(scopeKey(scope)));
  // While the namespace remains to be deleted, the record is the next teardown's warrant to do so.
  return { scopes, hasEnded: plan.policy.mode === 'teardown' && scopes.length === 0 && remaining.length === 0 };
}

function startRun(connection: Connection, { plan, world, lock, failureGraceSeconds }: Execution): Run {
  const signal = AbortSignal.any(lock ? [connection.signal, lock.signal] : [connection.signal]);
  setMaxListeners(0, signal);
  const { catalog, snapshot } = world;
  const bodies = plan.steps.map(({ body }) => body);
  const expected = [...bodies, ...plan.earlierTasks.map(({ object }) => object)];
  const { cluster } = connection;
  const shared = releaseLabels(plan.policy.release);
  const feeds = new Feeds({ cluster, catalog, shared, listings: snapshot.listings, expected });
  const checkMayWrite = (): void => {
    signal.throwIfAborted();
    lock?.check();
  };
  const letLockLapse = async (): Promise<void> => lock?.letLapse();
  const changed = plan.steps.flatMap(({ action, live }) => (action !== 'none' && live ? [live] : []));
  const pruned = plan.removals.filter(({ fate }) => fate === 'prune').map(({ object }) => object);
  const podLabelsIn = podLabelsOf(bodies, [...changed, ...pruned]);
  return { ...connection, signal, catalog, feeds, failureGraceSeconds, checkMayWrite, letLockLapse, podLabelsIn };
}
