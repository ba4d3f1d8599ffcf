import type { EnvironmentResult } from '../environment-result.ts';
import { askOnce } from './consent.ts';
import { applyAtTurn, plannedAmong, type PlannedTarget, type PlannedTargets, type TurnLimits } from './plans.ts';
import { type ConnectedTarget, type EnvironmentRun, resultOf } from './run.ts';
import { resultsOfTurns, runWaves } from './waves.ts';

/** Asks once, and applies the plans wave by wave, with no soak. */
export async function applyAll<Each extends ConnectedTarget>(
  run: EnvironmentRun,
  planned: PlannedTargets<Each>,
  { isReversed }: { isReversed: boolean },
): Promise<EnvironmentResult> {
  const limits = await askOnce(run, planned, undefined);
  const targets = new Map(plannedAmong(planned));
  const mayEndNamespace = (each: Each): boolean =>
    targets.get(each)?.plan.removals.some(({ endsRelease }) => endsRelease) === true;
  const turns = await runWaves(run, [...targets.keys()], {
    isReversed,
    // Side by side, each of two releases would keep their Namespace for the other.
    mustFollow: (each, other) =>
      each.target.namespace === other.target.namespace && (mayEndNamespace(each) || mayEndNamespace(other)),
    work(each, followsChanges) {
      const [target, limit] = [targets.get(each), limits.get(each)] as [PlannedTarget, TurnLimits];
      return applyAtTurn(run, each, target, { ...limit, hasWaited: limit.hasWaited || followsChanges });
    },
  });
  const results = resultsOfTurns(run, planned, turns);
  return resultOf(run, results.targets, results.problems);
}
