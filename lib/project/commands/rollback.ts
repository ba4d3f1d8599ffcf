import { readRevisionIndex } from '../../commands/find-release.ts';
import { NoEarlierRevisionError, prepareRollback } from '../../commands/rollback.ts';
import type { EnvironmentResult } from '../../environment-result.ts';
import { GuardError, InputError } from '../../errors.ts';
import { readReleaseState } from '../../observe/release-state.ts';
import type { RevisionEntry, RevisionIndex } from '../../release/revision-index.ts';
import { applyAll } from '../apply-all.ts';
import { previewOfAll } from '../consent.ts';
import { planAll, plannedAmong, type PlannedTargets, type ReleaseJob } from '../plans.ts';
import { isSkipped, type Preparation, prepareAll } from '../prepare.ts';
import { type ConnectedTarget, releaseIdOf, withClusters } from '../run.ts';

/**
 * Takes back the environment's last delivery, newest first. A target that it did not change stays as it is: going back
 * there would undo an older change that works.
 */
export function rollbackEnvironment(given: object, { isPreview }: { isPreview: boolean }): Promise<EnvironmentResult> {
  return withClusters('rollback', given, async (run) => {
    const indexes = await prepareAll<ConnectedTarget<'rollback'>, RevisionIndex>(run, async ({ session, target }) => {
      const release = releaseIdOf(target);
      const state = await readReleaseState(session.client, release);
      return state.record.stored
        ? readRevisionIndex(session, { ...state, release })
        : { skipped: 'it is not deployed' };
    });
    const revisions = [...indexes.values()].flatMap((index) => (isSkipped(index) ? [] : [index.revisions]));
    const to = run.targets[0]?.options.to;
    if (to !== undefined)
      refuseDifferentDeliveries(
        revisions.flatMap((entries) => entries.find(({ number }) => number === to) ?? []),
        to,
      );
    const newest = revisions
      .flatMap((entries) => deliveryOf(entries) ?? [])
      .toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at))
      .at(-1);

    const planned = await planAll(run, async (each): Promise<Preparation<ReleaseJob>> => {
      const { session, target, options } = each;
      const index = indexes.get(each) as Preparation<RevisionIndex>;
      if (isSkipped(index)) return index;
      const delivery = deliveryOf(index.revisions);
      if (to === undefined && !(newest && delivery && isSameDelivery(delivery, newest)))
        return { skipped: 'the last deploy did not change it' };
      try {
        const { policy, input, checkPlan } = await prepareRollback(session, releaseIdOf(target), index, options, {
          isPreview,
        });
        return { policy, checkPlan, load: () => Promise.resolve(input) };
      } catch (error) {
        if (error instanceof NoEarlierRevisionError) return { skipped: 'it has no earlier revision that differs' };
        throw error;
      }
    });
    if (to === undefined) warnOfNewerTargets(indexes, planned);
    if (plannedAmong(planned).length === 0)
      throw new GuardError(
        'No target that the last deploy changed has an earlier revision. See `davit history`, and pick one with --release and --to.',
      );
    return isPreview ? previewOfAll(run, planned) : applyAll(run, planned, { isReversed: true });
  });
}

/**
 * Without SHAs, a deploy that was finished by a second run looks like two deploys. Warns of each target that then keeps a
 * version that is newer than the one its release goes back to on another cluster.
 */
function warnOfNewerTargets(
  indexes: ReadonlyMap<ConnectedTarget, Preparation<RevisionIndex>>,
  planned: PlannedTargets<ConnectedTarget>,
): void {
  const revisionsOf = (each: ConnectedTarget): readonly RevisionEntry[] => {
    const index = indexes.get(each);
    return index === undefined || isSkipped(index) ? [] : index.revisions;
  };
  const restored = plannedAmong(planned).flatMap(([each, { plan }]) => {
    const entry = revisionsOf(each).find(({ number }) => number === plan.policy.restores?.number);
    return entry ? [{ key: each.key, entry }] : [];
  });
  for (const [each, preparation] of planned) {
    const kept = isSkipped(preparation) ? deliveryOf(revisionsOf(each)) : undefined;
    if (kept === undefined || kept.sha !== undefined) continue;
    const isOlder = ({ key, entry }: (typeof restored)[number]): boolean =>
      key === each.key && !isSameDelivery(entry, kept) && Date.parse(entry.at) < Date.parse(kept.at);
    if (restored.some(isOlder))
      each.session.warn(
        `It keeps revision ${kept.number}, which is newer than what other clusters go back to. Without --current-sha, davit can't ` +
          `tell whether that was the same deploy. If it was, also run this with --cluster ${each.target.cluster} --release ${each.key}.`,
      );
  }
}

/** Returns the deploy whose objects a release has now. After a rollback, that is the one that was restored. */
export function deliveryOf(revisions: readonly RevisionEntry[]): RevisionEntry | undefined {
  // A rollback that has not finished has to be run again, for the same delivery.
  let entry = revisions.findLast(
    ({ command, result, isUndone }) =>
      !isUndone && (command === 'deploy' || (command === 'rollback' && result === 'succeeded')),
  );
  while (entry?.restores !== undefined) {
    const { restores, number } = entry;
    entry = revisions.find((other) => other.number === restores && other.number < number);
  }
  return entry;
}

/** A delivery that was run again after a failure has several run ids, but one SHA. */
function isSameDelivery(a: RevisionEntry, b: RevisionEntry): boolean {
  return (
    a === b ||
    (a.environmentRun !== undefined && a.environmentRun === b.environmentRun) ||
    (a.sha !== undefined && a.sha === b.sha)
  );
}

function refuseDifferentDeliveries([first, ...others]: readonly RevisionEntry[], to: number): void {
  if (first === undefined || others.every((other) => isSameDelivery(first, other))) return;
  throw new InputError(
    `Each target numbers its own revisions, and their revisions ${to} are of different deploys. Narrow the rollback with --release and --cluster.`,
  );
}
