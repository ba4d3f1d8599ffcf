import type { LastDeploy, Outcome } from '../events.ts';
import type { JournalEntry } from '../execute/undo/journal.ts';
import { fingerprintOf } from '../ownership/drift.ts';
import type { ClusterState } from '../plan/cluster-state.ts';
import type { Plan, Step } from '../plan/types.ts';
import { type Members, operator } from '../release/record.ts';
import { identityKey, type Scope, scopeKey } from '../resource/identity.ts';
import type { StoredObject } from '../resource/object.ts';
import { digestOf, isMember } from '../resource/ownership-marks.ts';

/** What the record must still list: a scope goes only when every member in it is known to have gone. */
export function scopesAfter(plan: Plan, outcome: Outcome): { scopes: readonly Scope[]; hasEnded: boolean } {
  const remaining = outcome.removals.filter(({ fate }) => fate !== 'pruned' && fate !== 'let-go');
  const emptied = new Set(plan.emptiedScopes.map(scopeKey));
  for (const { id } of remaining) emptied.delete(scopeKey(id));
  const scopes = plan.scopes.filter((scope) => !emptied.has(scopeKey(scope)));
  // While the namespace remains to be deleted, the record is the next teardown's warrant to do so.
  return { scopes, hasEnded: plan.policy.mode === 'teardown' && scopes.length === 0 && remaining.length === 0 };
}

/** The lasting members as this run leaves them, so that `status` can tell what happens to them afterwards. */
export function membersAfter(
  recorded: Members,
  { plan, cluster }: { plan: Plan; cluster: ClusterState },
  { outcome, journal }: { outcome: Outcome; journal: readonly JournalEntry[] },
): Members {
  const known = new Set([...plan.wanted, ...cluster.snapshot.members].map(({ id }) => identityKey(id)));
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

export function deployAfter(
  previous: LastDeploy | undefined,
  { status, rollback }: Pick<Outcome, 'status' | 'rollback'>,
  sha: string | undefined,
): LastDeploy {
  const deploy = { by: operator(), at: new Date().toISOString(), sha, status };
  if (status === 'succeeded') return deploy;
  const success = previous?.status === 'succeeded' ? previous : previous?.lastSuccess;
  const lastSuccess = success && { by: success.by, at: success.at, sha: success.sha };
  const extent = rollback?.every(({ fate }) => fate === 'restored' || fate === 'removed') ? 'complete' : 'incomplete';
  return { ...deploy, rollback: rollback?.length ? extent : undefined, lastSuccess };
}
