import PQueue, { TimeoutError as SlotTimeout } from 'p-queue';
import { ClusterError } from '../../errors.ts';
import { untilAborted } from '../../util/concurrency.ts';
import { type ApiError, hasStatus } from '../api-error.ts';
import { kindPathOf } from '../paths.ts';
import { isTransient } from './classify-error.ts';
import type { Attempt } from './retry.ts';

/** The queue's concurrency, unless 429s have lowered it. */
export const MAX_CONCURRENCY = 90;
/** The most requests in flight, counting urgent ones in extra slots. One HTTP/2 connection carries 100. */
export const MAX_IN_FLIGHT = 96;
/**
 * How long concurrency stays down after a 429. API Priority and Fairness doubles its Retry-After when it rejects three
 * requests a second, so davit must not test the limit more often than this.
 */
const HOLD_MS = 1000;
/** How long an urgent request waits for a slot before it gets an extra one. */
const URGENT_WAIT_MS = 1000;
/** How long opening a log may hold a slot. A gateway may withhold the headers until the container prints something. */
const LOG_OPEN_MS = 2000;
/** The lock's renewals wait in the server's queue like any request, so that queue must stay about this short. */
const SERVER_QUEUE_MS = 2000;
/** Retries come before first attempts, because they have already waited once. */
const PRIORITY = { first: 0, retry: 1, urgent: 2 } as const;

/**
 * The queue that all requests to one cluster go through. A 429 lowers its concurrency, and successes raise it again.
 */
export class Throttle {
  readonly #queue = new PQueue({ concurrency: MAX_CONCURRENCY });
  readonly #retryMs: number;
  /** The `reject` function of each ordinary request that is waiting for a slot. */
  readonly #waiting = new Set<(reason: unknown) => void>();
  /** For each kind whose last response was a 429, the value of `#served` at its first 429. */
  readonly #throttledKinds = new Map<string, number>();
  #served = 0;
  #servedSinceChange = 0;
  #loweredAt = -Infinity;
  #failingSince: number | undefined;

  constructor(retrySeconds: number) {
    this.#retryMs = retrySeconds * 1000;
  }

  /** Makes one attempt at a request once a slot is free, and adjusts the concurrency to the response. */
  run<Result>(path: string, attempt: Attempt, send: () => Promise<Result>): Promise<Result> {
    return this.#enqueue(attempt, () => this.#sendAndAdjust(path, send));
  }

  /** Opens a log once a slot is free. API Priority and Fairness exempts logs, so they don't affect the concurrency. */
  openLog<Result>(attempt: Attempt, open: () => Promise<Result>): Promise<Result> {
    return this.#enqueue(attempt, open, LOG_OPEN_MS);
  }

