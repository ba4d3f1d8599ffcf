import type { ObjectResult } from '../events.ts';
import type { Plan } from '../plan/types.ts';
import { identityKey } from '../resource/identity.ts';
import { presentHealth } from '../rollout/current-health.ts';
import { mapConcurrently, setbackFrom, type Run } from './context.ts';
import { unchangedWorkloads } from './unchanged-workloads.ts';

/** Whether a result is a setback that the run did not cause, and that a rollback therefore can't cure. */
export type WasFailingBefore = (result: Pick<ObjectResult, 'id' | 'verdict'>) => boolean;

/** Looks at the workloads that the run leaves unchanged. Call it before the first write, which may be what breaks one. */
export async function findFailingWorkloads(run: Run, plan: Plan): Promise<WasFailingBefore> {
  const healths = await mapConcurrently(unchangedWorkloads(plan), async (live) => {
    const health = await presentHealth(run, live, live.settings, run.signal).then(
      (present) => present.health,
      (error: unknown) => setbackFrom(error, run).state,
    );
    return [identityKey(live.id), health] as const;
  });
  const before = new Map(healths);
  return ({ id, verdict }) => {
    const health = before.get(identityKey(id));
    // One that was only waiting for pods, and now crashes, may have been broken by this run.
    if (health === 'progressing') return verdict === 'timed-out';
    return health === 'failing' && (verdict === 'failed' || verdict === 'timed-out');
  };
}
