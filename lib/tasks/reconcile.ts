import { messageOf } from '../errors.ts';
import type { DavitEvent, Outcome } from '../events.ts';
import { execute, scopesAfter, writesAnything, type Execution } from '../execute/execute.ts';
import type { Connection } from '../execute/run.ts';
import { loadManifests } from '../manifest/load.ts';
import type { Plan, Policy } from '../plan/plan.ts';
import { isLocked, Lock, waitUntilFree } from '../release/lock.ts';
import { readStanding, type Standing } from '../release/standing.ts';
import { isNamespace } from '../resource/identity.ts';
import { releaseKey } from '../resource/marks.ts';
import type { Manifest } from '../resource/resource.ts';
import { connect } from './connect.ts';
import { policyFrom, type RunOptions } from './options.ts';
import { planRun } from './planning.ts';

type Prepared = Omit<Execution, 'failureGraceSeconds'>;

/** Brings a release in line with the input. This is `deploy`, and with `pruneOnly` it is `prune`. */
export async function reconcile(options: RunOptions): Promise<Outcome> {
  const start = performance.now();
  const policy = policyFrom(options);
  const manifests = await loadManifests(options, (message) => options.onEvent?.({ type: 'warning', message }));
  const connection = connect(options, policy.release, manifests);
  try {
    const prepared = await planAndLock(connection, manifests, policy, options.lockTimeoutSeconds ?? 300);
    const outcome = await executeAndUnlock(connection, {
      ...prepared,
      failureGraceSeconds: options.failureGraceSeconds ?? 30,
    });
    connection.emit({ type: 'finished', outcome, seconds: (performance.now() - start) / 1000 });
    return outcome;
  } finally {
    connection.cluster.transport.close();
  }
}

/** The lock is taken against the record as it was before observing. If another run got in between, all starts over. */
async function planAndLock(
  connection: Connection,
  manifests: readonly Manifest[],
  policy: Policy,
  lockTimeoutSeconds: number,
): Promise<Prepared> {
  const { cluster, emit, signal } = connection;
  const { release } = policy;
  const deadline = Date.now() + lockTimeoutSeconds * 1000;
  for (;;) {
    const standing = await readStanding(cluster, release);
    const { record } = standing;
    if (isLocked(record)) {
      emit({
        type: 'warning',
        message: `${record.lock?.holder} is deploying ${releaseKey(release)}. Waiting for that run.`,
      });
      await waitUntilFree(cluster, release, deadline, signal);
      continue;
    }
    const { plan, world } = await planRun(connection, manifests, standing, policy);
    const outgrowsRecord = !policy.pruneOnly && plan.scopes.length > record.scopes.length;
    if (!writesAnything(plan) && !outgrowsRecord) return { plan, world, lock: undefined };
    signal.throwIfAborted();
    await createNamespace(connection, plan, standing);
    const lock = await Lock.take(cluster, release, record, plan.scopes);
    if (lock) return { plan, world, lock };
  }
}

/** The record lives in the release's namespace, so that is the one object to be written before the record. */
async function createNamespace(
  { cluster }: Connection,
  { steps, policy }: Plan,
  { hasNamespace }: Standing,
): Promise<void> {
  const step = steps.find(({ id }) => isNamespace(id, policy.release.namespace));
  if (step && !hasNamespace) await cluster.apply(step, step.body);
}

async function executeAndUnlock(connection: Connection, execution: Execution): Promise<Outcome> {
  const { plan, lock } = execution;
  let scopes = plan.scopes;
  try {
    announce(plan).forEach(connection.emit);
    const outcome = await execute(connection, execution);
    scopes = scopesAfter(plan, outcome);
    return outcome;
  } finally {
    // A lock that is left behind goes stale by itself, so failing to release it doesn't change the outcome.
    await lock?.release(scopes).catch((error: unknown) => {
      connection.emit({ type: 'warning', message: `Could not release the lock: ${messageOf(error)}` });
    });
  }
}

function announce({ steps, removals, warnings }: Plan): DavitEvent[] {
  const actions = { create: 0, update: 0, adopt: 0, recreate: 0, none: 0 };
  for (const { action } of steps) actions[action]++;
  const prunes = removals.filter(({ fate }) => fate === 'prune').length;
  return [{ type: 'planned', actions, prunes }, ...warnings.map((message) => ({ type: 'warning', message }) as const)];
}
