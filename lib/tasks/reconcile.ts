import { messageOf } from '../errors.ts';
import type { DavitEvent, LastDeploy, Outcome } from '../events.ts';
import { execute, writesAnything, type Execution } from '../execute/execute.ts';
import { deployAfter, membersAfter, scopesAfter } from '../execute/record-after.ts';
import { deletionsIn } from '../plan/deletions.ts';
import type { Plan } from '../plan/plan.ts';
import { isLocked, Lock, waitUntilFree } from '../release/lock.ts';
import type { ReleaseRecord } from '../release/record.ts';
import type { Standing } from '../release/standing.ts';
import { isNamespace } from '../resource/identity.ts';
import { releaseKey } from '../resource/marks.ts';
import { ambiguousKinds } from '../resource/naming.ts';
import { isTerminating } from '../resource/object.ts';
import { announcingEnd, confirmDeletions } from './connection.ts';
import { DEFAULTS, type ReconcileOptions } from './options.ts';
import { planRun } from './planning.ts';
import { outgoingSecrets } from './secrets.ts';
import { inSession, type Session } from './session.ts';

interface Prepared extends Omit<Execution, 'failureGraceSeconds'> {
  readonly record: ReleaseRecord;
}

export function reconcileOnce(options: ReconcileOptions): Promise<Outcome> {
  return inSession(options, (session) => reconcile(session, options));
}

/** Plans, locks, executes and unlocks. Every command that writes comes through here. */
export function reconcile(session: Session, options: ReconcileOptions): Promise<Outcome> {
  return announcingEnd(session.emit, async () =>
    executeAndUnlock(session, await planAndLock(session, options), options),
  );
}

/** The lock is taken against the record as it was before observing. If another run got in between, all starts over. */
async function planAndLock(session: Session, options: ReconcileOptions): Promise<Prepared> {
  const { cluster, emit, signal } = session;
  const { release } = session.policy;
  const deadline = Date.now() + (options.lockTimeoutSeconds ?? DEFAULTS.lockTimeoutSeconds) * 1000;
  const confirmed = new Set<string>();
  for (;;) {
    const standing = await session.open();
    const { record } = standing;
    if (isLocked(record)) {
      const message = `${record.lock?.holder} is deploying ${releaseKey(release)}. Waiting for that run.`;
      emit({ type: 'warning', message });
      emit({ type: 'stage', stage: 'queue' });
      await waitUntilFree(cluster, release, deadline, signal);
      continue;
    }
    const { plan, world } = await planRun(session, standing, { isPreview: false });
    const unconfirmed = options.confirm ? deletionsIn(plan).filter((deletion) => !confirmed.has(deletion)) : [];
    if (unconfirmed.length > 0) {
      await confirmDeletions(options, unconfirmed);
      for (const deletion of unconfirmed) confirmed.add(deletion);
      // The answer may have taken an hour.
      continue;
    }
    session.keepSecret(await outgoingSecrets(cluster, plan));
    if (!needsLock(plan, standing)) return { plan, world, record, lock: undefined };
    signal.throwIfAborted();
    emit({ type: 'stage', stage: 'lock' });
    await createNamespace(session, plan, standing);
    const lock = await Lock.take(cluster, release, record, plan.scopes);
    if (lock) return { plan, world, record, lock };
  }
}

function needsLock(plan: Plan, { record, namespace }: Standing): boolean {
  const { mode } = plan.policy;
  if (mode !== 'teardown')
    return writesAnything(plan) || (mode === 'deploy' && plan.scopes.length > record.scopes.length);
  // A namespace that is on its way out takes no new record, and no deploy can get into it either.
  const isOnItsWayOut = typeof namespace !== 'string' && isTerminating(namespace);
  return !isOnItsWayOut && (writesAnything(plan) || record.stored !== undefined);
}

/** The record lives in the release's namespace, so that is the one object to be written before the record. */
async function createNamespace({ cluster }: Session, { steps, policy }: Plan, { namespace }: Standing): Promise<void> {
  const step = steps.find(({ id }) => isNamespace(id, policy.release.namespace));
  if (step && namespace === 'missing') await cluster.apply(step, step.body);
}

async function executeAndUnlock(session: Session, prepared: Prepared, options: ReconcileOptions): Promise<Outcome> {
  const { plan, lock } = prepared;
  const { failureGraceSeconds = DEFAULTS.failureGraceSeconds, currentSha: sha } = options;
  const lastDeployAfter = (outcome: Pick<Outcome, 'status' | 'rollback'>): LastDeploy | undefined =>
    plan.policy.mode === 'deploy' ? deployAfter(prepared.record.lastDeploy, outcome, sha) : undefined;
  let record: Parameters<Lock['release']>[0] = {
    scopes: plan.scopes,
    hasEnded: false,
    lastDeploy: lastDeployAfter({ status: 'failed' }),
  };
  try {
    announce(plan).forEach(session.emit);
    const result = await execute(session, { ...prepared, failureGraceSeconds });
    const { outcome } = result;
    record = {
      ...scopesAfter(plan, outcome),
      members: lock && membersAfter(prepared.record.members ?? {}, prepared, result),
      lastDeploy: lastDeployAfter(outcome),
    };
    return outcome;
  } finally {
    // A lock that is left behind goes stale by itself, so failing to release it doesn't change the outcome.
    await lock?.release(record).catch((error: unknown) => {
      session.emit({ type: 'warning', message: `Could not release the lock: ${messageOf(error)}` });
    });
  }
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
