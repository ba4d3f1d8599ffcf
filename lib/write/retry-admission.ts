import { TimeoutError } from '../errors.ts';
import { ApiError } from '../kube/api-error.ts';
import { isWebhookDown, prerequisitesFor } from '../plan/apply/prerequisites.ts';
import { secretsOverQuota } from '../plan/apply/secret-quota.ts';
import { possibleBlockersOf } from '../plan/prune/prune-first.ts';
import type { Removal, Step } from '../plan/types.ts';
import { retry, TRY_AGAIN } from '../util/retry.ts';

/**
 * How long to allow for the server's caches to catch up. For example, a CRD is Established before its schema applies.
 */
const SETTLE_SECONDS = 10;
const MAX_DELAY_MS = 1000;

export interface RetryPolicy {
  /** Steps that have been written, or are being written. */
  readonly prerequisites: readonly Step[];
  /** Objects that were pruned to make room. Quotas, port allocations and webhook caches take a moment to notice. */
  readonly prunedFirst: readonly Removal[];
  readonly waitsForWebhooks: boolean;
  /** Deletes revisions to make room for a Secret. Resolves to false if there were none. */
  readonly freeSecretQuota?: () => Promise<boolean>;
  readonly signal: AbortSignal;
}

/** Retries a request while the server rejects it for a reason that is expected to clear shortly. */
export function retryingAdmission<Result>(
  step: Step,
  { prerequisites, prunedFirst, waitsForWebhooks, freeSecretQuota, signal }: RetryPolicy,
  request: () => Promise<Result>,
): Promise<Result> {
  const start = Date.now();
  const hasFreedQuota = async (error: ApiError): Promise<boolean> =>
    secretsOverQuota(step, error) !== undefined && (await freeSecretQuota?.()) === true;
  const retryOrThrow = async (error: unknown): Promise<typeof TRY_AGAIN> => {
    if (!(error instanceof ApiError)) throw error;
    const seconds = (Date.now() - start) / 1000;
    if (waitsForWebhooks && isWebhookDown(error)) {
      if (seconds >= step.timeoutSeconds) throw new TimeoutError(`after ${step.timeoutSeconds}s: ${error.message}`);
    } else if (possibleBlockersOf(step, error, prunedFirst).length > 0 || (await hasFreedQuota(error))) {
      // Retry for the step's whole timeout: the old object is already deleted, so giving up means an outage.
      if (seconds >= step.timeoutSeconds) throw error;
    } else if (seconds >= SETTLE_SECONDS || prerequisitesFor(step, error, prerequisites).length === 0) {
      throw error;
    }
    return TRY_AGAIN;
  };
  return retry({ delayMs: 25, maxDelayMs: MAX_DELAY_MS, signal }, () => request().catch(retryOrThrow));
}
