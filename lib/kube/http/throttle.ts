import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import { ClusterError } from '../../errors.ts';
import { untilAborted } from '../../util/concurrency.ts';
import { hasStatus, type ApiError } from '../api-error.ts';
import { isTransient } from './classify-error.ts';
import { kindPathOf } from '../paths.ts';
import type { Attempt } from './retry.ts';

/**
 * How long concurrency stays down after a 429. API Priority and Fairness doubles its Retry-After when it rejects three
 * requests a second, so the limit must not be tested more often than this.
 */
const HOLD_MS = 1000;
/** How long an urgent request waits for a slot before it is sent without one. */
const URGENT_WAIT_MS = 1000;
/** The lock's renewals wait in the server's queue like any request, so that queue must stay about this short. */
const SERVER_QUEUE_MS = 2000;
/** A retry has waited its turn once already. */
const PRIORITY = { first: 0, retry: 1, urgent: 2 } as const;

interface Slot {
  /** Undefined if there was room at once. */
  readonly granted: Promise<void> | undefined;
  release: () => void;
}

/** Limits the requests in flight. There is no limit until a 429, which lowers it. Successes raise it again. */
export class Throttle {
  readonly #queue = new PQueue();
  /** The requests in flight while there is no limit. They join the queue at the first 429, so most runs never pay for it. */
  readonly #unqueued = new Set<Slot>();
  readonly #patienceMs: number;
  /** For each kind whose last answer was a 429, how many requests had been served by then. */
  readonly #throttledKinds = new Map<string, number>();
  #waiting = newWaitingRoom();
  #served = 0;
  #servedSinceChange = 0;
  #loweredAt = -Infinity;
  #failingSince: number | undefined;

  constructor(patienceSeconds: number) {
    this.#patienceMs = patienceSeconds * 1000;
  }

  /** Makes one attempt at a request, once there is room for it. */
  async run<Result>(path: string, { signal, isRetry, excuse }: Attempt, send: () => Promise<Result>): Promise<Result> {
    const queuedAt = Date.now();
    const slot = this.#requestSlot(isRetry ? PRIORITY.retry : PRIORITY.first);
    try {
      if (slot.granted) await untilAborted(slot.granted, signal);
      excuse(Date.now() - queuedAt);
      return await this.#observe(path, send);
    } finally {
      slot.release();
    }
  }

  /**
   * Runs a request and all its retries ahead of the queue. It keeps its slot between attempts, so that other requests
   * can't use up the server's capacity meanwhile. It waits only briefly, as the slots' holders may be waiting for it.
   */
  async runUrgently<Result>(sendWithRetries: () => Promise<Result>): Promise<Result> {
    const slot = this.#requestSlot(PRIORITY.urgent);
    try {
      if (slot.granted) await Promise.race([slot.granted.catch(() => {}), sleep(URGENT_WAIT_MS)]);
      return await sendWithRetries();
    } finally {
      slot.release();
    }
  }

  /** Fails the requests that are waiting for a slot. Later ones queue as usual. */
  rejectWaiting(reason: unknown): void {
    const waiting = this.#waiting;
    this.#waiting = newWaitingRoom();
    waiting.abort(reason);
  }

  #requestSlot(priority: number): Slot {
    if (this.#queue.concurrency !== Infinity) return this.#enqueue(priority);
    const slot: Slot = { granted: undefined, release: () => this.#unqueued.delete(slot) };
    this.#unqueued.add(slot);
    return slot;
  }

  #enqueue(priority: number): Slot {
    let release = (): void => {};
    const released = new Promise<void>((resolve) => (release = resolve));
    if (this.#queue.size + this.#queue.pending < this.#queue.concurrency) {
      void this.#queue.add(() => released);
      return { granted: undefined, release };
    }
    const granted = new Promise<void>((resolve, reject) => {
      const hold = (): Promise<void> => {
        resolve();
        return released;
      };
      this.#queue.add(hold, { priority, signal: this.#waiting.signal }).catch(reject);
    });
    return { granted, release };
  }

  async #observe<Result>(path: string, send: () => Promise<Result>): Promise<Result> {
    const sentAt = performance.now();
    try {
      const result = await send();
      this.#onServed(path);
      return result;
    } catch (error) {
      if (hasStatus(error, 429) && this.#isAboutLoad(path, error)) this.#lower(sentAt);
      if (isTransient(error)) this.#onFailed();
      else this.#onServed(path);
      throw error;
    }
  }

  /** False if the 429 concerns one kind: its watch cache is starting, or it alone keeps being refused. */
  #isAboutLoad(path: string, { message }: ApiError): boolean {
    if (message.includes('initializing')) return false;
    const kind = kindPathOf(path);
    const servedBefore = this.#throttledKinds.get(kind) ?? this.#served;
    this.#throttledKinds.set(kind, servedBefore);
    return servedBefore === this.#served;
  }

  /** Halves the limit once for each burst of 429s. The rest of the burst takes it down to what the server accepted. */
  #lower(sentAt: number): void {
    for (const slot of this.#unqueued) slot.release = this.#enqueue(PRIORITY.first).release;
    this.#unqueued.clear();
    const { pending, concurrency } = this.#queue;
    // A late 429 means that the request timed out in the server's queue, which halving would leave too long.
    const divisor = Math.max(2, (performance.now() - sentAt) / SERVER_QUEUE_MS);
    const bearable = sentAt > this.#loweredAt ? Math.floor(pending / divisor) : pending - 1;
    this.#queue.concurrency = Math.max(1, Math.min(concurrency, bearable));
    this.#loweredAt = performance.now();
    this.#servedSinceChange = 0;
  }

  /** Adds a slot after each full round of answers, as long as requests are waiting for one. */
  #onServed(path: string): void {
    this.#served++;
    this.#failingSince = undefined;
    if (this.#throttledKinds.size > 0) this.#throttledKinds.delete(kindPathOf(path));
    if (this.#queue.size === 0 || performance.now() - this.#loweredAt < HOLD_MS) return;
    if (++this.#servedSinceChange < this.#queue.concurrency) return;
    this.#servedSinceChange = 0;
    this.#queue.concurrency++;
  }

  /** Time in the queue doesn't count against a request's retry deadline, so the queue needs a deadline of its own. */
  #onFailed(): void {
    this.#failingSince ??= Date.now();
    if (this.#queue.size === 0 || Date.now() - this.#failingSince < this.#patienceMs) return;
    const problem = `The API server has throttled davit with status 429, and served no request for ${this.#patienceMs / 1000}s.`;
    this.rejectWaiting(new ClusterError(`${problem} Check its load, and this user's API Priority and Fairness share.`));
  }
}

function newWaitingRoom(): AbortController {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  return controller;
}