  /**
   * Runs a request and all its retries at the front of the queue. It keeps its slot between attempts, so that other
   * requests can't use up the server's capacity meanwhile. If no slot frees up soon it gets an extra one, because
   * every slot may be held by a write that is waiting for this request to renew the lock.
   */
  runUrgently<Result>(sendWithRetries: () => Promise<Result>): Promise<Result> {
    const timer = setInterval(() => this.#startOneExtra(), URGENT_WAIT_MS);
    const start = (): Promise<Result> => {
      clearInterval(timer);
      return sendWithRetries();
    };
    return this.#queue.add(start, { priority: PRIORITY.urgent });
  }

  /** Rejects the ordinary requests that are waiting for a slot. Later requests queue as usual. */
  rejectWaiting(reason: unknown): void {
    for (const reject of this.#waiting) reject(reason);
    this.#waiting.clear();
  }

  /** Calls `send` in a slot. After `maxHoldMs` the slot is freed, even if `send` is still running. */
  #enqueue<Result>(attempt: Attempt, send: () => Promise<Result>, maxHoldMs?: number): Promise<Result> {
    const queuedAt = Date.now();
    let hasStarted = false;
    const result = new Promise<Result>((resolve, reject) => {
      const start = async (): Promise<void> => {
        hasStarted = true;
        const wasRejected = !this.#waiting.delete(reject);
        if (wasRejected) return;
        attempt.signal.throwIfAborted();
        attempt.extendDeadline(Date.now() - queuedAt);
        await send().then(resolve, reject);
      };
      this.#waiting.add(reject);
      const priority = attempt.isRetry ? PRIORITY.retry : PRIORITY.first;
      this.#queue.add(start, { priority, timeout: maxHoldMs }).catch((error: unknown) => {
        if (!(error instanceof SlotTimeout)) reject(error);
      });
    });
    return hasStarted ? result : untilAborted(result, attempt.signal);
  }

  /** Starts the first request in the queue above the current limit. Raising p-queue's concurrency starts it at once. */
  #startOneExtra(): void {
    const { concurrency, pending } = this.#queue;
    if (pending >= MAX_IN_FLIGHT) return;
    this.#queue.concurrency = pending + 1;
    this.#queue.concurrency = concurrency;
  }

  async #sendAndAdjust<Result>(path: string, send: () => Promise<Result>): Promise<Result> {
    const sentAt = performance.now();
    try {
      const result = await send();
      this.#onServed(path);
      return result;
    } catch (error) {
      if (hasStatus(error, 429) && this.#isAboutLoad(path, error)) this.#lowerConcurrency(sentAt);
      if (isTransient(error)) this.#onFailed(error);
      else this.#onServed(path);
      throw error;
    }
  }

  /** Returns false if the 429 concerns only one kind: its watch cache is starting, or other kinds are being served. */
  #isAboutLoad(path: string, { message }: ApiError): boolean {
    if (message.includes('initializing')) return false;
    const kind = kindPathOf(path);
    const servedBefore = this.#throttledKinds.get(kind) ?? this.#served;
    this.#throttledKinds.set(kind, servedBefore);
    return servedBefore === this.#served;
  }

  /** Halves the concurrency at the first 429 of a burst. The later ones lower it to what the server accepted. */
  #lowerConcurrency(sentAt: number): void {
    const { pending, concurrency } = this.#queue;
    // A late 429 means that the request timed out in the server's queue. Halving would leave that queue too long.
    const divisor = Math.max(2, (performance.now() - sentAt) / SERVER_QUEUE_MS);
    const isFirstOfBurst = sentAt > this.#loweredAt;
    const lowered = isFirstOfBurst ? Math.floor(pending / divisor) : pending - 1;
    this.#queue.concurrency = Math.max(1, Math.min(concurrency, lowered));
    this.#loweredAt = performance.now();
    this.#servedSinceChange = 0;
  }

  /** Adds a slot after each full round of responses, as long as requests are waiting for one. */
  #onServed(path: string): void {
    this.#served++;
    this.#failingSince = undefined;
    if (this.#throttledKinds.size > 0) this.#throttledKinds.delete(kindPathOf(path));
    if (this.#queue.size === 0 || this.#queue.concurrency === MAX_CONCURRENCY) return;
    if (performance.now() - this.#loweredAt < HOLD_MS) return;
    if (++this.#servedSinceChange < this.#queue.concurrency) return;
    this.#servedSinceChange = 0;
    this.#queue.concurrency++;
  }

  /**
   * Rejects the waiting requests if nothing has been served for too long. Their own deadlines don't run in the queue.
   */
  #onFailed(error: unknown): void {
    this.#failingSince ??= Date.now();
    if (Date.now() - this.#failingSince < this.#retryMs || this.#waiting.size === 0) return;
    const advice = hasStatus(error, 429)
      ? "It is throttling davit with status 429. Check its load, and this user's API Priority and Fairness share."
      : 'Check that it is running, and reachable from this machine.';
    this.rejectWaiting(
      new ClusterError(`The API server has served no request for ${this.#retryMs / 1000}s. ${advice}`),
    );
  }
}
