import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterError, messageOf, TimeoutError } from '../errors.ts';
import { hasStatus, ignoring } from '../kube/api-error.ts';
import type { Cluster } from '../kube/cluster.ts';
import type { Request } from '../kube/transport.ts';
import type { Scope } from '../resource/identity.ts';
import { releaseKey, type ReleaseId } from '../resource/marks.ts';
import type { StoredObject } from '../resource/object.ts';
import { RECORD_PREFIX } from '../resource/resource.ts';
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
/** A holder stops writing well before others may take over, so that the two never write at once. */
const TRUST_MS = 15_000;
/** A renewal counts from when it was first sent, so one that outlasted an outage has to be followed by another. */
const MAX_LATE_RENEWALS = 3;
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
  #renewal: Promise<void> | undefined;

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
    // At the transport, since a write may be retried long after it was first allowed.
    cluster.transport.beforeWrite = (request) => lock.#admit(request);
    void lock.#keepRenewing();
    return lock;
  }

  /** Aborts when the lock is lost. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** Throws if the lock is lost. */
  check(): void {
    this.signal.throwIfAborted();
  }

  /** Stops renewing. For the last write of a teardown, which takes the record's namespace away. */
  async letLapse(): Promise<void> {
    this.#released.abort();
    await this.#renewal?.catch(() => {});
  }

  /** Gives the lock back, and narrows the record to `scopes`. If the release `hasEnded`, the record goes too. */
  async release({
    scopes,
    hasEnded,
    ...history
  }: { scopes: readonly Scope[]; hasEnded: boolean } & History): Promise<void> {
    await this.letLapse();
    this.#cluster.transport.beforeWrite = undefined;
    const wasHeld = await this.#write(scopes, undefined, history);
    if (!hasEnded) return;
    const stored = wasHeld ? this.#stored : await this.#recordIfVacant();
    // A conflict means that the next run has taken the record already.
    if (stored) await deleteRecord(this.#cluster, this.#release, stored).catch(ignoring(409));
  }

  /** A release whose answer was lost looks like a lock that was lost. Either way, a record of nothing may go. */
  async #recordIfVacant(): Promise<StoredObject | undefined> {
    const { stored, lock, scopes } = await readRecord(this.#cluster, this.#release);
    return lock === undefined && scopes.length === 0 ? stored : undefined;
  }

  /**
   * Holds a write back until the lock is known to be held. After an outage, or a laptop's sleep, the run goes on if
   * nobody has taken the lock meanwhile. The record's own writes are guarded by its resourceVersion.
   */
  async #admit({ path }: Request): Promise<void> {
    if (path.includes(`/configmaps/${RECORD_PREFIX}`)) return;
    for (let renewals = 0; !this.signal.aborted && Date.now() - this.#confirmedAt > TRUST_MS; renewals++) {
      if (this.#released.signal.aborted || renewals === MAX_LATE_RENEWALS)
        this.#lose('it could not be renewed in time');
      else await this.#renew().catch((error: unknown) => this.#lose(`it could not be renewed. ${messageOf(error)}`));
    }
    this.check();
  }

  async #keepRenewing(): Promise<void> {
    const isDue = (): Promise<boolean> => sleep(RENEW_MS, true, { signal: this.#released.signal }).catch(() => false);
    // A renewal that fails may be made up for by the next. `#admit` knows when it is too late for that.
    while ((await isDue()) && !this.signal.aborted) await this.#renew().catch(() => {});
  }

  /** One at a time, since each is written over the last. */
  #renew(): Promise<void> {
    const renew = async (): Promise<void> => {
      this.#claim = { ...this.#claim, renewals: this.#claim.renewals + 1 };
      if (!(await this.#write(this.#scopes, this.#claim))) this.#lose('another run has taken it');
    };
    return (this.#renewal ??= renew().finally(() => (this.#renewal = undefined)));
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
    const message = `This run lost the lock on ${releaseKey(this.#release)}: ${cause.replace(/\.$/, '')}.`;
    this.#lost.abort(new ClusterError(message));
  }
}
