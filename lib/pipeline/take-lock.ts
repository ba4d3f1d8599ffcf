import { isDeepStrictEqual } from 'node:util';
import { ClusterError, TimeoutError } from '../errors.ts';
import { writesAnything, type Execution } from '../execute/execute.ts';
import { withResourceVersion, writeUnlessTaken } from '../write/first-write.ts';
import { explainApiError } from '../kube/explain-api-error.ts';
import { ApiError, hasStatus, lacksRights } from '../kube/api-error.ts';
import { deletionsIn } from '../plan/prune/confirmation-list.ts';
import { fingerprintOf } from '../ownership/drift.ts';
import { finishedJobsAfter } from '../plan/apply/job-runs.ts';
import type { Plan, Step } from '../plan/types.ts';
import { Lock, type LockRequest } from '../release/lock.ts';
import { QueuePlace } from '../release/queue.ts';
import { recordOf, type ReleaseRecord } from '../release/record.ts';
import type { ReleaseState } from '../observe/release-state.ts';
import { identityKey, isNamespace, nameOf } from '../resource/identity.ts';
import { releaseKey } from '../resource/ownership-marks.ts';
import { isTerminating, matchesLabels } from '../resource/object.ts';
import { confirmDeletions } from './connect.ts';
import { DEFAULTS, type ReconcileOptions } from '../commands/options.ts';
import { planRun } from './plan-release.ts';
import type { ReleaseSession } from './session.ts';

export interface LockedPlan extends Execution {
  /** As it was before the lock was taken. */
  readonly record: ReleaseRecord;
}

/** However short `--lock-timeout` is, a run may plan this often: it may have to ask a question, or lose a close race. */
const MIN_PLANS = 3;

/** Waits for this run's turn, plans, and takes the lock if the plan writes anything. */
export async function planAndLock(session: ReleaseSession, options: ReconcileOptions): Promise<LockedPlan> {
  const place = new QueuePlace(session.client, session.policy.release, session.startedAt);
  try {
    return await planInTurn(session, options, place);
  } finally {
    await place.leave();
  }
}

/** The lock is taken against the record as it was before observing. If another run got in between, it plans again. */
async function planInTurn(session: ReleaseSession, options: ReconcileOptions, place: QueuePlace): Promise<LockedPlan> {
  const { client, emit, signal, policy } = session;
  const release = releaseKey(policy.release);
  let deadline = Date.now() + (options.lockTimeoutSeconds ?? DEFAULTS.lockTimeoutSeconds) * 1000;
  const confirmed = new Set<string>();
  for (let plans = 0; plans < MIN_PLANS || Date.now() < deadline; plans++) {
    const state = await session.open();
    const { record } = state;
    const blocker = place.blockerIn(record);
    if (blocker !== undefined) {
      emit({ type: 'stage', stage: 'queue' });
      await place.join(record);
      emit({ type: 'warning', message: `${blocker} is deploying ${release}. Waiting for that run.` });
      await place.waitForTurn(deadline, signal);
      continue;
    }
    const { plan, cluster } = await planRun(session, state, { isPreview: false });
    signal.throwIfAborted();
    // Even with nothing to change, the record has to show the silent run that it has been overtaken.
    const overtakes = policy.mode === 'deploy' && place.hasPassedSilentWaiter(record);
    if (!needsLock(plan, state) && !overtakes)
      return { plan, cluster, record, lock: undefined, listedAhead: state.lookahead.early };
    // A Retirement says what is to go whichever commit it comes from.
    if (policy.mode !== 'retire') place.refuseIfOvertaken(record);

    const unconfirmed = options.confirm ? deletionsIn(plan).filter((deletion) => !confirmed.has(deletion)) : [];
    if (unconfirmed.length > 0) {
      // The answer may take an hour, which must not hold up other runs, and the cluster may change in that time.
      await place.leave();
      const askedAt = Date.now();
      await confirmDeletions(options, unconfirmed);
      deadline += Date.now() - askedAt;
      for (const deletion of unconfirmed) confirmed.add(deletion);
      continue;
    }
    emit({ type: 'stage', stage: 'lock' });
    signal.throwIfAborted();
    await createNamespace(session, plan, state);
    const lock = await Lock.take(client, lockRequestFor(plan, record, place)).catch(explainingRefusal(session));
    if (lock) return { plan, cluster, record, lock };
  }
  throw new TimeoutError(`Other runs keep changing ${release}. Try again later, or raise --lock-timeout.`);
}

