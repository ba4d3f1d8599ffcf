import { isDeepStrictEqual } from 'node:util';
import { ApiError } from '../kube/api-error.ts';
import type { Step } from '../plan/types.ts';
import { identityKey } from '../resource/identity.ts';
import type { StoredObject } from '../resource/object.ts';
import type { Session } from '../session.ts';
import { dryRun } from '../write/dry-run.ts';

/** Caches the dry runs of one plan, so that each write is sent once, however often its result is needed. */
export class DryRuns {
  readonly #session: Session;
  readonly #runs = new Map<string, { step: Step; inFull: boolean; result: Promise<StoredObject | undefined> }>();

  constructor(session: Session) {
    this.#session = session;
  }

  /** Like `dryRun`, but returns the earlier result or error if the same write has been tried before. */
  run(step: Step, { inFull = false } = {}): Promise<StoredObject | undefined> {
    const earlier = this.#runs.get(identityKey(step.id));
    if (earlier && isSameWrite(earlier.step, step) && (earlier.inFull || !inFull)) return earlier.result;
    this.#session.signal.throwIfAborted();
    const result = dryRun(this.#session.client, step, { inFull });
    this.#runs.set(identityKey(step.id), { step, inFull, result });
    return result;
  }

  /** Like `run`, but returns undefined if the server rejects the write. `validate` reports that later. */
  resultOf(step: Step, options: { inFull: boolean }): Promise<StoredObject | undefined> {
    return this.run(step, options).catch((error: unknown): undefined => {
      if (!isRejection(error)) throw error;
    });
  }
}

/**
 * Checks whether the server rejected the request itself, as opposed to being unavailable or failing to authenticate.
 */
export function isRejection(error: unknown): error is ApiError {
  return error instanceof ApiError && ![401, 429, 502, 503, 504].includes(error.status);
}

function isSameWrite(a: Step, b: Step): boolean {
  return a.write === b.write && a.action === b.action && a.live === b.live && isDeepStrictEqual(a.body, b.body);
}
