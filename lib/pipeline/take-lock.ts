import { isDeepStrictEqual } from 'node:util';
import { ClusterError } from '../errors.ts';
import { storesRevision } from '../history/next-revision.ts';
import { ApiError, hasStatus, isDeniedByRbac } from '../kube/api-error.ts';
import { explainApiError } from '../kube/explain-api-error.ts';
import { fingerprintOf } from '../ownership/drift.ts';
import { unfinishedHooksOf } from '../plan/apply/hooks.ts';
import { finishedJobsAfter } from '../plan/apply/job-runs.ts';
import { writesAnything } from '../plan/make-plan.ts';
import type { Plan, Step } from '../plan/types.ts';
import { Lock, type LockRequest } from '../release/lock.ts';
import { recordOf, type ReleaseRecord } from '../release/record.ts';
import type { RevisionIndex } from '../release/revision-index.ts';
import { identityKey, isNamespace, nameOf } from '../resource/identity.ts';
import { isTerminating, matchesLabels } from '../resource/object.ts';
import { releaseKey } from '../resource/ownership-marks.ts';
import { withResourceVersion, writeUnlessTaken } from '../write/first-write.ts';
import type { ReleasePlan } from './plan-release.ts';
import type { Release } from './release.ts';

/** If another run holds the lock or is ahead in the queue, waits until it is this run's turn, and returns true. */
export async function waitForOtherRuns(release: Release, record: ReleaseRecord, deadline: number): Promise<boolean> {
  const { queue, policy, emit, warn, signal } = release;
  const blocker = queue.blockerIn(record);
  if (blocker === undefined) return false;
  emit({ type: 'stage', stage: 'queue' });
  await queue.join(record);
  warn(`${blocker} is deploying ${releaseKey(policy.release)}. Waiting for that run.`);
  await queue.waitForTurn(deadline, signal);
  return true;
}

/** Throws if this run would write over the work of a run that started later, and so probably has a newer commit. */
export function throwIfOvertaken(release: Release, plan: ReleasePlan): void {
  // A Retirement says what is to go, whichever commit it comes from.
  if (plan.policy.mode !== 'retire' && needsLock(release, plan)) release.queue.throwIfOvertaken(plan.record);
}

/** Whether applying the plan writes anything, to the release's objects or to its record. */
export function needsLock({ queue }: Release, plan: ReleasePlan): boolean {
  const { record, namespace, policy } = plan;
  if (policy.mode === 'teardown') {
    // A namespace that is being deleted takes no new record, and no deploy can get into it either.
    const isBeingDeleted = typeof namespace !== 'string' && isTerminating(namespace);
    const hasRevisions = (plan.history.index?.revisions.length ?? 0) > 0;
    return !isBeingDeleted && (writesAnything(plan) || record.stored !== undefined || hasRevisions);
  }
  if (writesAnything(plan) || storesRevision(plan)) return true;
  // Even with nothing to change, the record has to show a suspended run that it has been overtaken.
  return policy.mode === 'deploy' && (isRecordOutdated(plan) || queue.hasStaleWaiter(record));
}

/** Takes the lock, unless another run has written the record since the plan was made. */
export async function takeLock(
  release: Release,
  plan: ReleasePlan,
  history: RevisionIndex | undefined,
): Promise<Lock | undefined> {
  release.emit({ type: 'stage', stage: 'lock' });
  release.signal.throwIfAborted();
  await createNamespace(release, plan);
  const lock = await Lock.take(release.client, lockRequestFor(release, plan, history)).catch(explainingRejection(plan));
  if (lock) await release.queue.leave();
  return lock;
}

/** Dry-runs the write of the record that would take the lock. Returns what it could not check. */
export async function validateRecord(release: Release, plan: ReleasePlan): Promise<string[]> {
  if (plan.policy.skipValidation || !needsLock(release, plan)) return [];
  const record = nameOf(recordOf(plan.policy.release).id);
  if (plan.namespace === 'missing') return [`Not validated until its namespace exists: the record, ${record}.`];
  try {
    await Lock.validate(release.client, lockRequestFor(release, plan, plan.record.history));
    return [];
  } catch (error) {
    if (isDeniedByRbac(error)) return [`Not validated, for lack of the right to write it: the record, ${record}.`];
    return explainingRejection(plan)(error);
  }
}

function lockRequestFor(
  { queue }: Release,
  { scopes, policy, record, hooks, postponedHooks }: ReleasePlan,
  history: RevisionIndex | undefined,
): LockRequest {
  const { release, recordLabels: labels, mode } = policy;
  return {
    release,
    record,
    place: queue,
    scopes,
    labels,
    history,
    unfinishedHooks: unfinishedHooksOf([...hooks, ...postponedHooks]),
    isDeploy: mode === 'deploy',
  };
}

function explainingRejection({ policy }: Plan): (error: unknown) => never {
  return (error) => {
    if (!hasStatus(error, 400, 403, 422) || !(error instanceof ApiError) || isDeniedByRbac(error)) throw error;
    const record = `The server refuses the release's record, ${nameOf(recordOf(policy.release).id)}`;
    const advice = 'If a policy demands labels on ConfigMaps, pass them with --record-labels KEY=VALUE.';
    throw new ClusterError(`${record}: ${explainApiError(error)}\n${advice}`);
  };
}

function isRecordOutdated(plan: ReleasePlan): boolean {
  const { scopes, stored, finishedJobs = {}, members = {} } = plan.record;
  // A controller that adds a key to a selector takes the field from davit. Only a deploy can tell that this is no drift.
  const showsFalseDrift = (step: Step): boolean => {
    const fingerprint = step.action === 'none' && step.mayBeUnchanged ? members[identityKey(step.id)] : undefined;
    return !!fingerprint && step.live !== undefined && fingerprint !== fingerprintOf(step.live, step);
  };
  return (
    plan.scopes.length > scopes.length ||
    !matchesLabels(stored?.metadata.labels, plan.policy.recordLabels) ||
    plan.steps.some(showsFalseDrift) ||
    !isDeepStrictEqual(finishedJobsAfter(finishedJobs, plan), finishedJobs)
  );
}

/** The record lives in the release's namespace, so that namespace is the one object that is written before the lock. */
async function createNamespace({ client }: Release, { steps, policy, namespace }: ReleasePlan): Promise<void> {
  const step = steps.find(({ id }) => isNamespace(id, policy.release.namespace));
  if (step === undefined || namespace !== 'missing') return;
  await writeUnlessTaken(client, { step, seen: undefined, policy }, (version) =>
    client.apply(step, withResourceVersion(step.body, version)),
  );
}