/** Dry-runs the write of the record that a run of this plan would start with. Gives what it could not check. */
export async function validateRecord(session: ReleaseSession, plan: Plan, state: ReleaseState): Promise<string[]> {
  const { client, policy } = session;
  if (policy.skipValidation || !needsLock(plan, state)) return [];
  const record = nameOf(recordOf(policy.release).id);
  if (state.namespace === 'missing') return [`Validated only once its namespace exists: the record, ${record}.`];
  const place = new QueuePlace(client, policy.release, session.startedAt);
  try {
    await Lock.validate(client, lockRequestFor(plan, state.record, place));
    return [];
  } catch (error) {
    if (lacksRights(error)) return [`Not validated, for lack of the right to write it: the record, ${record}.`];
    return explainingRefusal(session)(error);
  }
}

function lockRequestFor({ scopes, policy }: Plan, record: ReleaseRecord, place: QueuePlace): LockRequest {
  const { release, recordLabels: labels, mode } = policy;
  return { release, record, place, scopes, labels, isDeploy: mode === 'deploy' };
}

function explainingRefusal({ policy, redact }: ReleaseSession): (error: unknown) => never {
  return (error) => {
    if (!hasStatus(error, 400, 403, 422) || !(error instanceof ApiError) || lacksRights(error)) throw error;
    const record = `The server refuses the release's record, ${nameOf(recordOf(policy.release).id)}`;
    const advice = 'If a policy demands labels on ConfigMaps, pass them with --record-labels KEY=VALUE.';
    throw new ClusterError(`${record}: ${explainApiError(error, redact)}\n${advice}`);
  };
}

function needsLock(plan: Plan, { record, namespace }: ReleaseState): boolean {
  const { mode, recordLabels } = plan.policy;
  if (mode === 'teardown') {
    // A namespace that is being deleted takes no new record, and no deploy can get into it either.
    const isBeingDeleted = typeof namespace !== 'string' && isTerminating(namespace);
    return !isBeingDeleted && (writesAnything(plan) || record.stored !== undefined);
  }
  const { finishedJobs = {}, members = {} } = record;
  // A controller that adds a key to a selector takes the field from davit. Only a deploy can tell that this is no drift.
  const showsFalseDrift = (step: Step): boolean => {
    const fingerprint = step.action === 'none' && step.mayBeUnchanged ? members[identityKey(step.id)] : undefined;
    return !!fingerprint && step.live !== undefined && fingerprint !== fingerprintOf(step.live, step);
  };
  const isRecordOutdated =
    plan.scopes.length > record.scopes.length ||
    !matchesLabels(record.stored?.metadata.labels, recordLabels) ||
    plan.steps.some(showsFalseDrift) ||
    !isDeepStrictEqual(finishedJobsAfter(finishedJobs, plan), finishedJobs);
  return writesAnything(plan) || (mode === 'deploy' && isRecordOutdated);
}

/** The record lives in the release's namespace, so that is the one object to be written before the record. */
async function createNamespace(
  { client }: ReleaseSession,
  { steps, policy }: Plan,
  { namespace }: ReleaseState,
): Promise<void> {
  const step = steps.find(({ id }) => isNamespace(id, policy.release.namespace));
  if (step === undefined || namespace !== 'missing') return;
  await writeUnlessTaken(client, { step, seen: undefined, policy }, (version) =>
    client.apply(step, withResourceVersion(step.body, version)),
  );
}
