import type { Plan } from '../plan/types.ts';
import type { Settings } from '../resource/annotations.ts';
import { identityKey } from '../resource/identity.ts';
import type { LiveObject } from '../resource/resource.ts';
import { currentHealth } from '../rollout/current-health.ts';
import { hasNoRecentWrites } from '../rollout/health.ts';
import { keepsPodsRunning } from '../rollout/settle.ts';
import { failureFrom } from '../session.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import type { ExecutionContext, WasFailingBefore } from './context.ts';

/** Returns the workloads that the run verifies but does not write, as they were at planning time. */
function unchangedWorkloads({ steps }: Plan): (LiveObject & { readonly settings: Settings })[] {
  return steps.flatMap(({ id, api, settings, live, action, waitUntil }) =>
    action === 'none' && waitUntil !== 'never' && live && keepsPodsRunning(live)
      ? [{ id, api, settings, object: live }]
      : [],
  );
}

/** Lists pods once, so that a run that writes nothing can verify its workloads without starting a watch. */
export async function listPodsOnce(context: ExecutionContext, plan: Plan): Promise<void> {
  const workloads = unchangedWorkloads(plan).map(({ object }) => object);
  await context.informers
    .listPodsOf(workloads.filter((object) => !hasNoRecentWrites(object, context)))
    .catch((error: unknown) => {
      if (error !== context.signal.reason) throw error;
    });
}

/** Finds which unchanged workloads are already unhealthy. Call it before the first write, which could break one. */
export async function findFailingWorkloads(context: ExecutionContext, plan: Plan): Promise<WasFailingBefore> {
  const healths = await mapConcurrently(unchangedWorkloads(plan), async (live) => {
    const health = await currentHealth(context, live, live.settings, context.signal).then(
      (present) => present.health,
      (error: unknown) => failureFrom(error, context).state,
    );
    return [identityKey(live.id), health] as const;
  });
  const before = new Map(healths);
  return ({ id, verdict }) => {
    const health = before.get(identityKey(id));
    // A workload that was only waiting for pods and now crashes may have been broken by this run.
    if (health === 'progressing') return verdict === 'timed-out';
    return health === 'failing' && (verdict === 'failed' || verdict === 'timed-out');
  };
}
