import { readSavedEnvironmentPlan, SAVED_PLAN_FORMAT, writeSavedPlan } from '../../approval/saved-plan.ts';
import { policyFrom } from '../../commands/resolve-options.ts';
import type { EnvironmentResult } from '../../environment-result.ts';
import { newDeploymentId } from '../../input/templating.ts';
import type { ReleasePlan } from '../../pipeline/plan-release.ts';
import { savedPlanOf } from '../../pipeline/preview-release.ts';
import { loadFor } from '../../pipeline/release.ts';
import { needsLock } from '../../pipeline/take-lock.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import { askOnce, checkSavedPlans, previewOfAll, savedPlanFor, type SavedPlans } from '../consent.ts';
import { warnOfDepartedReleases } from '../departed.ts';
import { type DeployedTarget, findSuperseded, markAsSoaked, markAsUnchanged } from '../deployed-targets.ts';
import { applyAtTurn, planAll, plannedAmong, type PlannedTarget, type ReleaseJob, type TurnLimits } from '../plans.ts';
import { type ConnectedTarget, type EnvironmentRun, resultOf, withClusters } from '../run.ts';
import { requireCheckProgram, Soak } from '../soak.ts';
import { hasCausedFailure, takeBack } from '../take-back.ts';
import { resultsOfTurns, runWaves } from '../waves.ts';

/** Plans every target of an environment, and then deploys them wave by wave. */
export function deployEnvironment(given: object): Promise<EnvironmentResult> {
  return withClusters('deploy', given, async (run) => {
    requireCheckProgram(run, { isPreview: false });
    const saved = savedPlansOf(run);
    const [planned] = await Promise.all([
      planAll(run, deployJobs(run, saved, { isPreview: false }).jobFor),
      warnOfDepartedReleases(run),
    ]);
    const limits = await askOnce(run, planned, saved);

    const deployed = new Map<ConnectedTarget<'deploy'>, DeployedTarget>();
    const targets = new Map(plannedAmong(planned));
    const succeeded: DeployedTarget[] = [];
    const superseded: string[] = [];
    let soak = new Soak(run);
    const turns = await runWaves(run, run.targets, {
      async work(each, followsChanges) {
        const [target, limit] = [targets.get(each), limits.get(each)] as [PlannedTarget, TurnLimits];
        const checkPlan = async (plan: ReleasePlan): Promise<void> => {
          await limit.checkPlan?.(plan);
          deployed.set(each, {
            each,
            plan,
            lastRunId: needsLock(target.release, plan) ? target.release.queue.runId : plan.record.lastRunId,
          });
        };
        const outcome = await applyAtTurn(run, each, target, {
          ...limit,
          checkPlan,
          hasWaited: limit.hasWaited || followsChanges,
        });
        if (outcome.status !== 'succeeded') return outcome;
        succeeded.push(deployed.get(each) as DeployedTarget);
        soak.add(deployed.get(each) as DeployedTarget);
        return outcome;
      },
      async afterWave([first]) {
        const wave = first?.target.wave ?? 0;
        const soaked = await soak.finish(wave);
        const hasWritten = succeeded.some(({ plan, lastRunId }) => lastRunId !== plan.record.lastRunId);
        // A wave proves nothing if someone has rolled it back or deployed over it meanwhile.
        const isReliedOn = soaked.length > 0 || (hasWritten && wave !== run.targets.at(-1)?.target.wave);
        if (isReliedOn && soak.problems.length === 0) superseded.push(...(await findSuperseded(succeeded)));
        if (soak.problems.length + superseded.length > 0) return;
        await mapConcurrently(soaked, markAsSoaked);
        await soak.stop();
        soak = new Soak(run);
      },
      isStopped: (hasFailure) => hasFailure || soak.problems.length + superseded.length > 0,
    }).finally(() => soak.stop());

    const problems = [...soak.problems, ...superseded];
    const hasFailed = soak.problems.length > 0 || hasCausedFailure(turns);
    // A run that was stopped is not taken back, because the user wants no more writes.
    const goesBack = hasFailed && !run.signal.aborted && superseded.length === 0;
    if (!hasFailed && !run.signal.aborted && problems.length === 0) await markAsUnchanged(succeeded);
    const results = resultsOfTurns(run, planned, goesBack ? await takeBack(run, turns, deployed) : turns);
    return resultOf(run, results.targets, problems.length > 0 ? problems : results.problems);
  });
}

/** Returns what `deployEnvironment` would do. It never writes, and runs no check. */
export function planEnvironment(given: object): Promise<EnvironmentResult> {
  return withClusters('plan', given, async (run) => {
    requireCheckProgram(run, { isPreview: true });
    const saved = savedPlansOf(run);
    const { jobFor, deploymentId } = deployJobs(run, saved, { isPreview: true });
    const [planned] = await Promise.all([planAll(run, jobFor), warnOfDepartedReleases(run)]);
    await checkSavedPlans(planned, saved);
    const out = run.targets[0]?.options.out;
    if (out !== undefined) {
      const plans = await mapConcurrently(
        plannedAmong(planned),
        async ([{ target }, { release, plan }]) =>
          [target.name, await savedPlanOf(release, plan, deploymentId)] as const,
      );
      writeSavedPlan(out, { format: SAVED_PLAN_FORMAT, environment: run.name, targets: Object.fromEntries(plans) });
    }
    return previewOfAll(run, planned);
  });
}

function savedPlansOf({ targets, name }: EnvironmentRun<ConnectedTarget<'deploy'>>): SavedPlans | undefined {
  const path = targets[0]?.options.plan;
  return path === undefined ? undefined : { ...readSavedEnvironmentPlan(path, name), path };
}

/** All targets of a run have one `deployment_id`. */
function deployJobs(
  { targets }: EnvironmentRun<ConnectedTarget<'deploy'>>,
  saved: SavedPlans | undefined,
  { isPreview }: { isPreview: boolean },
): { deploymentId: string; jobFor: (target: ConnectedTarget<'deploy'>) => Promise<ReleaseJob> } {
  const deploymentId = newDeploymentId(targets[0]?.options.currentSha);
  return {
    deploymentId: Object.values(saved?.targets ?? {})[0]?.random.deploymentId ?? deploymentId,
    jobFor: ({ target, options, inputOptions }) => {
      const random = savedPlanFor(saved, target)?.random ?? { deploymentId };
      return Promise.resolve({
        policy: policyFrom(options, { mode: 'deploy', isPreview }),
        load: (release) => loadFor(release, { ...options, ...inputOptions, random }),
      });
    },
  };
}
