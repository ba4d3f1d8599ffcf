import { messageOf } from '../errors.ts';
import type { DavitEvent, LastDeploy, Outcome } from '../events.ts';
import { execute, type Executed } from '../execute/execute.ts';
import { withRemovals } from '../execute/outcome.ts';
import { removeOwnAccess } from '../execute/prune/own-access.ts';
import { deployAfter, membersAfter, scopesAfter } from './next-record.ts';
import { finishedJobsAfter } from '../plan/apply/job-runs.ts';
import type { Plan } from '../plan/types.ts';
import type { Lock } from '../release/lock.ts';
import { ambiguousKinds } from '../resource/identity.ts';
import { announcingEnd } from './connect.ts';
import type { ReconcileOptions } from '../commands/options.ts';
import { inSession, type ReleaseSession } from './session.ts';
import { planAndLock, type LockedPlan } from './take-lock.ts';

export function reconcileOnce(options: ReconcileOptions): Promise<Outcome> {
  return inSession(options, (session) => reconcile(session, options));
}

/** Plans, locks, executes and unlocks. Every command that writes comes through here. */
export function reconcile(session: ReleaseSession, options: ReconcileOptions): Promise<Outcome> {
  return announcingEnd(session.emit, async () => {
    const locked = await planAndLock(session, options);
    const { failureGraceSeconds, settleSeconds, currentSha } = options;
    let executed: Executed | undefined;
    let isSettled = true;
    try {
      announce(locked.plan).forEach(session.emit);
      executed = await execute(session, { ...locked, failureGraceSeconds, settleSeconds });
    } finally {
      if (locked.lock) isSettled = await unlock(session, locked.lock, recordAfter(locked, executed, currentSha));
    }
    return isSettled ? withOwnAccessRemoved(session, locked.lock, executed) : executed.outcome;
  });
}

/** What the record says once the run is over. A run that has no result was ended by a bug. */
function recordAfter(
  locked: LockedPlan,
  executed: Executed | undefined,
  sha: string | undefined,
): Parameters<Lock['release']>[0] {
  const { plan, record } = locked;
  const lastDeployAfter = (outcome: Pick<Outcome, 'status' | 'rollback'>): LastDeploy | undefined =>
    plan.policy.mode === 'deploy' ? deployAfter(record.lastDeploy, outcome, sha) : undefined;
  if (!executed) return { scopes: plan.scopes, hasEnded: false, lastDeploy: lastDeployAfter({ status: 'failed' }) };

  // The record can't be written after the run's own access has gone, so it is written as if that had.
  const expected = executed.ownAccess.map(({ id }) => ({ id, fate: 'pruned', detail: '' }) as const);
  const outcome = withRemovals(executed.outcome, expected);
  return {
    // Where a record remains, it goes on listing their kinds, so that a run that is killed now leaves no orphan.
    ...scopesAfter(plan, plan.policy.mode === 'teardown' ? outcome : executed.outcome),
    members: membersAfter(record.members ?? {}, locked, { ...executed, outcome }),
    finishedJobs: finishedJobsAfter(record.finishedJobs ?? {}, plan, outcome.objects),
    lastDeploy: lastDeployAfter(outcome),
  };
}

/** A lock that is left behind goes stale by itself, so failing to release it doesn't change the outcome. */
async function unlock({ emit }: ReleaseSession, lock: Lock, record: Parameters<Lock['release']>[0]): Promise<boolean> {
  try {
    return await lock.release(record);
  } catch (error) {
    emit({ type: 'warning', message: `Could not release the lock: ${messageOf(error)}` });
    return false;
  }
}

async function withOwnAccessRemoved(
  session: ReleaseSession,
  lock: Lock | undefined,
  executed: Executed,
): Promise<Outcome> {
  const { outcome, ownAccess } = executed;
  if (ownAccess.length === 0) return outcome;
  const remove = (): ReturnType<typeof removeOwnAccess> => removeOwnAccess(session, ownAccess);
  const results = await (lock ? lock.afterRelease(remove) : remove());
  for (const result of results) session.emit({ type: 'removal', result });
  return withRemovals(outcome, results);
}

function announce({ steps, removals, warnings }: Plan): DavitEvent[] {
  const actions = { create: 0, update: 0, adopt: 0, recreate: 0, none: 0 };
  for (const { action } of steps) actions[action]++;
  const prunes = removals.filter(({ fate }) => fate === 'prune').length;
  return [
    { type: 'planned', actions, prunes, ambiguousKinds: ambiguousKinds([...steps, ...removals]) },
    ...warnings.map((message) => ({ type: 'warning', message }) as const),
  ];
}
