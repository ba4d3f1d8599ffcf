import { prepareRollback } from '../commands/rollback.ts';
import type { TargetResult } from '../environment-result.ts';
import { GuardError } from '../errors.ts';
import type { Outcome } from '../events.ts';
import type { Input } from '../input/load.ts';
import type { ReleasePlan } from '../pipeline/plan-release.ts';
import { inputOf, openRelease, prepareInput } from '../pipeline/release.ts';
import { planAndApply } from '../pipeline/run-release.ts';
import type { Policy } from '../plan/types.ts';
import { readRecord } from '../release/record.ts';
import { lastSuccessIn, type RevisionIndex } from '../release/revision-index.ts';
import { identityKey } from '../resource/identity.ts';
import type { DeployedTarget } from './deployed-targets.ts';
import { inEnvironment } from './plans.ts';
import type { ConnectedTarget, EnvironmentRun } from './run.ts';
import { hasChanged, runWaves, type Turn } from './waves.ts';

// With `rollbackOnFailure`, a failure anywhere takes back every target that the run has changed.

type DeployTarget = ConnectedTarget<'deploy'>;

/** Checks whether a target has failed, other than by a workload that was failing before the run changed anything near it. */
export function hasCausedFailure(turns: ReadonlyMap<DeployTarget, Turn>): boolean {
  const changedNames = new Set([...turns].filter(([, turn]) => hasChanged(turn)).map(([{ target }]) => target.name));
  return [...turns].some(([{ target, needs }, { status, outcome }]) => {
    if (status === 'succeeded') return false;
    if (outcome === undefined || outcome.rollback || outcome.problems.length > 0) return true;
    const failures = outcome.objects.filter(({ verdict }) => verdict === 'failed' || verdict === 'timed-out');
    const wasOnlyUnchanged = failures.length > 0 && failures.every(({ action }) => action === 'none');
    return !wasOnlyUnchanged || needs.some((key) => changedNames.has(`${target.cluster}/${key}`));
  });
}

/** Takes the changed targets back, newest first, and adds the result of that to their turns. */
export async function takeBack(
  run: EnvironmentRun,
  turns: ReadonlyMap<DeployTarget, Turn>,
  deployed: ReadonlyMap<DeployTarget, DeployedTarget>,
): Promise<Map<DeployTarget, Turn & Pick<TargetResult, 'rollback'>>> {
  // A target whose own rollout failed has been undone already.
  const changed = [...turns]
    .filter(([{ options }, turn]) => options.rollbackOnFailure && hasChanged(turn) && !turn.outcome?.rollback)
    .map(([each]) => each);
  if (changed.length === 0) return new Map(turns);
  run.emit({ type: 'going-back' });
  const rollbacks = await runWaves(run, changed, {
    isReversed: true,
    // Each target that goes back helps, whatever has become of the others.
    isStopped: () => false,
    work: (each) => takeBackTarget(run, deployed.get(each) as DeployedTarget),
  });
  return new Map(
    [...turns].map(([each, turn]) => [
      each,
      { ...turn, ...(rollbacks.has(each) && { rollback: rollbacks.get(each) }) },
    ]),
  );
}

async function takeBackTarget(run: EnvironmentRun, { each, plan, lastRunId }: DeployedTarget): Promise<Outcome> {
  const { policy, input } = await earlierStateOf(each, plan);
  // Only what this run has created may go, and consent that was given for the deploy doesn't cover it.
  const created = plan.steps
    .filter(({ action }) => action === 'create')
    .map(({ id }) => [identityKey(id), true] as const);
  const limited = {
    ...policy,
    rollsBack: false,
    runsTests: false,
    allowDelete: [],
    allowMassPrune: true,
    confirmedPrunes: Object.fromEntries(created),
  };
  const release = openRelease(each.cluster.client, inEnvironment(limited, run), each.reporting);
  return planAndApply(release, await prepareInput(release, input), {
    checkPlan({ record }) {
      if (record.lastRunId !== lastRunId)
        throw new GuardError('Another run has changed the release since, so it is not taken back.');
    },
  });
}

/** Returns the input and the policy that put a release back as it was before `plan`. */
async function earlierStateOf(
  { session, options }: DeployTarget,
  { policy, history, record, steps }: ReleasePlan,
): Promise<{ policy: Policy; input: Input }> {
  const earlier = history.index?.isCurrent ? lastSuccessIn(history.index.revisions) : undefined;
  if (earlier) {
    const index = (await readRecord(session.client, policy.release)).history ?? (history.index as RevisionIndex);
    const kept = index.revisions.some(({ id }) => id === earlier.id);
    if (kept)
      return prepareRollback(
        session,
        policy.release,
        index,
        { ...options, pruneFirst: [], only: undefined, except: [], to: earlier.number },
        { isPreview: false },
      );
  }
  const wasNew = record.scopes.length === 0 && steps.every(({ action }) => action === 'create' || action === 'none');
  if (!wasNew) throw new GuardError('It stays as this run left it, because no revision has the state before the run.');
  const everything = { selector: {}, selectorAsFilter: false, only: [], except: [], pruneFirst: [] };
  return { policy: { ...policy, ...everything, mode: 'teardown', prune: true }, input: inputOf([]) };
}
