import type { Plan } from '../plan/types.ts';
import type { Live } from '../resource/resource.ts';
import type { Settings } from '../resource/annotations.ts';
import { hasBeenQuiet } from '../rollout/health.ts';
import { keepsPodsRunning } from '../rollout/settle.ts';
import type { Run } from './context.ts';

/** The workloads that a run verifies without writing them, as the plan found them. */
export function unchangedWorkloads({ steps }: Plan): (Live & { readonly settings: Settings })[] {
  return steps.flatMap(({ id, api, settings, live, action, awaited }) =>
    action === 'none' && awaited !== 'never' && live && keepsPodsRunning(live)
      ? [{ id, api, settings, object: live }]
      : [],
  );
}

/** Lets a run that writes nothing judge its workloads from one list of pods, with no watch. */
export async function listPodsOnce(run: Run, plan: Plan): Promise<void> {
  const workloads = unchangedWorkloads(plan).map(({ object }) => object);
  await run.feeds.listPodsOf(workloads.filter((object) => !hasBeenQuiet(object, run))).catch((error: unknown) => {
    if (error !== run.signal.reason) throw error;
  });
}
