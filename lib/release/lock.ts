import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterError, TimeoutError } from '../errors.ts';
import { hasStatus, ignoring } from '../kube/api-error.ts';
import type { Cluster } from '../kube/cluster.ts';
import type { Scope } from '../resource/identity.ts';
import { releaseKey, type ReleaseId } from '../resource/marks.ts';
import type { StoredObject } from '../resource/object.ts';
import {
  deleteRecord,
  operator,
  readRecord,
  writeRecord,
  type Claim,
  type History,
  type ReleaseRecord,
} from './record.ts';

const STALE_SECONDS = 20;
const RENEW_MS = 4000;
/** A holder gives up well before others may take over, so that the two never write at once. */
const TRUST_MS = 15_000;
const RETRY_MS = 500;

export function isLocked({ lock, ageSeconds }: ReleaseRecord): boolean {
  return lock !== undefined && ageSeconds <= STALE_SECONDS;
}

export async function waitUntilFree(
  cluster: Cluster,
  release: ReleaseId,
  deadline: number,
  signal: AbortSignal,
): Promise<void> {
  for (let record; isLocked((record = await readRecord(cluster, release))); await sleep(RETRY_MS)) {
    signal.throwIfAborted();
    if (Date.now() < deadline) continue;
    const holder = `${record.lock?.holder} is still deploying ${releaseKey(release)}`;
    throw new TimeoutError(`${holder}. Try again later, or raise --lock-timeout.`);
  }
}

/** The right to write a release. It is kept in the record, and renewed until it is given back. */
export class Lock {
  readonly #cluster: Cluster;
  readonly #release: ReleaseId;
  readonly #scopes: readonly Scope[];
  readonly #lost = new AbortController();
  readonly #released = new AbortController();
  #claim: Claim = { holder: operator(), runId: randomUUID(), renewals: 0 };
  #stored: StoredObject | undefined;
  #confirmedAt = 0;
  #renewing: Promise<void> | undefined;

  private constructor(cluster: Cluster, release: ReleaseId, record: ReleaseRecord, scopes: readonly Scope[]) {
    this.#cluster = cluster;
    this.#release = release;
    this.#stored = record.stored;
    this.#scopes = scopes;
  }

  /** Takes the lock and widens the record to `scopes` in one write. Nothing, if another run has written it since. */
  static async take(
    cluster: Cluster,
    release: ReleaseId,
    record: ReleaseRecord,
    scopes: readonly Scope[],
  ): Promise<Lock | undefined> {
    const lock = new Lock(cluster, release, record, scopes);
    if (!(await lock.#write(scopes, lock.#claim))) return undefined;
    lock.#renewing = lock.#keepRenewing();
    return lock;
  }

  /** Aborts when the lock is lost. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** To be called before each write. Timers don't run while a laptop sleeps, so the signal alone can come too late. */
  check(): void {
    if (Date.now() - this.#confirmedAt > TRUST_MS) this.#lose('it could not be renewed in time');
    this.signal.throwIfAborted();
  }

  /** Stops renewing. For the last write of a teardown, which takes the record's namespace away. */
  async letLapse(): Promise<void> {
    this.#released.abort();
    await this.#renewing;
  }

  /** Gives the lock back, and narrows the record to `scopes`. If the release `hasEnded`, the record goes too. */
  async release({
    scopes,
    hasEnded,
    ...history
  }: { scopes: readonly Scope[]; hasEnded: boolean } & History): Promise<void> {
    await this.letLapse();
    const wasHeld = await this.#write(scopes, undefined, history);
    if (!wasHeld || !hasEnded || this.#stored === undefined) return;
    // A conflict means that the next run has taken the record already.
    await deleteRecord(this.#cluster, this.#release, this.#stored).catch(ignoring(409));
  }

  async #keepRenewing(): Promise<void> {
    const isDue = (): Promise<boolean> => sleep(RENEW_MS, true, { signal: this.#released.signal }).catch(() => false);
    while (!this.signal.aborted && (await isDue())) {
      this.#claim = { ...this.#claim, renewals: this.#claim.renewals + 1 };
      // A renewal that fails may be made up for by the next. `check` knows when it is too late for that.
      const isHeld = await this.#write(this.#scopes, this.#claim).catch(() => true);
      if (!isHeld) this.#lose('another run has taken it');
    }
  }

  /** False if the record is no longer this run's to write. */
  async #write(scopes: readonly Scope[], lock: Claim | undefined, history: History = {}): Promise<boolean> {
    const sentAt = Date.now();
    try {
      this.#stored = await writeRecord(this.#cluster, this.#release, this.#stored, { scopes, lock, ...history });
      this.#confirmedAt = sentAt;
      return true;
    } catch (error) {
      if (!hasStatus(error, 409) && !(hasStatus(error, 404) && this.#stored)) throw error;
      // The conflict may be with this run's own write, repeated after its answer was lost, or with a stranger's label.
      const current = await readRecord(this.#cluster, this.#release);
      if (current.lock?.runId !== this.#claim.runId) return false;
      this.#stored = current.stored;
      return this.#write(scopes, lock, history);
    }
  }

  #lose(cause: string): void {
    this.#lost.abort(new ClusterError(`This run lost the lock on ${releaseKey(this.#release)}: ${cause}.`));
  }
}
