import { retry, TRY_AGAIN } from '../util/retry.ts';
import { hasStatus } from './api-error.ts';

const MAX_RETRIES = 9;

/**
 * Repeats `attempt` after a 409. Even a status update changes the resourceVersion, so a retry must read the object
 * again.
 */
export function retryingConflicts<Result>(attempt: (isRetry: boolean) => Promise<Result>): Promise<Result> {
  return retry({}, (retries) =>
    attempt(retries > 0).catch((error: unknown) => {
      if (!hasStatus(error, 409) || retries === MAX_RETRIES) throw error;
      return TRY_AGAIN;
    }),
  );
}
