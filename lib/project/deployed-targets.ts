import { DavitError, messageOf } from '../errors.ts';
import type { ReleasePlan } from '../pipeline/plan-release.ts';
import { hasFilter } from '../plan/desired/filter.ts';
import { readRecord, recordOf, type ReleaseRecord } from '../release/record.ts';
import { PREFIX } from '../resource/annotations.ts';
import { FIELD_MANAGER } from '../resource/ownership-marks.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { groupBy } from '../util/group-by.ts';
import type { ConnectedTarget } from './run.ts';

// What a run learns about a target after its turn. It is noted in annotations of the record, which are a stored format.

/** The id of the last run whose changes have passed a soak. */
const SOAKED_ANNOTATION = `${PREFIX}soaked-run`;
/** The id of the last run that has taken the lock, a space, and a later SHA whose deploy had nothing to change. */
const UNCHANGED_ANNOTATION = `${PREFIX}unchanged-at`;
/** The lock's age is the time of the last write by davit's main field manager. */
const AS_SOAK = { fieldManager: `${FIELD_MANAGER}-soak` };

/** A target that has had its turn, and the plan that it applied. */
export interface DeployedTarget {
  readonly each: ConnectedTarget<'deploy'>;
  readonly plan: ReleasePlan;
  /** The last run that has taken the release's lock, which may be this one. */
  readonly lastRunId: string | undefined;
}

/** The annotation is from before this run, so a run that has taken the lock is never proven. */
export function isUnproven({ plan, lastRunId }: DeployedTarget): boolean {
  return awaitsSoak({ ...plan.record, lastRunId });
}

export function awaitsSoak({ stored, lastRunId }: ReleaseRecord): boolean {
  return lastRunId !== undefined && stored?.metadata.annotations?.[SOAKED_ANNOTATION] !== lastRunId;
}

export function markAsSoaked(target: DeployedTarget): Promise<void> {
  return annotate(target, SOAKED_ANNOTATION, target.lastRunId, 'The next run will soak this target again');
}

/** Returns the SHA of a later deploy that has found nothing to change in this release. */
export function unchangedShaOf({ stored, lastRunId }: ReleaseRecord): string | undefined {
  const note = stored?.metadata.annotations?.[UNCHANGED_ANNOTATION];
  return note?.startsWith(`${lastRunId} `) ? note.slice(`${lastRunId} `.length) : undefined;
}

/**
 * Notes the run's SHA on the unchanged targets of a release that has that SHA on another cluster. They would otherwise
 * seem to lag. A release that is unchanged everywhere gets no write.
 */
export async function markAsUnchanged(targets: readonly DeployedTarget[]): Promise<void> {
  const hasRunsSha = ({ plan: { record, policy }, lastRunId }: DeployedTarget): boolean =>
    lastRunId !== record.lastRunId || (unchangedShaOf(record) ?? record.lastDeploy?.sha) === policy.currentSha;
  const complete = targets.filter(({ plan: { policy } }) => policy.currentSha !== undefined && !hasFilter(policy));
  const seemingToLag = [...groupBy(complete, ({ each }) => each.key).values()]
    .filter((ofRelease) => ofRelease.some(hasRunsSha))
    .flatMap((ofRelease) => ofRelease.filter((target) => !hasRunsSha(target)));
  await mapConcurrently(seemingToLag, (target) =>
    annotate(
      target,
      UNCHANGED_ANNOTATION,
      `${target.lastRunId} ${target.plan.policy.currentSha}`,
      'status will show this target as behind',
    ),
  );
}

/** Returns a problem for each target that may no longer run what this run has deployed. */
export async function findSuperseded(targets: readonly DeployedTarget[]): Promise<string[]> {
  const problems = await mapConcurrently(targets, async ({ each: { session, target }, plan, lastRunId }) => {
    try {
      if ((await readRecord(session.client, plan.policy.release)).lastRunId === lastRunId) return [];
      return [
        `[${target.name}] Another run has changed it since its turn, so this run goes no further, and takes nothing back.`,
      ];
    } catch (error) {
      if (!(error instanceof DavitError) && error !== session.signal.reason) throw error;
      return [
        `[${target.name}] Can't tell whether it still runs this version, so this run goes no further: ${messageOf(error)}`,
      ];
    }
  });
  return problems.flat();
}

async function annotate(
  { each: { session }, plan }: DeployedTarget,
  key: string,
  value: string | undefined,
  consequence: string,
): Promise<void> {
  const patch = { metadata: { annotations: { [key]: value } } };
  await session.client.patch(recordOf(plan.policy.release), patch, AS_SOAK).catch((error: unknown) => {
    session.warn(`${consequence}, because its record can't be annotated: ${messageOf(error)}`);
  });
}
