import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { ClusterError, messageOf } from '../errors.ts';
import { hasStatus, ignoring } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import type { Request } from '../kube/http/transport.ts';
import type { Scope } from '../resource/identity.ts';
import { releaseKey, type ReleaseId } from '../resource/ownership-marks.ts';
import type { Labels } from '../resource/object.ts';
import { RECORD_PREFIX } from '../resource/resource.ts';
import { waitersIn, type QueuePlace } from './queue.ts';
import {
  deleteRecord,
  operator,
  readRecord,
  writeRecord,
  type Arrival,
  type LockHolder,
  type RecordedResults,
  type ReleaseRecord,
} from './record.ts';

const RENEW_MS = 4000;
/** A holder stops writing well before others may take over, so that the two never write at once. */
const TRUST_MS = 15_000;
/** A renewal counts from when it was first sent, so one that outlasted an outage has to be followed by another. */
const MAX_LATE_RENEWALS = 3;
/** Waiting runs and cluster tools annotate the record, and each such write makes the holder's next one conflict. */
const MAX_CONFLICTS = 30;

export interface LockRequest {
  readonly release: ReleaseId;
  /** As it was when the plan was made. */
  readonly record: ReleaseRecord;
  readonly place: QueuePlace;
  readonly scopes: readonly Scope[];
  readonly labels: Labels;
  readonly isDeploy: boolean;
}

/** What a run leaves in the record when it releases the lock. */
export interface FinalRecord extends RecordedResults {
  readonly scopes: readonly Scope[];
  /** The release has been torn down, so the record is deleted. */
  readonly hasEnded: boolean;
}

/** The right to write a release. It is kept in the record, and renewed until it is given back. */
export class Lock {
  readonly #client: Client;
  readonly #request: LockRequest;
  readonly #lost = new AbortController();
  readonly #lapsed = new AbortController();
  #claim: LockHolder;
  #record: ReleaseRecord;
  #arrival: Arrival | undefined;
  #confirmedAt = 0;
  #renewal: Promise<void> | undefined;
  #isGivenBack = false;

  private constructor(client: Client, request: LockRequest) {
    this.#client = client;
    this.#request = request;
    this.#record = request.record;
    this.#claim = { holder: operator(), runId: request.place.runId, renewals: 0 };
  }

