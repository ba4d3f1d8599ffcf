import { deploy as deployOne, plan as planOne } from '../commands/deploy.ts';
import { history as historyOne } from '../commands/history.ts';
import { list as listOne } from '../commands/list.ts';
import type {
  DeployOptions,
  HistoryOptions,
  ListOptions,
  PlanOptions,
  PruneOptions,
  RenderOptions,
  RestartOptions,
  RetireOptions,
  RollbackOptions,
  RunOptions,
  StatusOptions,
} from '../commands/options.ts';
import { planPrune as planPruneOne, prune as pruneOne } from '../commands/prune.ts';
import { render as renderOne } from '../commands/render.ts';
import { restart as restartOne } from '../commands/restart.ts';
import { retire as retireOne } from '../commands/retire.ts';
import { planRollback as planRollbackOne, rollback as rollbackOne } from '../commands/rollback.ts';
import { run as runOne } from '../commands/run.ts';
import { status as statusOne } from '../commands/status.ts';
import type { EnvironmentResult } from '../environment-result.ts';
import type { Outcome, Preview, ReleaseHistory, ReleaseList, ReleaseStatus, Rendering } from '../events.ts';
import { ENVIRONMENT_COMMANDS, type EnvironmentCommand } from './commands/index.ts';
import type { EnvironmentChoice, EnvironmentOptions } from './options.ts';

/** A function of the library. It works on one release, or with `env` on all the targets of an environment. */
export interface ReleaseFunction<Options, Result> {
  (options: EnvironmentOptions<Options>): Promise<EnvironmentResult>;
  (options: Options): Promise<Result>;
}

function alsoForEnvironments<Options, Result>(
  name: EnvironmentCommand,
  forOneRelease: (options: Options) => Promise<Result>,
): ReleaseFunction<Options, Result> {
  const either = (options: Options): Promise<Result | EnvironmentResult> => {
    const { env } = (options ?? {}) as Partial<EnvironmentChoice>;
    return env == null ? forOneRelease(options) : ENVIRONMENT_COMMANDS[name](options as object);
  };
  return either as ReleaseFunction<Options, Result>;
}

/** Renders, validates, applies in phases, verifies and prunes. */
export const deploy: ReleaseFunction<DeployOptions, Outcome> = alsoForEnvironments('deploy', deployOne);

/** Returns what `deploy` would do. It never writes. */
export const plan: ReleaseFunction<PlanOptions, Preview> = alsoForEnvironments('plan', planOne);

/** Removes the members that have left the templates, or with `all` the whole release. */
export const prune: ReleaseFunction<PruneOptions, Outcome> = alsoForEnvironments('prune', pruneOne);

/** Returns what `prune` would do. It never writes. */
export const planPrune: ReleaseFunction<PruneOptions, Preview> = alsoForEnvironments('planPrune', planPruneOne);

/** Carries out the input's Retirements, and nothing else. */
export const retire: ReleaseFunction<RetireOptions, Outcome> = alsoForEnvironments('retire', retireOne);

/** Deploys a stored revision. */
export const rollback: ReleaseFunction<RollbackOptions, Outcome> = alsoForEnvironments('rollback', rollbackOne);

/** Returns what `rollback` would do. It never writes. */
export const planRollback: ReleaseFunction<RollbackOptions, Preview> = alsoForEnvironments(
  'planRollback',
  planRollbackOne,
);

/** Returns a release's members with their health and drift. */
export const status: ReleaseFunction<StatusOptions, ReleaseStatus> = alsoForEnvironments('status', statusOne);

/** Returns a release's revisions. */
export const history: ReleaseFunction<HistoryOptions, ReleaseHistory> = alsoForEnvironments('history', historyOne);

/** Returns releases with their last deploys and locks. */
export const list: ReleaseFunction<ListOptions, ReleaseList> = alsoForEnvironments('list', listOne);

/** Renders and checks the input, without a cluster. */
export const render: ReleaseFunction<RenderOptions, Rendering> = alsoForEnvironments('render', renderOne);

/** Replaces workloads' pods, and waits for the new ones. */
export const restart: ReleaseFunction<RestartOptions, Outcome> = alsoForEnvironments('restart', restartOne);

/** Runs a Pod made from a PodTemplate of the cluster. */
export const run: ReleaseFunction<RunOptions, Outcome> = alsoForEnvironments('run', runOne);
