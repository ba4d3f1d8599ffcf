import { messageOf } from '../errors.ts';
import type { Outcome, RemovalResult } from '../events.ts';
import { execute, type ExecutionResult } from '../execute/execute.ts';
import { withRemovals } from '../execute/outcome.ts';
import { removeOwnAccess } from '../execute/prune/own-access.ts';
import { HistoryRecorder } from '../history/recorder.ts';
import type { Plan } from '../plan/types.ts';
import type { FinalRecord, Lock } from '../release/lock.ts';
import { ambiguousKinds } from '../resource/identity.ts';
import { expectedOutcomeOf, recordAfter } from './next-record.ts';
import type { ReleasePlan } from './plan-release.ts';
import type { Release } from './release.ts';
import { needsLock, takeLock } from './take-lock.ts';

/**
 * Takes the lock, carries out the plan, records the result and releases the lock. If another run has changed the
 * release since the plan was made, it writes nothing and returns undefined.
 */
export async function applyPlan(release: Release, plan: ReleasePlan): Promise<Outcome | undefined> {
  const { deferred } = plan.validation;
  if (!needsLock(release, plan)) {
    announce(release, plan);
    const executed = await execute(release, {
      plan,
      deferred,
      lock: undefined,
      prefetchedList: release.prefetcher.prefetchedList,
    });
    return removeOwnAccessLast(release, undefined, executed);
  }

  const history = new HistoryRecorder(release, plan);
  const lock = await takeLock(release, plan, history.index);
  if (lock === undefined) return undefined;
  let executed: ExecutionResult | undefined;
  let isRecorded: boolean;
  try {
    announce(release, plan);
    history.start();
    const result = await execute(release, { plan, deferred, lock, freeSecretQuota: history.freeSecretQuota });
    const revision = await history.finish(expectedOutcomeOf(result));
    executed = { ...result, outcome: { ...result.outcome, ...(revision && { revision }) } };
  } finally {
    isRecorded = await unlock(release, lock, { ...recordAfter(plan, executed), history: history.index });
  }
  return isRecorded ? removeOwnAccessLast(release, lock, executed) : executed.outcome;
}

function announce({ emit, warn }: Release, { steps, removals, warnings }: Plan): void {
  const actions = { create: 0, update: 0, adopt: 0, recreate: 0, none: 0 };
  for (const { action } of steps) actions[action]++;
  const prunes = removals.filter(({ fate }) => fate === 'prune').length;
  emit({ type: 'planned', actions, prunes, ambiguousKinds: ambiguousKinds([...steps, ...removals]) });
  warnings.forEach((message) => warn(message));
}

/** A lock that is left behind goes stale by itself, so failing to release it doesn't change the outcome. */
async function unlock({ warn }: Release, lock: Lock, record: FinalRecord): Promise<boolean> {
  try {
    return await lock.release(record);
  } catch (error) {
    warn(`Could not release the lock: ${messageOf(error)}`);
    return false;
  }
}

/** Deletes the leaving objects that give this run its rights. The run needed them to write the record. */
async function removeOwnAccessLast(
  release: Release,
  lock: Lock | undefined,
  executed: ExecutionResult,
): Promise<Outcome> {
  const { outcome, ownAccess } = executed;
  if (ownAccess.length === 0) return outcome;
  const remove = (): Promise<RemovalResult[]> => removeOwnAccess(release, ownAccess);
  const results = await (lock ? lock.afterRelease(remove) : remove());
  for (const result of results) release.emit({ type: 'removal', result });
  return withRemovals(outcome, results);
}
