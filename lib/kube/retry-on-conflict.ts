import { hasStatus } from './api-error.ts';

const MAX_ATTEMPTS = 10;

/** A mere status write breaks a precondition, so `attempt` gets to read the object again and have another go. */
export async function retryingConflicts<Result>(attempt: (isRetry: boolean) => Promise<Result>): Promise<Result> {
  for (let attempts = 1; ; attempts++) {
    try {
      return await attempt(attempts > 1);
    } catch (error) {
      if (!hasStatus(error, 409) || attempts === MAX_ATTEMPTS) throw error;
    }
  }
}
