import { messageOf } from '../errors.ts';
import type { DavitEvent, Outcome } from '../events.ts';
import { execute, recordAfter, writesAnything, type Execution } from '../execute/execute.ts';
import type { Plan } from '../plan/plan.ts';
import { isLocked, Lock, waitUntilFree } from '../release/lock.ts';
import { readStanding, type Standing } from '../release/standing.ts';
import { isNamespace } from '../resource/identity.ts';
import { releaseKey } from '../resource/marks.ts';
import { isTerminating } from '../resource/object.ts';
import { announcingEnd } from './connection.ts';
import { DEFAULTS, type ReconcileOptions } from './options.ts';
import { planRun } from './planning.ts';
import { inSession, type Session } from './session.ts';

type Prepared = Omit<Execution, 'failureGraceSeconds'>;

export function reconcileOnce(options: ReconcileOptions): Promise<Outcome> {
  return inSession(options, (session) => reconcile(session, options));
}

/** Plans, locks, executes and unlocks. Every command that writes comes through here. */
export function reconcile(session: Session, options: ReconcileOptions): Promise<Outcome> {
  const { lockTimeoutSeconds = DEFAULTS.lockTimeoutSeconds, failureGraceSeconds = DEFAULTS.failureGraceSeconds } =
    options;
  return announcingEnd(session.emit, async () => {
    const prepared = await planAndLock(session, lockTimeoutSeconds);
    return executeAndUnlock(session, { ...prepared, failureGraceSeconds });
  });
}

/** The lock is taken against the record as it was before observing. If another run got in between, all starts over. */
async function planAndLock(session: Session, lockTimeoutSeconds: number): Promise<Prepared> {
  const { cluster, emit, signal } = session;
  const { release } = session.policy;
  const deadline = Date.now() + lockTimeoutSeconds * 1000;
  for (;;) {
    const standing = await readStanding(cluster, release);
    const { record } = standing;
    if (isLocked(record)) {
      const message = `${record.lock?.holder} is deploying ${releaseKey(release)}. Waiting for that run.`;
      emit({ type: 'warning', message });
      await waitUntilFree(cluster, release, deadline, signal);
      continue;
    }
    const { plan, world } = await planRun(session, standing, { isPreview: false });
    if (!needsLock(plan, standing)) return { plan, world, lock: undefined };
    signal.throwIfAborted();
    await createNamespace(session, plan, standing);
    const lock = await Lock.take(cluster, release, record, plan.scopes);
    if (lock) return { plan, world, lock };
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

async function executeAndUnlock(session: Session, execution: Execution): Promise<Outcome> {
  const { plan, lock } = execution;
  let record = { scopes: plan.scopes, hasEnded: false };
  try {
    announce(plan).forEach(session.emit);
    const outcome = await execute(session, execution);
    record = recordAfter(plan, outcome);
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
  return [{ type: 'planned', actions, prunes }, ...warnings.map((message) => ({ type: 'warning', message }) as const)];
}
