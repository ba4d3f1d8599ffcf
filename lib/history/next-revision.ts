import { randomBytes } from 'node:crypto';
import { ClusterError } from '../errors.ts';
import type { Revision } from '../events.ts';
import { runsPods } from '../kinds/index.ts';
import type { Client } from '../kube/client.ts';
import { unfinishedHooksOf } from '../plan/apply/hooks.ts';
import { hasFilter } from '../plan/desired/filter.ts';
import type { Plan, Policy, Removal, Step } from '../plan/types.ts';
import { type ReleaseRecord, userAtHost } from '../release/record.ts';
import {
  DEFAULT_HISTORY_LIMIT,
  lastSuccessIn,
  type RevisionEntry,
  type RevisionIndex,
} from '../release/revision-index.ts';
import { isDeleteHook } from '../resource/hooks.ts';
import { identityKey, nameOf } from '../resource/identity.ts';
import { isMember } from '../resource/ownership-marks.ts';
import { groupBy } from '../util/group-by.ts';
import { isNeverRestored, membersLeftAlone } from './content.ts';
import { RevisionStore } from './store.ts';

/** What a run knows of its release's revisions before it takes the lock. */
export interface HistoryState {
  /** Undefined if the record has none, and it was not rebuilt. */
  readonly index: RevisionIndex | undefined;
  /** Why the index could not be rebuilt. The run then stores no revision, since it can't tell which number is next. */
  readonly failure?: string;
}

export interface PlanWithHistory extends Plan {
  readonly history: HistoryState;
}

const MAX_CHANGED_NAMES = 5;

/** Returns the record's index. Only a release that has none yet, or has lost it, needs a request. */
export async function readHistory(client: Client, record: ReleaseRecord, policy: Policy): Promise<HistoryState> {
  if (record.history || policy.isPreview || policy.historyLimit === 0) return { index: record.history };
  try {
    return { index: await new RevisionStore(client, policy.release).rebuildIndex() };
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    return { index: undefined, failure: error.message };
  }
}

/** Returns how many revisions this run keeps. A deploy has a default, and other commands keep to the last deploy's. */
export function historyLimitOf({ policy, history }: PlanWithHistory): number {
  const isDeploy = policy.mode === 'deploy' && policy.restores === undefined;
  return policy.historyLimit ?? (isDeploy ? undefined : history.index?.limit) ?? DEFAULT_HISTORY_LIMIT;
}

/** Checks whether the run removes the whole release, and not only the part that `--selector` picks. */
export function endsHistory({ mode, selector, isNamedAfterSelector }: Policy): boolean {
  return mode === 'teardown' && (isNamedAfterSelector || Object.keys(selector).length === 0);
}

/** Checks whether the plan writes or removes a member. */
export function changesRelease({ steps, removals, policy }: Plan): boolean {
  const removesMember = removals.some(
    (removal) => (removal.fate === 'prune' || removal.fate === 'let-go') && isMember(removal, policy.release),
  );
  return removesMember || steps.some(({ action }) => action !== 'none');
}

/** Checks whether applying the plan stores a revision. */
export function storesRevision(plan: PlanWithHistory): boolean {
  const { policy, history } = plan;
  if (history.index === undefined || historyLimitOf(plan) === 0 || endsHistory(policy)) return false;
  const newest = history.index.revisions.findLast(({ isUndone }) => !isUndone);
  // A run that only removes has no templates of its own to store.
  if (policy.mode !== 'deploy') return newest !== undefined && changesRelease(plan);
  if (changesRelease(plan) || newest === undefined || unfinishedHooksOf(plan.hooks)) return true;
  if (policy.restores) return policy.restores.number !== newest.number || newest.result !== 'succeeded';
  // A teardown takes its hooks from the revision, so a fix to one of those has to get there.
  if ((plan.hookDigests?.stored ?? '') !== (newest.hookDigests?.stored ?? '')) return true;
  // Nothing changes. But unless the newest revision says that this state is deployed and works, a rollback could never
  // return to it.
  if (!history.index.isCurrent || newest.result !== 'succeeded') return true;
  return newest.hasGaps === true && !isPartial(plan);
}

/** Returns the revision that supplies the templates of what a partial run leaves alone. */
export function baseRevisionOf({ revisions, isCurrent }: RevisionIndex): RevisionEntry | undefined {
  // A failed revision may hold templates that were never written, or never worked.
  return isCurrent ? (lastSuccessIn(revisions) ?? revisions.at(-1)) : undefined;
}

/** Returns the entry of the revision that applying the plan stores. */
export function nextEntryFor(plan: Plan, index: RevisionIndex): RevisionEntry {
  const { steps, removals, policy } = plan;
  const writes = steps.filter(({ action }) => action !== 'none');
  const pruned = removals.filter(({ fate }) => fate === 'prune');
  const actions = groupBy([...writes.map(({ action }) => action), ...pruned.map(() => 'prune')], (action) => action);
  const rank = ({ id, isTask }: Step | Removal): number => {
    if (isTask) return 2;
    return runsPods(id) ? 0 : 1;
  };
  const partial = isPartial(plan);
  const base = baseRevisionOf(index);
  return {
    number: (index.revisions.at(-1)?.number ?? 0) + 1,
    id: randomBytes(4).toString('hex'),
    command: commandOf(policy),
    by: userAtHost(),
    at: new Date().toISOString(),
    sha: policy.currentSha,
    result: 'running',
    changes: Object.fromEntries([...actions].map(([action, all]) => [action, all.length])),
    changed: [...writes, ...pruned]
      .sort((a, b) => rank(a) - rank(b))
      .slice(0, MAX_CHANGED_NAMES)
      .map(({ id }) => nameOf(id)),
    restores: policy.restores?.number,
    hookDigests: policy.mode === 'deploy' ? plan.hookDigests : base?.hookDigests,
    environmentRun: policy.environment?.runId,
    isPartial: partial || undefined,
    isGlobal: policy.allowedScope === 'cluster-scoped' || undefined,
    hasDeleteHooks:
      policy.mode === 'deploy'
        ? plan.hookTemplates.some(({ body }) => isDeleteHook(body)) || undefined
        : base?.hasDeleteHooks,
    hasGaps: ((partial || policy.mode !== 'deploy') && (base === undefined || base.hasGaps)) || undefined,
  };
}

/** Marks the revisions that a rollback moves away from or jumps over, so that later rollbacks skip them. */
export function withRollbackMarks(revisions: readonly RevisionEntry[], { restores }: Policy): readonly RevisionEntry[] {
  if (restores === undefined) return revisions;
  return revisions.map((entry) =>
    entry.result === 'succeeded' && entry.number > restores.number ? { ...entry, isRolledBack: true } : entry,
  );
}

function commandOf({ mode, restores }: Policy): Revision['command'] {
  if (restores) return 'rollback';
  return mode === 'teardown' ? 'prune' : mode;
}

/** Checks whether a deploy is narrowed to a part of the release. */
function isPartial(plan: Plan): boolean {
  const { policy } = plan;
  if (hasFilter(policy)) return true;
  if (policy.mode !== 'deploy' || policy.restores) return false;
  // --no-prune leaves members out, and so does a --selector if the release has others. --skip-crds and a waiting
  // Retirement don't count, since a rollback touches neither.
  const retiring = new Set(plan.removals.filter(({ retirement }) => retirement).map(({ id }) => identityKey(id)));
  return membersLeftAlone(plan).some(
    ({ id, object }) => !isNeverRestored({ id, body: object }) && !retiring.has(identityKey(id)),
  );
}
