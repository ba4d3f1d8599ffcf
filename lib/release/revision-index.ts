import * as v from 'valibot';
import type { Revision } from '../events.ts';
import type { HookDigests } from '../resource/hooks.ts';

// The record lists a release's revisions, and their objects are in Secrets. The list is written along with the lock,
// so it costs no request, and a run that is killed still leaves its entry.

export interface RevisionEntry extends Revision {
  /** Random. It is in the names of the revision's Secrets, so that leftovers of an earlier history can't collide. */
  readonly id: string;
  /** The run was a `global-deploy`, or a rollback of one. */
  readonly isGlobal?: boolean;
  /** The run was partial, and there was no earlier revision to take the other objects from. */
  readonly hasGaps?: boolean;
  readonly hookDigests?: HookDigests;
  /** In a run with `--env`, the id that the revisions of all its targets share. */
  readonly environmentRun?: string;
  /** A teardown has to read this revision for its Helm hooks. */
  readonly hasDeleteHooks?: boolean;
}

export interface RevisionIndex {
  /** Oldest first. */
  readonly revisions: readonly RevisionEntry[];
  /** False if the release has been changed since the newest revision, by a run that stored none. */
  readonly isCurrent: boolean;
  /** The `--history-limit` of the last deploy. Other commands keep to it. */
  readonly limit: number;
}

export const DEFAULT_HISTORY_LIMIT = 10;
/** The index shares the record's 1 MiB with the members' fingerprints. */
export const MAX_HISTORY_LIMIT = 100;

const count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const flag = v.optional(v.boolean());

export const REVISION_RESULT = v.picklist(['succeeded', 'failed', 'timed-out', 'running', 'interrupted', 'unknown']);

export const REVISION_ENTRY: v.GenericSchema<RevisionEntry> = v.object({
  number: count,
  id: v.pipe(v.string(), v.regex(/^[\da-f]{8}$/)),
  command: v.picklist(['deploy', 'rollback', 'prune', 'retire']),
  by: v.string(),
  at: v.string(),
  sha: v.optional(v.string()),
  result: REVISION_RESULT,
  changes: v.record(v.picklist(['create', 'update', 'adopt', 'recreate', 'prune']), count),
  changed: v.array(v.string()),
  restores: v.optional(count),
  isPartial: flag,
  isUndone: flag,
  isRolledBack: flag,
  isGlobal: flag,
  hasGaps: flag,
  hasDeleteHooks: flag,
  hookDigests: v.optional(v.object({ deploy: v.string(), stored: v.string() })),
  environmentRun: v.optional(v.string()),
});

const INDEX = v.object({ revisions: v.array(REVISION_ENTRY), isCurrent: v.boolean(), limit: count });

/** Returns undefined if the index is missing or damaged. It is then rebuilt from the Secrets. */
export function parseRevisionIndex(stored: unknown): RevisionIndex | undefined {
  const { success, output } = v.safeParse(INDEX, stored);
  return success ? output : undefined;
}

export function lastSuccessIn(revisions: readonly RevisionEntry[]): RevisionEntry | undefined {
  return revisions.findLast(({ result }) => result === 'succeeded');
}

/**
 * Returns the newest `limit` revisions, and the last success however old that is. A rollback to that one must not prune
 * what later runs have adopted, so as many of those are kept too.
 */
export function withinLimit(revisions: readonly RevisionEntry[], limit: number): RevisionEntry[] {
  const lastSuccess = lastSuccessIn(revisions);
  const adopting = revisions.filter(
    ({ number, changes }) => changes.adopt && lastSuccess && number > lastSuccess.number,
  );
  const kept = new Set([...revisions.slice(-limit), ...adopting.slice(-limit), lastSuccess]);
  return revisions.filter((entry) => kept.has(entry));
}

/** Marks the entries of runs that were killed. Only the newest can still be running, and only if the lock is held. */
export function withInterruptions(
  revisions: readonly RevisionEntry[],
  { isLocked }: { isLocked: boolean },
): RevisionEntry[] {
  return revisions.map((entry) =>
    entry.result === 'running' && !(isLocked && entry === revisions.at(-1))
      ? { ...entry, result: 'interrupted' }
      : entry,
  );
}

/** Returns an entry without the fields that only davit needs. */
export function describeRevision({
  id: _id,
  isGlobal: _isGlobal,
  hasGaps: _hasGaps,
  hasDeleteHooks: _hasDeleteHooks,
  hookDigests: _hookDigests,
  environmentRun: _environmentRun,
  ...revision
}: RevisionEntry): Revision {
  return revision;
}
