import { labelsOf } from '../../commands/resolve-options.ts';
import {
  chooseWorkloads,
  findWorkloads,
  type FoundWorkloads,
  hasOptedIn,
  namedWorkloadsOf,
  planRestart,
} from '../../commands/restart.ts';
import { planTask } from '../../commands/run.ts';
import type { StandalonePlan } from '../../commands/standalone.ts';
import type { EnvironmentResult, TargetResult } from '../../environment-result.ts';
import { GuardError, InputError } from '../../errors.ts';
import { ignoring } from '../../kube/api-error.ts';
import { askApproval, confirmDeletions } from '../../pipeline/gates.ts';
import { announcingEnd } from '../../pipeline/reporting.ts';
import { refuseOtherOwner } from '../../release/environment.ts';
import { readRecord } from '../../release/record.ts';
import { nameOf } from '../../resource/identity.ts';
import { releaseLabels } from '../../resource/ownership-marks.ts';
import { groupBy } from '../../util/group-by.ts';
import { isSkipped, type Preparation, prepareAll } from '../prepare.ts';
import {
  type ConnectedTarget,
  environmentIdOf,
  type EnvironmentRun,
  releaseIdOf,
  resultOf,
  withClusters,
} from '../run.ts';
import { resultsOfTurns, runWaves } from '../waves.ts';

/** Restarts workloads wave by wave. Only members of the environment's releases count. */
export function restartEnvironment(given: object): Promise<EnvironmentResult> {
  return withClusters('restart', given, async (run) => {
    type Each = (typeof run.targets)[number];
    const find = ({ session, target, options }: Each): Promise<FoundWorkloads> =>
      findWorkloads(session, options, {
        ...labelsOf(options.selector),
        ...releaseLabels(releaseIdOf(target)),
      });
    await refuseOtherOwners(run);
    const found = (await prepareAll<Each, FoundWorkloads>(run, find)) as Map<Each, FoundWorkloads>;
    // A name has to be in one of the releases, and not in all of them.
    const named = run.targets.slice(0, 1).flatMap(({ options }) => namedWorkloadsOf(options));
    const names = new Set(
      chooseWorkloads(
        [...found.values()].flatMap(({ workloads }) => workloads),
        named,
      ).map(({ id }) => nameOf(id)),
    );
    const plan = (each: Each, own: FoundWorkloads): Preparation<StandalonePlan> => {
      const chosen = own.workloads.filter((live) => (named.length > 0 ? names.has(nameOf(live.id)) : hasOptedIn(live)));
      return chosen.length > 0
        ? planRestart(each.session, each.options, own, chosen)
        : { skipped: 'it has none of the workloads' };
    };
    const plans = await prepareAll<Each, StandalonePlan>(run, (each) =>
      Promise.resolve(plan(each, found.get(each) as FoundWorkloads)),
    );
    return applyStandalone(run, plans, async (each) => plan(each, await find(each)));
  });
}

/** Runs a task once in each namespace of the environment that has its PodTemplate, wave by wave. */
export function runInEnvironment(given: object): Promise<EnvironmentResult> {
  return withClusters('run', given, async (run) => {
    type Each = (typeof run.targets)[number];
    const firsts = new Set(
      [...groupBy(run.targets, ({ target }) => `${target.cluster} ${target.namespace}`).values()].map(
        ([first]) => first,
      ),
    );
    const plan = async (each: Each): Promise<Preparation<StandalonePlan>> => {
      if (!firsts.has(each)) return { skipped: 'another target has its namespace' };
      return (await planTask(each.session, each.options)) ?? { skipped: 'its namespace has no such PodTemplate' };
    };
    await refuseOtherOwners(run);
    const plans = await prepareAll(run, plan);
    if ([...plans.values()].every(isSkipped))
      throw new InputError(`No namespace of the environment has a PodTemplate/${run.targets[0]?.options.template}.`);
    return applyStandalone(run, plans, plan);
  });
}

/** A Role that is only for restarts or tasks may not read the records. */
async function refuseOtherOwners(run: EnvironmentRun): Promise<void> {
  await prepareAll(run, async ({ session, target }) => {
    const record = await readRecord(session.client, releaseIdOf(target)).catch(ignoring(403));
    if (record) refuseOtherOwner(record, releaseIdOf(target), environmentIdOf(run));
    return {};
  });
}

async function applyStandalone<Each extends ConnectedTarget>(
  run: EnvironmentRun,
  plans: ReadonlyMap<Each, Preparation<StandalonePlan>>,
  planAgain: (target: Each) => Promise<Preparation<StandalonePlan>>,
): Promise<EnvironmentResult> {
  const planned = new Map([...plans].flatMap(([each, plan]) => (isSkipped(plan) ? [] : [[each, plan] as const])));
  const previews = [...planned].map(([{ target }, { preview }]): TargetResult => ({
    target,
    status: 'succeeded',
    plan: preview,
  }));
  await askApproval(run.approve, resultOf(run, previews), run.signal);
  await confirmDeletions(
    run.confirm,
    [...planned].flatMap(([{ target }, { deletions }]) => deletions.map((deletion) => `[${target.name}] ${deletion}`)),
    run.signal,
  );

  const turns = await runWaves(run, [...planned.keys()], {
    work: (each) =>
      announcingEnd(each.session.emit, async () => {
        const plan = await planAgain(each);
        if (isSkipped(plan)) throw new GuardError(`Since the run began, ${plan.skipped}.`);
        const unconfirmed = plan.deletions.find((deletion) => !planned.get(each)?.deletions.includes(deletion));
        if (unconfirmed) throw new GuardError(`It would now ${unconfirmed}, which was not confirmed.`);
        return plan.apply();
      }),
  });
  const results = resultsOfTurns(run, plans, turns);
  return resultOf(run, results.targets, results.problems);
}
