import { TimeoutError } from '../errors.ts';
import type { Confirm, Outcome } from '../events.ts';
import { STDIN } from '../input/files.ts';
import { type InputOptions, loadInput } from '../input/load.ts';
import { describeDeletions } from '../plan/prune/confirmation-list.ts';
import type { Policy } from '../plan/types.ts';
import type { RunResult } from '../redaction/output.ts';
import { releaseKey } from '../resource/ownership-marks.ts';
import type { Manifest } from '../resource/resource.ts';
import { retry, TRY_AGAIN } from '../util/retry.ts';
import { applyPlan } from './apply-plan.ts';
import { connect, type ConnectOptions, findEndpoint } from './connect.ts';
import { planRelease } from './plan-release.ts';
import { openRelease, prepareInput, type Release } from './release.ts';
import { announcingEnd, confirmDeletions, type ReportingOptions, withReporting } from './reporting.ts';
import { throwIfOvertaken, waitForOtherRuns } from './take-lock.ts';

// A deploy from top to bottom: load, connect, plan, apply. Every command that changes a release comes through here.

export interface ReleaseOptions extends InputOptions, ConnectOptions, ReportingOptions {
  readonly confirm?: Confirm;
}

/** However short `--lock-timeout` is, a run may plan this often. It may have to ask a question, or lose a close race. */
const MIN_PLANS = 3;

export function runRelease(options: ReleaseOptions, policy: Policy): Promise<Outcome> {
  return loadAndConnect(options, policy, (release, manifests) => planAndApply(release, manifests, options.confirm));
}

/** Loads the input and connects to the cluster, side by side. It disconnects after `work`. */
export function loadAndConnect<Result extends RunResult>(
  options: ReleaseOptions,
  policy: Policy,
  work: (release: Release, manifests: readonly Manifest[]) => Promise<Result>,
): Promise<Result> {
  return withReporting(options, policy.release.name, async (reporting) => {
    reporting.emit({ type: 'stage', stage: 'configure' });
    const endpoint = findEndpoint(options, reporting);
    reporting.emit({ type: 'stage', stage: 'render' });

    // 1. Load. This is not awaited yet, so that the cluster is read while the templates are rendered.
    const loading = policy.mode === 'teardown' ? Promise.resolve([]) : loadInput(options, reporting.warn);

    // 2. Connect.
    const client = connect(endpoint, reporting, { isStdinTaken: options.filenames.includes(STDIN) });
    try {
      const release = openRelease(client, policy, reporting);
      return await work(release, await prepareInput(release, await loading));
    } finally {
      client.transport.close();
    }
  });
}

/** Plans a release and applies the plan. It plans again whenever the cluster may have changed before it got the lock. */
export function planAndApply(release: Release, manifests: readonly Manifest[], confirm?: Confirm): Promise<Outcome> {
  const { policy, prefetcher, queue, signal } = release;
  const confirmed = new Set<string>();
  let deadline = Date.now() + policy.lockTimeoutSeconds * 1000;

  const attempt = async (plans: number): Promise<Outcome | typeof TRY_AGAIN> => {
    if (plans >= MIN_PLANS && Date.now() >= deadline) {
      const name = releaseKey(policy.release);
      throw new TimeoutError(`Other runs keep changing ${name}. Try again later, or raise --lock-timeout.`);
    }
    const state = await prefetcher.readReleaseState();
    if (await waitForOtherRuns(release, state.record, deadline)) return TRY_AGAIN;

    // 3. Plan.
    const plan = await planRelease(release, manifests, state);
    signal.throwIfAborted();
    throwIfOvertaken(release, plan);

    const unconfirmed = confirm ? describeDeletions(plan).filter((deletion) => !confirmed.has(deletion)) : [];
    if (unconfirmed.length > 0) {
      // The user may take an hour to answer. That must not hold up other runs, or count against --lock-timeout.
      await queue.leave();
      const askedAt = Date.now();
      await confirmDeletions(confirm, unconfirmed, signal);
      deadline += Date.now() - askedAt;
      for (const deletion of unconfirmed) confirmed.add(deletion);
      // Plan again: the cluster may have changed while we waited for confirmation.
      return TRY_AGAIN;
    }

    // 4. Apply. If another run has taken the lock since the plan was made, plan again.
    return (await applyPlan(release, plan)) ?? TRY_AGAIN;
  };
  return announcingEnd(release.emit, () => retry({}, attempt).finally(() => queue.leave()));
}
