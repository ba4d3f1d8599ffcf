import type { ObjectResult } from '../../events.ts';
import type { Plan, Step } from '../../plan/types.ts';
import { isEarly } from '../../plan/apply/steps.ts';
import { groupBy } from '../../util/group-by.ts';
import { hasPassed } from '../outcome.ts';
import { PhaseRunner, type Writing } from './phase-runner.ts';
import type { ExecutionContext } from '../context.ts';

/** Writes the phases in order, and gives every object's verdict. A failure stops everything after it. */
export async function runPhases(context: ExecutionContext, plan: Plan, writing: Writing): Promise<ObjectResult[]> {
  const progress = new PhaseRunner(context, plan, writing);
  const stages = groupBy(plan.steps, (step) => (isEarly(step) ? 'early-phases' : 'main-phases'));
  for (const [stage, steps] of stages) {
    if (progress.hasFailure) break;
    context.emit({ type: 'stage', stage, objects: steps.length });
    await writePhases(context, progress, steps);
  }
  if (!progress.hasFailure) context.emit({ type: 'stage', stage: 'verify' });
  const results = await progress.finish();
  if (!results.every(hasPassed) || !results.some(({ written }) => written)) return results;
  writing.onPassed();
  await progress.recheck();
  return progress.finish();
}

async function writePhases({ emit }: ExecutionContext, progress: PhaseRunner, all: readonly Step[]): Promise<void> {
  for (const [phase, steps] of groupBy(all, (step) => step.phase)) {
    const writes = steps.filter(({ action }) => action !== 'none').length;
    if (steps.some(({ settings }) => settings.phase !== undefined)) {
      await progress.verdictsOf();
      if (writes > 0 && !progress.hasFailure) await progress.recheck();
    }
    if (progress.hasFailure) return;
    if (writes > 0) emit({ type: 'phase', phase, writes });
    const opened = await progress.open(phase);
    await progress.start(opened);
    const postponed = await progress.startPostponed(phase);
    await progress.verdictsOf([...opened, ...postponed].filter(({ waitUntil }) => waitUntil === 'before-next-phase'));
  }
}
