import { TimeoutError } from '../errors.ts';
import { ApiError } from '../kube/api-error.ts';
import { isWebhookDown, prerequisitesFor } from '../plan/apply/prerequisites.ts';
import { possibleBlockersOf } from '../plan/prune/prune-first.ts';
import type { Removal, Step } from '../plan/types.ts';
import { retry, TRY_AGAIN } from '../util/retry.ts';

/** The server's own caches lag: a CRD is Established before its new schema is in force, for one. */
const SETTLE_SECONDS = 10;
const MAX_DELAY_MS = 1000;

interface RetryPolicy {
  /** Steps that have been written, or are being written. */
  readonly prerequisites: readonly Step[];
  /** What has been pruned to make room. A quota, a port or a webhook's cache is a moment behind. */
  readonly prunedFirst: readonly Removal[];
  readonly waitsForWebhooks: boolean;
  readonly signal: AbortSignal;
}

/** Repeats a request while the server refuses it for a reason that is about to pass. */
export function retryingAdmission<Result>(
  step: Step,
  { prerequisites, prunedFirst, waitsForWebhooks, signal }: RetryPolicy,
  request: () => Promise<Result>,
): Promise<Result> {
  const start = Date.now();
  const retryOrThrow = (error: unknown): typeof TRY_AGAIN => {
    if (!(error instanceof ApiError)) throw error;
    const seconds = (Date.now() - start) / 1000;
    if (waitsForWebhooks && isWebhookDown(error)) {
      if (seconds >= step.timeoutSeconds) throw new TimeoutError(`after ${step.timeoutSeconds}s: ${error.message}`);
    } else if (possibleBlockersOf(step, error, prunedFirst).length > 0) {
      // The old object is gone, so giving up means an outage.
      if (seconds >= step.timeoutSeconds) throw error;
    } else if (seconds >= SETTLE_SECONDS || prerequisitesFor(step, error, prerequisites).length === 0) {
      throw error;
    }
    return TRY_AGAIN;
  };
  return retry({ delayMs: 25, maxDelayMs: MAX_DELAY_MS, signal }, () => request().catch(retryOrThrow));
}
