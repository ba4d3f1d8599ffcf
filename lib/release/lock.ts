import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { ClusterError, messageOf } from '../errors.ts';
import { hasStatus, ignoring } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import type { Request } from '../kube/http/transport.ts';
import type { UnfinishedHooks } from '../resource/hooks.ts';
import type { Scope } from '../resource/identity.ts';
import type { Labels } from '../resource/object.ts';
import { type ReleaseId, releaseKey } from '../resource/ownership-marks.ts';
import { RECORD_PREFIX } from '../resource/resource.ts';
import { type QueuePlace, waitersIn } from './queue.ts';
import {
  type Arrival,
  deleteRecord,
  type LockHolder,
  readRecord,
  type RecordedResults,
  type ReleaseRecord,
  userAtHost,
  writeRecord,
} from './record.ts';
import type { RevisionIndex } from './revision-index.ts';

const RENEW_MS = 4000;
/** How long a renewal permits writes. It ends well before the lock goes stale, so two runs never write at once. */
const TRUST_MS = 15_000;
/** A renewal is dated from when it was first sent, so one that was delayed by an outage must be followed by another. */
const MAX_LATE_RENEWALS = 3;
/** Waiting runs and cluster tools annotate the record, and each annotation makes the holder's next write conflict. */
const MAX_CONFLICTS = 30;

export interface LockRequest {
  readonly release: ReleaseId;
  /** The record as it was when the plan was made. */
  readonly record: ReleaseRecord;
  readonly place: QueuePlace;
  readonly scopes: readonly Scope[];
  readonly labels: Labels;
  readonly isDeploy: boolean;
  /** The list of revisions that the record has while this run holds the lock. */
  readonly history: RevisionIndex | undefined;
  readonly unfinishedHooks: UnfinishedHooks | undefined;
}

/** What a run leaves in the record when it releases the lock. */
export interface FinalRecord extends RecordedResults {
  readonly scopes: readonly Scope[];
  /** The release has been torn down, so the record is deleted. */
  readonly hasEnded: boolean;
}

/** The exclusive right to write a release. It is stored in the record, and renewed until it is released. */
export class Lock {
  readonly #client: Client;
  readonly #request: LockRequest;
  readonly #lost = new AbortController();
  readonly #lapsed = new AbortController();
  #holder: LockHolder;
  #record: ReleaseRecord;
  #arrival: Arrival | undefined;
  #confirmedAt = 0;
  #renewal: Promise<void> | undefined;
  #isReleased = false;

  private constructor(client: Client, request: LockRequest) {
    this.#client = client;
    this.#request = request;
    this.#record = request.record;
    this.#holder = { holder: userAtHost(), runId: request.place.runId, renewals: 0 };
  }

