import { setMaxListeners } from 'node:events';
import { retry, TryAgainAfter } from '../../util/retry.ts';
import { ApiError, hasStatus } from '../api-error.ts';
import { isTransient, mayBeWarmingUp } from './classify-error.ts';

const FIRST_DELAY_MS = 50;
const MAX_DELAY_MS = 2000;
/** How long to retry a server that has never responded. It is more likely misconfigured than restarting. */
const FIRST_CONTACT_MS = 5000;
/** How long a request must keep failing before the user is warned. */
const WARN_AFTER_MS = 5000;
/** How long after an outage a 401, 403 or 404 may only mean that the server is still starting. */
const WARM_UP_MS = 10_000;
/** How long a request in flight may continue once the run is stopped, to learn whether a write was applied. */
const GRACE_MS = 3000;
/**
 * How long a request that starts after the stop may take. It releases the lock, which would otherwise have to expire.
 */
const CLEANUP_GRACE_MS = 8000;

export interface Attempt {
  readonly signal: AbortSignal;
  readonly isRetry: boolean;
  /** Extends the retry deadline by the time that the request has spent in davit's own queue. */
  readonly extendDeadline: (ms: number) => void;
}

type Send<Result> = (attempt: Attempt) => Promise<Result>;

/** Returns a pause that doubles with each failure. Its jitter keeps requests from all retrying at the same moment. */
export function backoffMs(failures: number): number {
  return Math.min(FIRST_DELAY_MS * 2 ** failures, MAX_DELAY_MS) * (0.5 + Math.random());
}

/** Retries requests after transient failures, and aborts them when the run is stopped. */
export class Retrier {
  readonly #retryMs: number;
  readonly #stopped: AbortSignal;
  readonly #closed: AbortSignal;
  readonly #warn: (error: unknown) => void;
  /** Aborts all the requests that started before the stop. Each later request has a grace period of its own. */
  readonly #beforeStop = new AbortController();
  #hasResponded = false;
  #lastOutageAt = -Infinity;
  #silentSince: number | undefined;

  constructor(retrySeconds: number, stopped: AbortSignal, closed: AbortSignal, warn: (error: unknown) => void) {
    this.#retryMs = retrySeconds * 1000;
    this.#stopped = stopped;
    this.#closed = closed;
    this.#warn = warn;
    setMaxListeners(0, this.#beforeStop.signal);
    stopped.addEventListener('abort', () => this.#abortAfter(GRACE_MS, this.#beforeStop), { signal: closed });
    closed.addEventListener('abort', () => this.#beforeStop.abort(closed.reason));
  }

  /**
   * Calls `send` until it succeeds or may not be retried. `cancelled` aborts only this request, with no grace period.
   */
  async run<Result>(send: Send<Result>, cancelled?: AbortSignal): Promise<Result> {
    this.#closed.throwIfAborted();
    const ended = this.#stopped.aborted ? this.#cleanupSignal() : this.#beforeStop.signal;
    const signal = cancelled ? AbortSignal.any([ended, cancelled]) : ended;
    try {
      return await this.#retry(send, signal);
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    }
  }

  /** Records an outage. The transport calls this when a stream breaks, which `run` doesn't see. */
  noteOutage(): void {
    this.#lastOutageAt = Date.now();
  }

  /** How long every request has failed without a response. */
  get silentMs(): number {
    return this.#silentSince === undefined ? 0 : Date.now() - this.#silentSince;
  }

  #noteResponse(): void {
    this.#hasResponded = true;
    this.#silentSince = undefined;
  }

  #retry<Result>(send: Send<Result>, signal: AbortSignal): Promise<Result> {
    // A request that starts after the stop is cleaning up, and may be retried within its grace period.
    const isCleanup = this.#stopped.aborted;
    let failingSince: number | undefined;
    const extendDeadline = (ms: number): void => {
      if (failingSince !== undefined) failingSince += ms;
    };
    return retry<Result>({ signal }, async (retries) => {
      const isRetry = retries > 0;
      if (isRetry && !isCleanup) this.#stopped.throwIfAborted();
      try {
        const result = await send({ signal, isRetry, extendDeadline });
        this.#noteResponse();
        return result;
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof ApiError) this.#noteResponse();
        else if (isTransient(error)) this.#silentSince ??= Date.now();
        if (isTransient(error) && !hasStatus(error, 429)) this.noteOutage();
        failingSince ??= Date.now();
        const remainingMs = failingSince + this.#retryMsFor(error) - Date.now();
        const retryAfterMs = error instanceof ApiError ? error.retryAfterMs : 0;
        if (remainingMs <= retryAfterMs) throw error;
        if (Date.now() + retryAfterMs - failingSince >= WARN_AFTER_MS) this.#warn(error);
        return new TryAgainAfter(Math.min(retryAfterMs + backoffMs(retries), remainingMs));
      }
    });
  }

  /** Returns how long after its first failure a request may be retried, given its latest error. */
  #retryMsFor(error: unknown): number {
    // Once the server has been gone for a whole retry period, each step of the cleanup must not wait that long again.
    const isGone = !this.#hasResponded || this.silentMs >= this.#retryMs;
    if (isTransient(error)) return isGone ? Math.min(this.#retryMs, FIRST_CONTACT_MS) : this.#retryMs;
    const isAfterOutage = Date.now() - this.#lastOutageAt < WARM_UP_MS;
    return isAfterOutage && mayBeWarmingUp(error) ? this.#retryMs : 0;
  }

  #cleanupSignal(): AbortSignal {
    const controller = new AbortController();
    this.#closed.addEventListener('abort', () => controller.abort(this.#closed.reason));
    this.#abortAfter(CLEANUP_GRACE_MS, controller);
    return controller.signal;
  }

  #abortAfter(graceMs: number, controller: AbortController): void {
    setTimeout(() => controller.abort(this.#stopped.reason), graceMs).unref();
  }
}
