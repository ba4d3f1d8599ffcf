import { isDeepStrictEqual } from 'node:util';
import { isLeftOut } from '../plan/desired/filter.ts';
import type { Filter } from '../plan/types.ts';
import { lastSuccessIn, type RevisionEntry, type RevisionIndex } from '../release/revision-index.ts';
import { type Identity, identityKey, summarizeObjects } from '../resource/identity.ts';
import type { KubeObject } from '../resource/object.ts';
import { isNeverRestored, type RevisionContent, withLaterAdoptions } from './content.ts';
import { changesRelease, type PlanWithHistory } from './next-revision.ts';
import { DamagedRevisionError } from './store.ts';

export const UNRECORDED_CHANGES =
  'The release may have been changed since its newest revision, by runs that stored none.';

/** Reads a revision's content. */
export type ReadRevision = (entry: RevisionEntry) => Promise<RevisionContent>;

/** Returns a reader that gives a revision as a rollback restores it. It fetches each revision only once. */
export function readerForRollback({ revisions }: RevisionIndex, fetch: ReadRevision): ReadRevision {
  const contents = new Map<RevisionEntry, Promise<RevisionContent>>();
  const read: ReadRevision = (entry) => contents.getOrInsertComputed(entry, fetch);
  return async (entry) => {
    const adopting = revisions.filter(({ number, changes }) => number > entry.number && changes.adopt);
    const [content, ...later] = await Promise.all([
      read(entry),
      ...adopting.map((each) => read(each).catch(ignoringDamage)),
    ]);
    return withLaterAdoptions(
      content,
      later.filter((each) => each !== undefined),
    );
  };
}

/**
 * Returns the newest successful revision that differs from what is deployed, and was not itself rolled back. Revisions
 * are compared by the objects that a rollback would write. No digest of those is stored, since they include Secrets.
 */
export async function defaultTargetOf(
  { revisions, isCurrent }: RevisionIndex,
  read: ReadRevision,
  filter: Filter,
): Promise<RevisionEntry | undefined> {
  const successes = revisions.filter(({ result }) => result === 'succeeded');
  const deployed = deployedAmong(revisions);
  const objectsOf = async (entry: RevisionEntry, untouched: readonly Identity[]): Promise<Map<string, KubeObject>> => {
    const restored = (await read(entry)).objects.filter((object) => !isNeverRestored(object));
    const selected = restored.filter(({ id, body }) => !isLeftOut({ id, object: body }, filter));
    const objects = new Map(selected.map(({ id, body }) => [identityKey(id), body]));
    for (const id of untouched) objects.delete(identityKey(id));
    return objects;
  };
  const isSame = async (candidate: RevisionEntry, other: RevisionEntry): Promise<boolean> => {
    if (candidate === other) return true;
    // A damaged candidate is an error, because skipping it would silently go further back.
    const [{ untouched }] = await Promise.all([read(candidate), read(other).catch(ignoringDamage)]);
    return isDeepStrictEqual(await objectsOf(candidate, []), await objectsOf(other, untouched).catch(ignoringDamage));
  };

  for (const candidate of successes.toReversed().filter(({ isRolledBack }) => !isRolledBack)) {
    const rolledBack = revisions.filter(({ number, isRolledBack }) => isRolledBack && number > candidate.number);
    const compareWith = (others: readonly RevisionEntry[]): Promise<boolean[]> =>
      Promise.all(others.map((other) => isSame(candidate, other)));
    const [asDeployed, asRolledBack] = await Promise.all([
      compareWith(isCurrent ? deployed : []),
      compareWith(rolledBack),
    ]);
    const isDeployed = isCurrent && asDeployed.every(Boolean);
    if (!isDeployed && !asRolledBack.includes(true)) return candidate;
  }
  return undefined;
}

/**
 * Returns the last success, and the runs that failed or were killed since the last complete deploy. Those may have left
 * some of their objects behind, which a later partial run has not replaced.
 */
function deployedAmong(revisions: readonly RevisionEntry[]): RevisionEntry[] {
  const lastSuccess = lastSuccessIn(revisions);
  const lastComplete = revisions.findLast(
    ({ result, isPartial, command }) =>
      result === 'succeeded' && !isPartial && ['deploy', 'rollback'].includes(command),
  );
  return revisions.filter(
    (entry) =>
      entry === lastSuccess ||
      (entry.result !== 'succeeded' && !entry.isUndone && entry.number > (lastComplete?.number ?? 0)),
  );
}

/**
 * Returns why the default target can't be trusted, now that its plan is known, or undefined if it can. A history that
 * has lost results or missed runs may point at the wrong revision.
 */
export function doubtAboutTarget(
  target: RevisionEntry,
  index: RevisionIndex,
  plan: PlanWithHistory,
): string | undefined {
  const { revisions, isCurrent } = index;
  const newest = plan.history.index?.revisions.at(-1);
  if (newest && newest.number > (revisions.at(-1)?.number ?? 0))
    return `Another run has stored revision ${newest.number} since this one began.`;
  const passedOver = revisions
    .slice(0, -1)
    .findLast(({ number, result }) => result === 'unknown' && number > target.number);
  if (passedOver)
    return `The result of revision ${passedOver.number} was lost, so davit can't tell whether to go back to that or to ${target.number}.`;
  const removals = plan.removals.filter(({ isTask }) => !isTask);
  // After a run that failed or was killed, a rollback may rightly find nothing to write.
  const followsFailure = isCurrent && revisions.findLast(({ isUndone }) => !isUndone)?.result !== 'succeeded';
  if (!followsFailure && !changesRelease({ ...plan, removals }))
    return `Going back to revision ${target.number} would change nothing.`;
  const pruned = removals.filter(({ fate }) => fate === 'prune');
  if (isCurrent || pruned.length === 0) return undefined;
  return `${UNRECORDED_CHANGES} Going back to revision ${target.number} would prune ${summarizeObjects(pruned)}.`;
}

function ignoringDamage(error: unknown): undefined {
  if (!(error instanceof DamagedRevisionError)) throw error;
}
