import { setImmediate } from 'node:timers/promises';
import { TimeoutError } from '../errors.ts';
import type { Outcome } from '../events.ts';
import { type InputOptions, stdinReadersOf } from '../input/load.ts';
import type { Policy } from '../plan/types.ts';
import type { RunResult } from '../redaction/output.ts';
import { releaseKey } from '../resource/ownership-marks.ts';
import { retry, TRY_AGAIN } from '../util/retry.ts';
import { applyPlan } from './apply-plan.ts';
import { connect, type ConnectOptions, findEndpoint } from './connect.ts';
import { checkPlanTarget, type GateOptions, Gates } from './gates.ts';
import { planRelease, type ReleasePlan } from './plan-release.ts';
import { loadFor, type ManifestSource, openRelease, prepareInput, type Release } from './release.ts';
import { announcingEnd, type ReportingOptions, withReporting } from './reporting.ts';
import { throwIfOvertaken, waitForOtherRuns } from './take-lock.ts';

// A deploy from top to bottom: connect, load, plan, apply. Every command that changes a release comes through here.

export interface ReleaseOptions
  extends Omit<InputOptions, 'namespace'>, ConnectOptions, ReportingOptions, GateOptions {}

/** However short `--lock-timeout` is, a run may plan this often. It may have to ask a question, or lose a close race. */
const MIN_PLANS = 3;

export function runRelease(options: ReleaseOptions, policy: Policy): Promise<Outcome> {
  return loadAndConnect(options, policy, (release, source) => planAndApply(release, source, options));
}

/** Loads the input and connects to the cluster, side by side. It disconnects after `work`. */
export function loadAndConnect<Result extends RunResult>(
  options: ReleaseOptions,
  policy: Policy,
  work: (release: Release, source: ManifestSource) => Promise<Result>,
): Promise<Result> {
  return withReporting(options, policy.release.name, async (reporting) => {
    reporting.emit({ type: 'stage', stage: 'configure' });
    const endpoint = findEndpoint(options, reporting);
    reporting.emit({ type: 'stage', stage: 'render' });

    // 1. Connect. The release is read from the cluster in the background.
    const client = connect(endpoint, reporting, { isStdinTaken: stdinReadersOf(options) > 0 });
    try {
      const release = openRelease(client, policy, reporting);

      // 2. Load. Parsing blocks the thread, so first let the TLS handshake start.
      await setImmediate();
      const loading = loadFor(release, { random: options.savedPlan?.random, ...options });
      const [input] = await Promise.all([loading, checkPlanTarget(release, options.savedPlan)]);
      return await work(release, await prepareInput(release, input));
    } finally {
      client.transport.close();
    }
  });
}

/**
 * Plans a release, unless it is given a plan that has just been made, and applies the plan. It plans again whenever the
 * cluster may have changed before it got the lock.
 */
export function planAndApply(
  release: Release,
  source: ManifestSource,
  options: GateOptions = {},
  firstPlan?: ReleasePlan,
): Promise<Outcome> {
  const { policy, prefetcher, queue, signal } = release;
  const gates = new Gates(release, options);
  let deadline = Date.now() + policy.lockTimeoutSeconds * 1000;

  const attempt = async (plans: number): Promise<Outcome | typeof TRY_AGAIN> => {
    if (plans >= MIN_PLANS && Date.now() >= deadline) {
      const name = releaseKey(policy.release);
      throw new TimeoutError(`Other runs keep changing ${name}. Try again later, or raise --lock-timeout.`);
    }
    const state = (plans === 0 && firstPlan) || (await prefetcher.readReleaseState());
    if (await waitForOtherRuns(release, state.record, deadline)) return TRY_AGAIN;

    // 3. Plan.
    const plan = 'steps' in state ? state : await planRelease(release, await source(state), state);
    signal.throwIfAborted();
    throwIfOvertaken(release, plan);

    await options.checkPlan?.(plan);
    await gates.checkSavedPlan(plan);
    const askedAt = Date.now();
    if (await gates.ask(plan)) {
      // Waiting for the user doesn't count against --lock-timeout.
      deadline += Date.now() - askedAt;
      // Plan again: the cluster may have changed while we waited for confirmation.
      return TRY_AGAIN;
    }

    // 4. Apply. If another run has taken the lock since the plan was made, plan again.
    return (await applyPlan(release, plan)) ?? TRY_AGAIN;
  };
  return announcingEnd(release.emit, () => retry({}, attempt).finally(() => queue.leave()));
}