  /** Takes the lock and widens the record to `scopes` in one write. Nothing, if another run has got in between. */
  static async take(client: Client, request: LockRequest): Promise<Lock | undefined> {
    const lock = new Lock(client, request);
    client.fence = undefined;
    if (!(await lock.#write(request.scopes, lock.#claim))) return undefined;
    const at = new Date(request.place.arrivalBy(lock.#record.readAt)).toISOString();
    if (request.isDeploy) lock.#arrival = { by: operator(), at };
    // The fence is checked as each attempt is sent, since a write may be retried long after it was first allowed.
    client.fence = (write) => lock.#admit(write);
    void lock.#keepRenewing();
    return lock;
  }

  /** Throws if the server would refuse the write that takes the lock. */
  static async validate(client: Client, request: LockRequest): Promise<void> {
    const lock = new Lock(client, request);
    await lock.#send(request.scopes, lock.#claim, {}, { dryRun: true }).catch(ignoring(409));
  }

  /** Aborts when the lock is lost. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  /** Stops renewing. For the last write of a teardown, which takes the record's namespace away. */
  async letLapse(): Promise<void> {
    this.#lapsed.abort();
    await this.#renewal?.catch(() => {});
  }

  /**
   * Gives the lock back, and narrows the record to `scopes`. If the release `hasEnded`, the record goes too. Writes that
   * are under way finish first, and later ones are refused. False if the lock was no longer this run's.
   */
  async release({ scopes, hasEnded, ...history }: FinalRecord): Promise<boolean> {
    this.#isGivenBack = true;
    await this.#client.writesSettled();
    await this.letLapse();
    const writtenVersions = {
      ...this.#request.record.writtenVersions,
      ...Object.fromEntries(this.#client.writtenVersions),
    };
    const wasHeld = await this.#write(scopes, undefined, { ...history, writtenVersions });
    if (hasEnded) await this.#deleteRecordIfUnused(wasHeld);
    return wasHeld;
  }

  /** Lifts the refusal of writes for the one that has to follow the record's last: deleting the run's own access. */
  async afterRelease<Result>(work: () => Promise<Result>): Promise<Result> {
    const { fence } = this.#client;
    this.#client.fence = undefined;
    return work().finally(() => (this.#client.fence = fence));
  }

  /** A release whose answer was lost looks like a lock that was lost. Either way, a record of nothing may go. */
  async #deleteRecordIfUnused(wasHeld: boolean): Promise<void> {
    const { release } = this.#request;
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const record = wasHeld && conflicts === 0 ? this.#record : await readRecord(this.#client, release);
      const { stored, lock, scopes } = record;
      // The queue is in the record, so it stays for the runs that are waiting.
      if (!stored || lock || scopes.length > 0 || waitersIn(record).length > 0) return;
      const isDeleted = await deleteRecord(this.#client, release, stored).then(() => true, ignoring(409));
      if (isDeleted) return;
    }
  }

  /**
   * Holds a write back until the lock is known to be held. After an outage, or a laptop's sleep, the run goes on if
   * nobody has taken the lock meanwhile. The record's own writes are guarded by its resourceVersion.
   */
  async #admit({ path }: Request): Promise<void> {
    if (path.includes(`/configmaps/${RECORD_PREFIX}`) || (this.#isGivenBack && path.includes('dryRun=All'))) return;
    const isUnconfirmed = (): boolean => Date.now() - this.#confirmedAt > TRUST_MS;
    for (let renewals = 0; !this.signal.aborted && !this.#isGivenBack && isUnconfirmed(); renewals++) {
      if (this.#lapsed.signal.aborted || renewals === MAX_LATE_RENEWALS) this.#lose('it could not be renewed in time');
      else await this.#renew().catch((error: unknown) => this.#lose(`it could not be renewed. ${messageOf(error)}`));
    }
    this.signal.throwIfAborted();
    if (this.#isGivenBack) throw new ClusterError('The run has ended, and has given back its lock.');
  }

  async #keepRenewing(): Promise<void> {
    const isDue = (): Promise<boolean> => sleep(RENEW_MS, true, { signal: this.#lapsed.signal }).catch(() => false);
    // A renewal that fails may be made up for by the next. `#admit` knows when it is too late for that.
    while ((await isDue()) && !this.signal.aborted) await this.#renew().catch(() => {});
  }

  /** One at a time, since each is written over the last. */
  #renew(): Promise<void> {
    const renew = async (): Promise<void> => {
      this.#claim = { ...this.#claim, renewals: this.#claim.renewals + 1 };
      if (!(await this.#write(this.#request.scopes, this.#claim))) this.#lose('another run has taken it');
    };
    return (this.#renewal ??= renew().finally(() => (this.#renewal = undefined)));
  }

  /** False if the record is no longer this run's to write. */
  async #write(
    scopes: readonly Scope[],
    lock: LockHolder | undefined,
    history: RecordedResults = {},
  ): Promise<boolean> {
    const { release } = this.#request;
    for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
      const sentAt = Date.now();
      try {
        this.#record = await this.#send(scopes, lock, history);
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

  /** A conflict may be with this run's own write, repeated after its answer was lost, or with a mere annotation. */
  #mayWriteOver(current: ReleaseRecord, lock: LockHolder | undefined): boolean {
    if (current.lock?.runId === this.#claim.runId) return true;
    const isReleasedAlready = !lock && !current.lock && current.lastRunId === this.#claim.runId;
    if (this.#confirmedAt > 0) return isReleasedAlready;
    const [now, planned] = [current.stored, this.#request.record.stored];
    const isAsPlanned = now !== undefined && now.metadata.uid === planned?.metadata.uid;
    return isAsPlanned && isDeepStrictEqual(now.data, planned.data) && !this.#request.place.blockerIn(current);
  }

  #send(
    scopes: readonly Scope[],
    lock: LockHolder | undefined,
    history: RecordedResults,
    options = {},
  ): Promise<ReleaseRecord> {
    const { release, place, labels } = this.#request;
    const content = { scopes, lock, lastRunId: place.runId, lastArrival: this.#arrival, ...history };
    const metadata = { labels, annotations: place.annotationsOnceServed(this.#record) };
    return writeRecord(this.#client, release, { previous: this.#record.stored, content, metadata }, options);
  }

  #lose(cause: string): void {
    const message = `This run lost the lock on ${releaseKey(this.#request.release)}: ${cause.replace(/\.$/, '')}.`;
    this.#lost.abort(new ClusterError(message));
  }
}