  /** Takes the lock and sets the record's scopes in one write. Returns undefined if another run got there first. */
  static async take(client: Client, request: LockRequest): Promise<Lock | undefined> {
    const lock = new Lock(client, request);
    client.fence = undefined;
    if (!(await lock.#write(request.scopes, lock.#holder))) return undefined;
    const at = new Date(request.place.arrivalOnServerClock(lock.#record)).toISOString();
    if (request.isDeploy) lock.#arrival = { by: userAtHost(), at };
    // The fence is checked as each attempt is sent, since a write may be retried long after it was first allowed.
    client.fence = (write) => lock.#checkHeldFor(write);
    void lock.#keepRenewing();
    return lock;
  }

  /** Dry-runs the write that takes the lock, and throws if the server rejects it. */
  static async validate(client: Client, request: LockRequest): Promise<void> {
    const lock = new Lock(client, request);
    await lock.#send(request.scopes, lock.#holder, {}, { dryRun: true }).catch(ignoring(409));
  }

  /** Aborts when the lock is lost. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** Stops renewing the lock. A teardown calls this before it deletes the Namespace that holds the record. */
  async stopRenewing(): Promise<void> {
    this.#lapsed.abort();
    await this.#renewal?.catch(() => {});
  }

  /**
   * Releases the lock and writes the final record, or deletes the record if the release `hasEnded`. Writes in progress
   * finish first, and later ones throw. Returns false if this run no longer held the lock.
   */
  async release({ scopes, hasEnded, ...results }: FinalRecord): Promise<boolean> {
    this.#isReleased = true;
    await this.#client.writesSettled();
    await this.stopRenewing();
    const writtenVersions = {
      ...this.#request.record.writtenVersions,
      ...Object.fromEntries(this.#client.writtenVersions),
    };
    const wasHeld = await this.#write(scopes, undefined, { ...results, writtenVersions });
    if (hasEnded) await this.#deleteRecordIfUnused(wasHeld);
    return wasHeld;
  }

  /** Runs `work` with writes allowed although the lock is released. Only deleting the run's own access needs this. */
  async afterRelease<Result>(work: () => Promise<Result>): Promise<Result> {
    const { fence } = this.#client;
    this.#client.fence = undefined;
    return work().finally(() => (this.#client.fence = fence));
  }

  /**
   * Deletes the record if it has no scopes, lock or waiters. This is tried even if the lock seems lost, because a lost
   * response to the unlocking write looks the same.
   */
  async #deleteRecordIfUnused(wasHeld: boolean): Promise<void> {
    const { release } = this.#request;
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const record = wasHeld && conflicts === 0 ? this.#record : await readRecord(this.#client, release);
      const { stored, lock, scopes } = record;
      // The queue is stored in the record, so keep the record while runs are waiting.
      if (!stored || lock || scopes.length > 0 || waitersIn(record).length > 0) return;
      const isDeleted = await deleteRecord(this.#client, release, stored).then(() => true, ignoring(409));
      if (isDeleted) return;
    }
  }

  /**
   * Delays a write until the lock is known to be held, and throws if it is not. After an outage or a laptop's sleep,
   * the run continues if nobody has taken the lock. Writes to the record itself rely on its resourceVersion instead.
   */
  async #checkHeldFor({ path }: Request): Promise<void> {
    if (path.includes(`/configmaps/${RECORD_PREFIX}`) || (this.#isReleased && path.includes('dryRun=All'))) return;
    const isUnconfirmed = (): boolean => Date.now() - this.#confirmedAt > TRUST_MS;
    for (let renewals = 0; !this.signal.aborted && !this.#isReleased && isUnconfirmed(); renewals++) {
      if (this.#lapsed.signal.aborted || renewals === MAX_LATE_RENEWALS) this.#lose('it could not be renewed in time');
      else await this.#renew().catch((error: unknown) => this.#lose(`it could not be renewed. ${messageOf(error)}`));
    }
    this.signal.throwIfAborted();
    if (this.#isReleased) throw new ClusterError('The run has ended, and has released its lock.');
  }

  async #keepRenewing(): Promise<void> {
    const isDue = (): Promise<boolean> => sleep(RENEW_MS, true, { signal: this.#lapsed.signal }).catch(() => false);
    // Ignore a failed renewal, since the next may succeed. `#checkHeldFor` stops writes if too many have failed.
    while ((await isDue()) && !this.signal.aborted) await this.#renew().catch(() => {});
  }

  /** Renews the lock. Concurrent calls share one request, because each write needs the previous resourceVersion. */
  #renew(): Promise<void> {
    const renew = async (): Promise<void> => {
      this.#holder = { ...this.#holder, renewals: this.#holder.renewals + 1 };
      if (!(await this.#write(this.#request.scopes, this.#holder))) this.#lose('another run has taken it');
    };
    return (this.#renewal ??= renew().finally(() => (this.#renewal = undefined)));
  }

  /** Writes the record, retrying harmless conflicts. Returns false if another run has taken it over. */
  async #write(
    scopes: readonly Scope[],
    lock: LockHolder | undefined,
    results: RecordedResults = {},
  ): Promise<boolean> {
    const { release } = this.#request;
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const sentAt = Date.now();
      try {
        this.#record = await this.#send(scopes, lock, results);
        this.#confirmedAt = sentAt;
        return true;
      } catch (error) {
        if (!hasStatus(error, 409) && !(hasStatus(error, 404) && this.#record.stored)) throw error;
      }
      const current = await readRecord(this.#client, release);
      if (!this.#mayWriteOver(current, lock)) return false;
      this.#record = current;
    }
    throw new ClusterError(`Something keeps changing the record of ${releaseKey(release)}, so davit can't write it.`);
  }

  /**
   * Checks whether a conflict is harmless: it came from this run's own write, retried after a lost response, or from
   * someone who only changed the record's metadata.
   */
  #mayWriteOver(current: ReleaseRecord, lock: LockHolder | undefined): boolean {
    if (current.lock?.runId === this.#holder.runId) return true;
    const isReleasedAlready = !lock && !current.lock && current.lastRunId === this.#holder.runId;
    if (this.#confirmedAt > 0) return isReleasedAlready;
    const [now, planned] = [current.stored, this.#request.record.stored];
    const isAsPlanned = now !== undefined && now.metadata.uid === planned?.metadata.uid;
    return isAsPlanned && isDeepStrictEqual(now.data, planned.data) && !this.#request.place.blockerIn(current);
  }

  #send(
    scopes: readonly Scope[],
    lock: LockHolder | undefined,
    results: RecordedResults,
    options = {},
  ): Promise<ReleaseRecord> {
    const { release, place, labels, history, unfinishedHooks } = this.#request;
    const content = {
      scopes,
      lock,
      lastRunId: place.runId,
      lastArrival: this.#arrival,
      history,
      unfinishedHooks,
      ...results,
    };
    const metadata = { labels, annotations: place.annotationsAfterLeaving(this.#record) };
    return writeRecord(this.#client, release, { previous: this.#record.stored, content, metadata }, options);
  }

  #lose(cause: string): void {
    const message = `This run lost the lock on ${releaseKey(this.#request.release)}: ${cause.replace(/\.$/, '')}.`;
    this.#lost.abort(new ClusterError(message));
  }
}
