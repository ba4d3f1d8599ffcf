import type { ObjectResult } from '../../events.ts';
import { stepsBeforeHooks } from '../../plan/apply/hooks.ts';
import { isBeforeWorkloads } from '../../plan/apply/steps.ts';
import type { Plan, Step } from '../../plan/types.ts';
import { groupBy } from '../../util/group-by.ts';
import type { ExecutionContext } from '../context.ts';
import { hasPassed } from '../outcome.ts';
import { type PhaseActions, PhaseRunner } from './phase-runner.ts';

/** Writes the phases in order, and returns every object's result. After a failure, no later phase is started. */
export async function runPhases(context: ExecutionContext, plan: Plan, actions: PhaseActions): Promise<ObjectResult[]> {
  const runner = new PhaseRunner(context, plan, actions);
  const first = new Set(stepsBeforeHooks(plan));
  await writePhases(context, runner, [...first]);
  if (runner.hasFailure || !(await actions.runPreHooks())) return runner.finish();

  const stages = groupBy(
    plan.steps.filter((step) => !first.has(step)),
    (step) => (isBeforeWorkloads(step) ? 'early-phases' : 'main-phases'),
  );
  for (const [stage, steps] of stages) {
    if (runner.hasFailure) break;
    context.emit({ type: 'stage', stage, objects: steps.length });
    await writePhases(context, runner, steps);
  }
  if (!runner.hasFailure) context.emit({ type: 'stage', stage: 'verify' });
  const results = await runner.finish();
  if (!results.every(hasPassed) || !results.some(({ written }) => written)) return results;
  actions.onPassed();
  await runner.recheck();
  return runner.finish();
}

async function writePhases({ emit }: ExecutionContext, runner: PhaseRunner, all: readonly Step[]): Promise<void> {
  for (const [phase, steps] of groupBy(all, (step) => step.phase)) {
    const writes = steps.filter(({ action }) => action !== 'none').length;
    // A phase that is set by an annotation starts only when everything before it has passed.
    if (steps.some(({ settings }) => settings.phase !== undefined)) {
      await runner.waitForVerdicts();
      if (writes > 0 && !runner.hasFailure) await runner.recheck();
    }
    if (runner.hasFailure) return;
    if (writes > 0) emit({ type: 'phase', phase, writes });
    const prepared = await runner.preparePhase(phase, steps);
    await runner.start(prepared);
    const postponed = await runner.startPostponed(phase);
    await runner.waitForVerdicts(
      [...prepared, ...postponed].filter(({ waitUntil }) => waitUntil === 'before-next-phase'),
    );
  }
}
