import type { LastDeploy, Outcome } from '../events.ts';
import type { ExecutionResult } from '../execute/execute.ts';
import { hasPassed, withRemovals } from '../execute/outcome.ts';
import type { JournalEntry } from '../execute/undo/journal.ts';
import { fingerprintOf } from '../ownership/drift.ts';
import { finishedJobsAfter } from '../plan/apply/job-runs.ts';
import { hasFilter } from '../plan/desired/filter.ts';
import type { Plan, Step } from '../plan/types.ts';
import type { FinalRecord } from '../release/lock.ts';
import { type Members, userAtHost } from '../release/record.ts';
import { identityKey, type Scope, scopeKey } from '../resource/identity.ts';
import type { StoredObject } from '../resource/object.ts';
import { digestOf, isMember } from '../resource/ownership-marks.ts';
import type { ReleasePlan } from './plan-release.ts';

/** Returns what the record is to say once the run is over. `executed` is absent if a bug ended the run. */
export function recordAfter(plan: ReleasePlan, executed: ExecutionResult | undefined): FinalRecord {
  const { record, policy } = plan;
  const lastDeployAfter = (outcome: Pick<Outcome, 'status' | 'rollback'>): LastDeploy | undefined =>
    policy.mode === 'deploy' ? deployAfter(record.lastDeploy, outcome, policy.currentSha) : undefined;
  if (!executed) return { scopes: plan.scopes, hasEnded: false, lastDeploy: lastDeployAfter({ status: 'failed' }) };
  const outcome = expectedOutcomeOf(executed);
  return {
    // A record that remains goes on listing the kinds of that access, so that a run that is killed now leaves no orphan.
    ...scopesAfter(plan, policy.mode === 'teardown' ? outcome : executed.outcome),
    members: membersAfter(record.members ?? {}, plan, { ...executed, outcome }),
    finishedJobs: finishedJobsAfter(record.finishedJobs ?? {}, plan, outcome.objects),
    lastDeploy: lastDeployAfter(outcome),
    charts: chartsAfter(plan, outcome),
    ...(hasFinishedHooks(plan, outcome) && { unfinishedHooks: null }),
  };
}

/**
 * Returns the scopes that the record must still list. A scope is dropped only when all its members are known to be
 * gone.
 */
function scopesAfter(plan: Plan, outcome: Outcome): { scopes: readonly Scope[]; hasEnded: boolean } {
  const remaining = outcome.removals.filter(({ fate }) => fate !== 'pruned' && fate !== 'let-go');
  const emptied = new Set(plan.emptiedScopes.map(scopeKey));
  for (const { id } of remaining) emptied.delete(scopeKey(id));
  const scopes = plan.scopes.filter((scope) => !emptied.has(scopeKey(scope)));
  // While the namespace is still to be deleted, the record stays. The next teardown deletes the namespace only if it
  // finds one.
  return { scopes, hasEnded: plan.policy.mode === 'teardown' && scopes.length === 0 && remaining.length === 0 };
}

/**
 * Returns a fingerprint of each member as this run leaves it, so that `status` can detect later drift. Tasks are left
 * out.
 */
function membersAfter(
  recorded: Members,
  plan: Plan,
  { outcome, journal }: { outcome: Outcome; journal: readonly JournalEntry[] },
): Members {
  const known = new Set([...plan.wanted, ...plan.unwrittenMembers].map(({ id }) => identityKey(id)));
  const members = new Map(Object.entries(recorded).filter(([key]) => known.has(key)));
  const note = (step: Step, object: StoredObject | undefined): void => {
    const key = identityKey(step.id);
    if (object === undefined || step.isTask || step.isGenerated || !digestOf(step.body)) return;
    members.set(key, step.settings.ignoreChanges ? '' : fingerprintOf(object, step));
  };
  for (const step of plan.steps) {
    const isUnchangedMember =
      step.action === 'none' && step.live && isMember({ ...step, object: step.live }, plan.policy.release);
    if (isUnchangedMember) note(step, step.live);
  }
  for (const { step, after } of journal) note(step, after);
  for (const { id, fate } of outcome.removals)
    if (fate === 'pruned' || fate === 'let-go') members.delete(identityKey(id));
  return Object.fromEntries(members);
}

/** Returns undefined unless the run has deployed the whole input. */
function chartsAfter({ policy, manifests }: ReleasePlan, { status }: Outcome): string[] | undefined {
  if (policy.mode !== 'deploy' || policy.restores || hasFilter(policy) || status !== 'succeeded') return undefined;
  return [...new Set(manifests.flatMap(({ chart }) => chart?.releaseName ?? []))];
}

/** Checks whether the next deploy need not run hooks again. */
function hasFinishedHooks({ policy, postponedHooks }: ReleasePlan, { status, objects }: Outcome): boolean {
  if (policy.mode !== 'deploy' || postponedHooks.length > 0) return false;
  const hooks = objects.filter(({ hook }) => hook !== undefined && hook !== 'test');
  return status === 'succeeded' || (hooks.length > 0 && hooks.every(hasPassed));
}

function deployAfter(
  previous: LastDeploy | undefined,
  { status, rollback }: Pick<Outcome, 'status' | 'rollback'>,
  sha: string | undefined,
): LastDeploy {
  const deploy = { by: userAtHost(), at: new Date().toISOString(), sha, status };
  if (status === 'succeeded') return deploy;
  const success = previous?.status === 'succeeded' ? previous : previous?.lastSuccess;
  const lastSuccess = success && { by: success.by, at: success.at, sha: success.sha };
  const extent = rollback?.every(({ fate }) => fate === 'restored' || fate === 'removed') ? 'complete' : 'incomplete';
  return { ...deploy, rollback: rollback?.length ? extent : undefined, lastSuccess };
}

/** The record can't be written after the run's own access has been deleted, so it is written as if that had happened. */
export function expectedOutcomeOf({ outcome, ownAccess }: ExecutionResult): Outcome {
  return withRemovals(
    outcome,
    ownAccess.map(({ id }) => ({ id, fate: 'pruned', detail: '' })),
  );
}
