import PQueue from 'p-queue';
import type { TargetResult } from '../environment-result.ts';
import { DavitError, messageOf, summarizeError, TimeoutError } from '../errors.ts';
import type { Outcome } from '../events.ts';
import type { Reporting } from '../session.ts';
import { groupBy } from '../util/group-by.ts';
import { isSkipped, type Preparation } from './prepare.ts';
import type { ConnectedTarget, EnvironmentRun } from './run.ts';

/** What one target's turn came to. */
export type Turn = Pick<TargetResult, 'outcome' | 'error'> & { readonly status: Outcome['status'] };

interface Schedule<Each> {
  /** Does a target's work. `followsChanges` is true if this run has changed anything that comes before the target. */
  readonly work: (target: Each, followsChanges: boolean) => Promise<Outcome>;
  /** The last wave goes first, and a release goes before those that it needs. */
  readonly isReversed?: boolean;
  /** Whether a target must wait for another of its cluster, besides by `needs`. It is asked only of earlier ones. */
  readonly mustFollow?: (target: Each, other: Each) => boolean;
  /** Runs when all targets of a wave have succeeded. */
  readonly afterWave?: (targets: readonly Each[]) => Promise<void>;
  /** While this is true, no target starts. By default, that is after the first failure. */
  readonly isStopped?: (hasFailure: boolean) => boolean;
}

/** Each running target holds watches, and renews its lock. */
const TARGETS_RUN_AT_ONCE = 128;

/**
 * Gives the targets their turns. A wave's clusters run side by side, and so do a cluster's releases, as `needs` allows.
 * No target holds its lock while it waits for another, so two such runs can't deadlock.
 */
export async function runWaves<Each extends ConnectedTarget>(
  run: EnvironmentRun,
  targets: readonly Each[],
  schedule: Schedule<Each>,
): Promise<Map<Each, Turn>> {
  const { work, isReversed = false, mustFollow, afterWave, isStopped = (failed) => failed } = schedule;
  const turns = new Map<Each, Turn>();
  const queue = new PQueue({ concurrency: TARGETS_RUN_AT_ONCE });
  let hasFailure = false;
  let hasEarlierWaveChanged = false;
  const mayStart = (): boolean => !run.signal.aborted && !isStopped(hasFailure);

  const runCluster = async (ofCluster: readonly Each[]): Promise<void> => {
    // A release has more needs than any release that it needs.
    const sorted = ofCluster.toSorted((a, b) => a.needs.length - b.needs.length);
    const ended = new Map<Each, Promise<void>>();
    for (const each of isReversed ? sorted.toReversed() : sorted) {
      const comesFirst = (other: Each): boolean =>
        isReversed ? other.needs.includes(each.key) : each.needs.includes(other.key);
      const earlier = [...ended].filter(([other]) => comesFirst(other) || mustFollow?.(each, other));
      const take = async (): Promise<void> => {
        if (!mayStart()) return;
        const turn = await takeTurn(each, () =>
          work(each, hasEarlierWaveChanged || earlier.some(([other]) => hasChanged(turns.get(other)))),
        );
        hasFailure ||= turn.status !== 'succeeded';
        turns.set(each, turn);
      };
      ended.set(
        each,
        Promise.all(earlier.map(([, end]) => end)).then(() => queue.add(take)),
      );
    }
    await waitForAll([...ended.values()]);
  };

  const waves = [...groupBy(targets, ({ target }) => target.wave)];
  for (const [wave, ofWave] of isReversed ? waves.toReversed() : waves) {
    if (!mayStart()) break;
    const byCluster = groupBy(ofWave, ({ target }) => target.cluster);
    run.emit({ type: 'wave', wave, clusters: [...byCluster.keys()] });
    await waitForAll([...byCluster.values()].map(runCluster));
    if (mayStart()) await afterWave?.(ofWave);
    hasEarlierWaveChanged ||= ofWave.some((each) => hasChanged(turns.get(each)));
  }
  return turns;
}

/** Checks whether a turn has written or removed any object of its release. */
export function hasChanged(turn: Turn | undefined): boolean {
  const { objects = [], removals = [] } = turn?.outcome ?? {};
  return (
    objects.some(({ written, hook }) => written && !hook) ||
    removals.some(({ fate }) => fate === 'pruned' || fate === 'let-go')
  );
}

/** Returns each target's result, and the problem of a run that was stopped. */
export function resultsOfTurns<Each extends ConnectedTarget>(
  { signal }: EnvironmentRun,
  preparations: ReadonlyMap<Each, Preparation<object>>,
  turns: ReadonlyMap<Each, Turn & Pick<TargetResult, 'rollback'>>,
): { targets: TargetResult[]; problems: string[] } {
  const notReached = signal.aborted ? 'the run was stopped' : 'the run failed before its turn';
  const targets = [...preparations].map(([each, preparation]): TargetResult => {
    const reason = isSkipped(preparation) ? preparation.skipped : notReached;
    return { target: each.target, ...(turns.get(each) ?? { status: 'skipped', reason }) };
  });
  const isCutShort = signal.aborted && targets.some(({ reason }) => reason === notReached);
  return { targets, problems: isCutShort ? [messageOf(signal.reason)] : [] };
}

/** Turns the error that stopped a target before its first write into its result. An error that is a bug is rethrown. */
export function failureOf(error: unknown, { signal }: Reporting): Turn {
  const known = signal.aborted && error === signal.reason ? new DavitError(messageOf(error)) : error;
  if (!(known instanceof DavitError)) throw known;
  return { status: known instanceof TimeoutError ? 'timed-out' : 'failed', error: summarizeError(known) };
}

async function takeTurn({ session }: ConnectedTarget, work: () => Promise<Outcome>): Promise<Turn> {
  session.emit({ type: 'target-started' });
  const turn = await work().then(
    (outcome): Turn => ({ status: outcome.status, outcome }),
    (error: unknown) => failureOf(error, session),
  );
  session.emit({ type: 'target-finished', status: turn.status, message: turn.error?.message });
  return turn;
}

/** After a bug in one target, the others still get to release their locks. */
async function waitForAll(work: readonly Promise<void>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}
