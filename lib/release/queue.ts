import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { GuardError, TimeoutError } from '../errors.ts';
import type { Client } from '../kube/client.ts';
import type { Labels } from '../resource/object.ts';
import { FIELD_MANAGER, type ReleaseId, releaseKey } from '../resource/ownership-marks.ts';
import { retry, TRY_AGAIN } from '../util/retry.ts';
import { isLocked, userAtHost, readRecord, recordOf, type ReleaseRecord } from './record.ts';

/** Each run that waits for the lock has an annotation on the record, named by this prefix and the run's id. */
const WAITER_PREFIX = 'queue.davit.dev/';
/** Waiters use their own field manager, because the lock's age is the time of the last write by davit's main one. */
const AS_WAITER = { fieldManager: `${FIELD_MANAGER}-queue` };

const POLL_MS = 500;
const HEARTBEAT_MS = 2000;
const STALE_MS = 8000;
/** The server's clock has whole seconds, so runs that started closer together than this have no known order. */
const SIMULTANEOUS_MS = 2000;

interface Waiter {
  readonly runId: string;
  readonly holder: string;
  /** One more than the highest ticket in the queue when the run joined it. */
  readonly ticket: number;
  /** The time of its last heartbeat, by the server's clock. */
  readonly seenAt: number;
}

/** Returns the runs that are waiting for the lock and have a recent heartbeat, in the order in which they get it. */
export function waitersIn({ stored, readAt }: ReleaseRecord): Waiter[] {
  const entries = Object.entries(stored?.metadata.annotations ?? {}).filter(([key]) => key.startsWith(WAITER_PREFIX));
  return entries
    .flatMap(([key, text]) => parseWaiter(key.slice(WAITER_PREFIX.length), text) ?? [])
    .filter(({ seenAt }) => Math.abs(readAt - seenAt) <= STALE_MS)
    .sort((a, b) => a.ticket - b.ticket || (a.runId < b.runId ? -1 : 1));
}

function parseWaiter(runId: string, text: string): Waiter | undefined {
  try {
    const { holder, ticket, seenAt } = JSON.parse(text) as Record<string, unknown>;
    return { runId, holder: String(holder), ticket: Number(ticket), seenAt: Date.parse(String(seenAt)) };
  } catch {
    return undefined;
  }
}

/** One run's place in the queue for a release's lock, and the time at which the run started. */
export class QueuePlace {
  readonly runId = randomUUID();
  readonly #client: Client;
  readonly #release: ReleaseId;
  readonly #arrivedAt: number;
  #joined: { readonly ticket: number; readonly stop: AbortController; readonly heartbeats: Promise<void> } | undefined;

  /** `arrivedAt` is by this machine's clock. */
  constructor(client: Client, release: ReleaseId, arrivedAt: number) {
    this.#client = client;
    this.#release = release;
    this.#arrivedAt = arrivedAt;
  }

  /** Returns when this run started, by the clock of the server that this record came from. */
  arrivalOnServerClock({ clockOffset }: ReleaseRecord): number {
    return this.#arrivedAt + clockOffset;
  }

  /** Returns who holds the lock or is ahead in the queue, or undefined if it is this run's turn. */
  blockerIn(record: ReleaseRecord): string | undefined {
    if (isLocked(record)) return record.lock?.holder;
    const [first] = waitersIn(record);
    if (first === undefined || first.runId === this.runId) return undefined;
    return this.#joined && this.#joined.ticket < first.ticket ? undefined : first.holder;
  }

  /** Checks whether another waiter's heartbeat has stopped. That run may only be suspended, and may resume later. */
  hasStaleWaiter(record: ReleaseRecord): boolean {
    const annotations = Object.keys(record.stored?.metadata.annotations ?? {});
    const others = annotations.filter((key) => key.startsWith(WAITER_PREFIX) && key !== WAITER_PREFIX + this.runId);
    return others.length > waitersIn(record).filter(({ runId }) => runId !== this.runId).length;
  }

  /**
   * Throws if a run that started after this one has already deployed. This run then probably has the older commit: it
   * was slow to render or plan, was suspended, or waited for confirmation.
   */
  throwIfOvertaken(record: ReleaseRecord): void {
    const { lastArrival } = record;
    if (!lastArrival || !(Date.parse(lastArrival.at) > this.arrivalOnServerClock(record) + SIMULTANEOUS_MS)) return;
    throw new GuardError(
      `${lastArrival.by} has deployed ${releaseKey(this.#release)} in a run that started after this one. ` +
        'This run may have older templates, so it has changed nothing. If they are the right ones, run it again.',
    );
  }

  /** Joins the queue at its end, unless this run is in it already. */
  async join(record: ReleaseRecord): Promise<void> {
    if (this.#joined) return;
    const ticket = Math.max(0, ...waitersIn(record).map((waiter) => waiter.ticket)) + 1;
    const { clockOffset } = record;
    const beat = (): Promise<void> =>
      this.#annotate(JSON.stringify({ holder: userAtHost(), ticket, seenAt: new Date(Date.now() + clockOffset) }));
    await beat();
    const stop = new AbortController();
    const keepBeating = async (): Promise<void> => {
      while (await sleep(HEARTBEAT_MS, true, { signal: stop.signal }).catch(() => false)) await beat();
    };
    this.#joined = { ticket, stop, heartbeats: keepBeating() };
  }

  waitForTurn(deadline: number, signal: AbortSignal): Promise<void> {
    return retry({ delayMs: POLL_MS, signal }, async () => {
      const blocker = this.blockerIn(await readRecord(this.#client, this.#release));
      if (blocker === undefined) return undefined;
      if (Date.now() < deadline) return TRY_AGAIN;
      const state = `${blocker} is still deploying ${releaseKey(this.#release)}`;
      throw new TimeoutError(`${state}. Try again later, or raise --lock-timeout.`);
    });
  }

  /** Returns the record's annotations without the queue entries of this run and of waiters that have gone stale. */
  annotationsAfterLeaving(record: ReleaseRecord): Labels {
    const waiting = waitersIn(record).flatMap(({ runId }) => (runId === this.runId ? [] : [WAITER_PREFIX + runId]));
    const annotations = Object.entries(record.stored?.metadata.annotations ?? {});
    return Object.fromEntries(annotations.filter(([key]) => !key.startsWith(WAITER_PREFIX) || waiting.includes(key)));
  }

  async leave(): Promise<void> {
    if (this.#joined === undefined) return;
    const { stop, heartbeats } = this.#joined;
    this.#joined = undefined;
    stop.abort();
    await heartbeats;
    await this.#annotate(null);
  }

  /**
   * Sets or removes this run's queue entry. A failure is ignored: the entry goes stale, but the run still waits for the
   * lock, and still stops if it has been overtaken.
   */
  async #annotate(value: string | null): Promise<void> {
    const patch = { metadata: { annotations: { [WAITER_PREFIX + this.runId]: value } } };
    await this.#client.patch(recordOf(this.#release), patch, AS_WAITER).catch(() => {});
  }
}
