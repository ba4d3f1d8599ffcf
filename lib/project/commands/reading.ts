import type { FoundRelease } from '../../commands/find-release.ts';
import { historyOf } from '../../commands/history.ts';
import { describeRelease } from '../../commands/list.ts';
import { renderWith } from '../../commands/render.ts';
import { statusOf } from '../../commands/status.ts';
import type { EnvironmentResult, TargetResult } from '../../environment-result.ts';
import { InputError } from '../../errors.ts';
import { newDeploymentId } from '../../input/templating.ts';
import { readReleaseState } from '../../observe/release-state.ts';
import { refuseOtherOwner } from '../../release/environment.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import { warnOfDepartedReleases } from '../departed.ts';
import { awaitsSoak, unchangedShaOf } from '../deployed-targets.ts';
import { throwFailures } from '../prepare.ts';
import {
  type ConnectedTarget,
  environmentIdOf,
  type EnvironmentRun,
  planningQueue,
  releaseIdOf,
  resultOf,
  withClusters,
  withTargets,
} from '../run.ts';
import { hasSoak } from '../soak.ts';
import { failureOf } from '../waves.ts';

// The commands that only read. A target that can't be read gets an error of its own, and the others are still shown.

type Reading = Pick<TargetResult, 'release' | 'unchangedSha' | 'awaitsSoak' | 'isRolledBack' | 'history' | 'releases'>;

export function statusOfEnvironment(given: object): Promise<EnvironmentResult> {
  return withClusters('status', given, async (run) => {
    const [targets] = await Promise.all([
      readAll(run, async ({ session }, found) => ({
        release: await statusOf(session, found),
        unchangedSha: unchangedShaOf(found.record),
        awaitsSoak: hasSoak(run.environment) && awaitsSoak(found.record) && !isRolledBack(found),
        isRolledBack: isRolledBack(found),
      })),
      warnOfDepartedReleases(run),
    ]);
    return resultOf(run, targets);
  });
}

function isRolledBack({ record }: FoundRelease): boolean {
  return record.history?.revisions.at(-1)?.command === 'rollback';
}

export function historyOfEnvironment(given: object): Promise<EnvironmentResult> {
  return withClusters('history', given, async (run) => {
    if (run.targets.length > 1 && run.targets[0]?.options.revision !== undefined)
      throw new InputError(
        'Each target numbers its own revisions. With --revision, pick one target with --release and --cluster.',
      );
    return resultOf(
      run,
      await readAll(run, async ({ session, options }, found) => ({
        history: await historyOf(session, found, options.revision),
      })),
    );
  });
}

export function listEnvironment(given: object): Promise<EnvironmentResult> {
  return withClusters('list', given, async (run) => {
    const [targets] = await Promise.all([
      readAll(run, async ({ session }, { release }) => ({ releases: await describeRelease(session, release) })),
      warnOfDepartedReleases(run),
    ]);
    return resultOf(run, targets);
  });
}

/** Renders every target. It needs neither a cluster nor a kubeconfig. */
export function renderEnvironment(given: object): Promise<EnvironmentResult> {
  return withTargets('render', given, async (run) => {
    const inQueue = planningQueue();
    const random = { deploymentId: newDeploymentId(run.targets[0]?.options.currentSha) };
    const renderings = run.targets.map(
      ({ target, options, inputOptions, reporting: { warn, signal, addSecretValues } }) =>
        inQueue(async (): Promise<TargetResult> => ({
          target,
          status: 'succeeded',
          ...(await renderWith({ ...options, ...inputOptions, random, signal, onDecrypted: addSecretValues }, warn)),
        })),
    );
    throwFailures(run.targets, await Promise.allSettled(renderings));
    run.warnOfUnreadBindings();
    return resultOf(run, await Promise.all(renderings));
  });
}

function readAll<Each extends ConnectedTarget>(
  run: EnvironmentRun<Each>,
  read: (target: Each, found: FoundRelease) => Promise<Reading>,
): Promise<TargetResult[]> {
  return mapConcurrently(run.targets, async (each): Promise<TargetResult> => {
    const { target, session, cluster } = each;
    const release = releaseIdOf(target);
    try {
      const [state] = await Promise.all([readReleaseState(session.client, release), cluster.identity]);
      if (state.record.stored === undefined) return { target, status: 'skipped', reason: 'it is not deployed' };
      refuseOtherOwner(state.record, release, environmentIdOf(run));
      return { target, status: 'succeeded', ...(await read(each, { ...state, release })) };
    } catch (error) {
      run.signal.throwIfAborted();
      return { target, ...failureOf(error, session) };
    }
  });
}
