import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ApiError, hasStatus } from '../api-error.ts';
import { isTransient, mayBeWarmingUp } from './classify-error.ts';

const FIRST_DELAY_MS = 50;
const MAX_DELAY_MS = 2000;
/** A server that has never answered is more likely misconfigured than restarting. */
const FIRST_CONTACT_MS = 5000;
/** Shorter troubles pass without a word. */
const QUIET_MS = 5000;
/** How long after an outage the server's refusals are doubted. */
const WARM_UP_MS = 10_000;
/** What a request under way gets once the run is stopped: time to learn whether a write landed. */
const GRACE_MS = 3000;
/** What a request that starts after the stop gets. It gives the lock back, which others would otherwise wait out. */
const TIDYING_GRACE_MS = 8000;

export interface Attempt {
  readonly signal: AbortSignal;
  readonly isRetry: boolean;
  /** Extends the retry deadline by time that the request has spent in davit's own queue. */
  readonly excuse: (ms: number) => void;
}

/** Doubles with each failure, and is spread so that requests that failed together don't return together. */
export function backoffMs(failures: number): number {
  return Math.min(FIRST_DELAY_MS * 2 ** failures, MAX_DELAY_MS) * (0.5 + Math.random());
}

/** Repeats requests while their failures may pass, and ends them when the run is stopped. */
export class Retrier {
  readonly #patienceMs: number;
  readonly #stopped: AbortSignal;
  readonly #closed: AbortSignal;
  readonly #onLasting: (error: unknown) => void;
  /** Shared by all the requests from before the stop. Each later one has a grace of its own. */
  readonly #ordinary = new AbortController();
  #hasAnswered = false;
  #lastOutage = -Infinity;

  constructor(patienceSeconds: number, stopped: AbortSignal, closed: AbortSignal, onLasting: (error: unknown) => void) {
    this.#patienceMs = patienceSeconds * 1000;
    this.#stopped = stopped;
    this.#closed = closed;
    this.#onLasting = onLasting;
    setMaxListeners(0, this.#ordinary.signal);
    stopped.addEventListener('abort', () => this.#endAfter(GRACE_MS, this.#ordinary), { signal: closed });
    closed.addEventListener('abort', () => this.#ordinary.abort(closed.reason));
  }

  /** `cancelled` ends this request alone, and at once. */
  async run<Result>(attempt: (attempt: Attempt) => Promise<Result>, cancelled?: AbortSignal): Promise<Result> {
    this.#closed.throwIfAborted();
    const { signal: ended } = this.#stopped.aborted ? this.#late() : this.#ordinary;
    const signal = cancelled ? AbortSignal.any([ended, cancelled]) : ended;
    try {
      return await this.#repeat(attempt, signal);
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    }
  }

  /** For a connection that broke where no request of this retrier could see it. */
  noteOutage(): void {
    this.#lastOutage = Date.now();
  }

  async #repeat<Result>(attempt: (attempt: Attempt) => Promise<Result>, signal: AbortSignal): Promise<Result> {
    // What starts after the stop is the tidying up, and may be retried within its grace.
    const isTidying = this.#stopped.aborted;
    let failingSince: number | undefined;
    const excuse = (ms: number): void => {
      if (failingSince !== undefined) failingSince += ms;
    };
    for (let failures = 0; ; failures++) {
      try {
        const result = await attempt({ signal, isRetry: failures > 0, excuse });
        this.#hasAnswered = true;
        return result;
      } catch (error) {
        signal.throwIfAborted();
        failingSince ??= Date.now();
        const remainingMs = failingSince + this.#patienceFor(error) - Date.now();
        const askedMs = error instanceof ApiError ? error.retryAfterMs : 0;
        if (remainingMs <= askedMs) throw error;
        if (Date.now() + askedMs - failingSince >= QUIET_MS) this.#onLasting(error);
        await sleep(Math.min(askedMs + backoffMs(failures), remainingMs), undefined, { signal });
        if (!isTidying) this.#stopped.throwIfAborted();
      }
    }
  }

  #patienceFor(error: unknown): number {
    if (error instanceof ApiError) this.#hasAnswered = true;
    if (!isTransient(error)) {
      return mayBeWarmingUp(error) && Date.now() - this.#lastOutage < WARM_UP_MS ? this.#patienceMs : 0;
    }
    if (!hasStatus(error, 429)) this.noteOutage();
    return this.#hasAnswered ? this.#patienceMs : Math.min(this.#patienceMs, FIRST_CONTACT_MS);
  }

  #late(): AbortController {
    const request = new AbortController();
    this.#closed.addEventListener('abort', () => request.abort(this.#closed.reason));
    this.#endAfter(TIDYING_GRACE_MS, request);
    return request;
  }

  #endAfter(graceMs: number, requests: AbortController): void {
    setTimeout(() => requests.abort(this.#stopped.reason), graceMs).unref();
  }
}
