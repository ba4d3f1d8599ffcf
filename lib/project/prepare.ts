import { classOf, ClusterError, DavitError, formatProblem, InputError, type Problem } from '../errors.ts';
import type { Target } from '../resource/target.ts';
import { groupBy } from '../util/group-by.ts';
import { summarizeNames } from '../util/text.ts';
import type { Cluster } from './clusters.ts';
import { type ConnectedTarget, type EnvironmentRun, planningQueue } from './run.ts';

// Every target is checked before the first write anywhere.

/** The result of preparing a target. A target that has nothing to do has only the reason. */
export type Preparation<Prepared> = Prepared | { readonly skipped: string };

export function isSkipped<Prepared extends object>(
  preparation: Preparation<Prepared>,
): preparation is { readonly skipped: string } {
  return 'skipped' in preparation;
}

/**
 * Prepares all targets, each after those that it needs. Throws one error with the problems of all of them, if a cluster
 * can't be reached or is not the right one, or if two targets are the same release.
 */
export async function prepareAll<Each extends ConnectedTarget, Prepared extends object>(
  run: EnvironmentRun<Each>,
  prepare: (target: Each, ofNeeds: readonly Prepared[]) => Promise<Preparation<Prepared>>,
): Promise<Map<Each, Preparation<Prepared>>> {
  refuseSameRelease(run.targets, ({ client }) => client.transport.server);
  const inQueue = planningQueue();
  const byName = new Map(run.targets.map((each) => [each.target.name, each]));
  const pending = new Map<Each, Promise<Preparation<Prepared>>>();
  const start = async (each: Each): Promise<Preparation<Prepared>> => {
    const needs = each.needs.flatMap((key) => byName.get(`${each.target.cluster}/${key}`) ?? []);
    const ofNeeds: Preparation<Prepared>[] = await Promise.all(needs.map(preparationOf));
    // A dry run sends Secrets, so none may go to a cluster that turns out to be another.
    if (each.cluster.isPinned) await each.cluster.identity;
    return inQueue(() =>
      prepare(
        each,
        ofNeeds.filter((other): other is Prepared => !isSkipped(other)),
      ),
    );
  };
  const preparationOf = (each: Each): Promise<Preparation<Prepared>> => {
    const preparation = pending.get(each) ?? start(each);
    pending.set(each, preparation);
    return preparation;
  };

  const settled = await Promise.allSettled(run.targets.map(preparationOf));
  run.signal.throwIfAborted();
  const identities = await identitiesOf(run);
  refuseSameRelease(run.targets, (cluster) => identities.get(cluster));
  throwFailures(run.targets, settled);
  return new Map(await Promise.all(run.targets.map(async (each) => [each, await preparationOf(each)] as const)));
}

/** Throws one error for all the targets that failed. A problem that several have is listed once, with their names. */
export function throwFailures(
  targets: readonly { readonly target: Target }[],
  settled: readonly PromiseSettledResult<unknown>[],
): void {
  // A target that failed because one that it needs did has the very same error.
  const failures = new Map<DavitError, string>();
  for (const [index, result] of settled.entries()) {
    if (result.status === 'fulfilled') continue;
    if (!(result.reason instanceof DavitError)) throw result.reason;
    if (!failures.has(result.reason)) failures.set(result.reason, targets[index]?.target.name ?? '');
  }
  const [first] = failures.keys();
  if (first === undefined) return;
  const all = [...failures].flatMap(([error, name]) => error.problems.map((problem) => ({ problem, name })));
  const problems = [...groupBy(all, ({ problem }) => formatProblem(problem)).values()].map((same): Problem => {
    const [{ problem }] = same;
    return {
      ...problem,
      message: `[${summarizeNames(
        same.map(({ name }) => name),
        3,
      )}] ${problem.message}`,
    };
  });
  throw new (classOf(first))(problems);
}

async function identitiesOf({ targets }: EnvironmentRun): Promise<Map<Cluster, string>> {
  const clusters = [...new Set(targets.map(({ cluster }) => cluster))];
  const settled = await Promise.allSettled(clusters.map(({ identity }) => identity));
  const errors = settled.map((result): unknown => (result.status === 'rejected' ? result.reason : undefined));
  const unreachable = clusters.flatMap(({ name }, index) => {
    const error = errors[index];
    return error instanceof ClusterError ? [{ message: `[${name}] ${error.message}` }] : [];
  });
  const others = clusters.filter((_, index) => errors[index] === undefined).map(({ name }) => name);
  const advice = others.length > 0 ? ` To go on with the other clusters, pass --cluster ${others.join(' ')}` : '';
  if (unreachable.length > 0) throw new ClusterError([...unreachable, { message: `Nothing was changed.${advice}` }]);
  return new Map(await Promise.all(clusters.map(async (cluster) => [cluster, await cluster.identity] as const)));
}

/** Each of two such targets would prune what the other deploys. */
function refuseSameRelease(
  targets: readonly ConnectedTarget[],
  identityOf: (cluster: Cluster) => string | undefined,
): void {
  const groups = groupBy(
    targets,
    ({ cluster, target }) => `${identityOf(cluster)} ${target.namespace}/${target.release}`,
  );
  const problems = [...groups.values()]
    .filter((same) => same.length > 1)
    .map((same) => {
      const [
        {
          target: { namespace, release },
        },
      ] = same;
      const names = same.map(({ target }) => target.name).join(' and ');
      return {
        message: `${names} are the same release, ${namespace}/${release}, of the same cluster. Check their contexts and namespaces.`,
      };
    });
  if (problems.length > 0) throw new InputError(problems);
}
