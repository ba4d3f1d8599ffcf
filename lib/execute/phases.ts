import type { ObjectResult } from '../events.ts';
import type { Plan } from '../plan/plan.ts';
import { groupBy } from '../resource/group-by.ts';
import { Progress, type BeforeWrite } from './progress.ts';
import { mapConcurrently, type Run } from './run.ts';

export function hasPassed({ verdict }: Pick<ObjectResult, 'verdict'>): boolean {
  return verdict === 'ready' || verdict === 'unverified';
}

/** Writes the phases in order, and gives every object's verdict. A failure stops everything after it. */
export async function runPhases(run: Run, plan: Plan, beforeWrite: BeforeWrite): Promise<ObjectResult[]> {
  const progress = new Progress(run, plan, beforeWrite);
  for (const [phase, steps] of groupBy(plan.steps, (step) => step.phase)) {
    if (steps.some(({ settings }) => settings.phase !== undefined)) await progress.verdictsOf();
    if (progress.hasSetback) break;
    const writes = steps.filter(({ action }) => action !== 'none').length;
    if (writes > 0) run.emit({ type: 'phase', phase, writes });
    const opened = await progress.open(phase);
    await mapConcurrently(opened, (step) => progress.start(step));
    await progress.verdictsOf(opened.filter(({ awaited }) => awaited === 'before-next-phase'));
  }
  const results = await progress.finish();
  if (!results.every(hasPassed) || !results.some(({ written }) => written)) return results;
  await progress.recheck();
  return progress.finish();
}
