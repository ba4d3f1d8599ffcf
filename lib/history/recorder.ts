import { setImmediate } from 'node:timers/promises';
import type { Outcome } from '../events.ts';
import type { Client } from '../kube/client.ts';
import { secretsCreatedBy } from '../plan/apply/secret-quota.ts';
import {
  lastSuccessIn,
  type RevisionEntry,
  type RevisionIndex,
  withinLimit,
  withInterruptions,
} from '../release/revision-index.ts';
import { identityKey, isNamespace } from '../resource/identity.ts';
import { failureFrom, type Session } from '../session.ts';
import { retry, TRY_AGAIN } from '../util/retry.ts';
import { contentOf, isNeverRestored, membersLeftAlone, type RevisionContent } from './content.ts';
import {
  baseRevisionOf,
  changesRelease,
  endsHistory,
  historyLimitOf,
  nextEntryFor,
  type PlanWithHistory,
  storesRevision,
  withRollbackMarks,
} from './next-revision.ts';
import { isOverQuota, secretsToFree } from './quota.ts';
import { RevisionStore } from './store.ts';

/** How long a ResourceQuota may take to notice that Secrets have been deleted. */
const QUOTA_UPDATE_MS = 5000;

/**
 * Keeps a release's history during one run. It stores the run's revision and deletes old ones beside the rollout.
 * None of that can fail the run: whatever goes wrong here is a warning.
 */
export class HistoryRecorder {
  readonly #session: Session;
  readonly #plan: PlanWithHistory;
  readonly #client: Client;
  readonly #store: RevisionStore;
  readonly #limit: number;
  #revisions: readonly RevisionEntry[];
  /** This run's revision. Undefined if it has none, or that could not be stored. */
  #entry: RevisionEntry | undefined;
  #background: Promise<unknown> = Promise.resolve();
  #freeingQuota: Promise<boolean> | undefined;

  constructor(session: Session, plan: PlanWithHistory) {
    const { index } = plan.history;
    this.#session = session;
    this.#plan = plan;
    // A client of its own keeps these writes out of the versions that the record notes for the members.
    this.#client = session.client.forRelease(session.warn);
    this.#store = new RevisionStore(this.#client, plan.policy.release);
    this.#limit = historyLimitOf(plan);
    this.#revisions = withRollbackMarks(withInterruptions(index?.revisions ?? [], { isLocked: false }), plan.policy);
    this.#entry = index && storesRevision(plan) ? nextEntryFor(plan, index) : undefined;
    if (this.#entry) this.#revisions = withinLimit([...this.#revisions, this.#entry], this.#limit);
  }

  /** The index as the record is to have it at this moment. */
  get index(): RevisionIndex | undefined {
    const { index } = this.#plan.history;
    if (index === undefined || (this.#revisions.length === 0 && endsHistory(this.#plan.policy))) return undefined;
    // A run that has been undone leaves the release as it was, and so does one that changes nothing.
    const isUnchanged = this.#entry ? this.#entry.isUndone : !changesRelease(this.#plan);
    const isCurrent = isUnchanged ? index.isCurrent : this.#entry !== undefined;
    return { revisions: this.#revisions, isCurrent, limit: this.#limit };
  }

  /** Starts storing the revision. Call this once the lock is held. */
  start(): void {
    const { history, policy } = this.#plan;
    this.#client.fence = this.#session.client.fence;
    if (history.failure && policy.mode === 'deploy') this.#warnNotStored(history.failure);
    if (this.#entry && history.index) this.#background = this.#storeAndTrim(this.#entry, history.index);
    // `finish` reports a bug. Until then, it must not count as an unhandled rejection.
    this.#background.catch(() => {});
  }

  /** Waits for the revision to be stored, and notes the run's result. Returns the revision's number, if it has one. */
  async finish(outcome: Outcome): Promise<number | undefined> {
    await this.#background;
    if (endsHistory(this.#plan.policy)) await this.#deleteAllAfter(outcome);
    if (this.#entry === undefined) return undefined;

    const entry = { ...this.#entry, result: outcome.status, isUndone: this.#isUndone(outcome) || undefined };
    // A rollback that has been undone has not gone back from anything.
    const earlier = this.#plan.history.index?.revisions ?? [];
    const revisions = this.#revisions.map((other) => {
      if (other === this.#entry) return entry;
      return entry.isUndone
        ? { ...other, isRolledBack: earlier.find(({ id }) => id === other.id)?.isRolledBack }
        : other;
    });
    this.#entry = entry;
    // An old revision may have been kept only because it was the last success.
    this.#revisions = withinLimit(revisions, this.#limit);
    if (this.#revisions.length < revisions.length) await this.#deleteUnlisted();
    return entry.number;
  }

  /** Deletes revisions, so that a ResourceQuota has room for the Secrets that the plan creates. It does so only once. */
  readonly freeSecretQuota = (): Promise<boolean> => (this.#freeingQuota ??= this.#deleteForQuota());

  async #storeAndTrim(entry: RevisionEntry, index: RevisionIndex): Promise<void> {
    // The deploy's first writes go out before the time that serialising takes.
    await setImmediate();
    const { addSecrets, addSecretValues, secretsIn } = this.#session;
    const base = await this.#readBase(index);
    addSecrets(base?.objects.map(({ body }) => body) ?? []);
    addSecretValues(base?.secretTexts ?? []);
    const trimming = index.revisions.length > 0 ? this.#trim() : Promise.resolve(false);
    await Promise.all([this.#write(entry, contentOf(this.#plan, base, secretsIn), trimming), trimming]);
  }

  /** Deletes the revisions that are over the limit, or crowd a ResourceQuota. Returns whether it has made room. */
  async #trim(): Promise<boolean> {
    const [excess = 0, hasDeleted] = await Promise.all([
      this.#attempt(
        () => secretsToFree(this.#client, this.#plan.policy.release.namespace),
        () => {},
      ),
      this.#deleteUnlisted(),
    ]);
    const lastSuccess = lastSuccessIn(this.#revisions);
    const crowding = this.#revisions.filter((entry) => entry !== this.#entry && entry !== lastSuccess).slice(0, excess);
    if (crowding.length === 0) return hasDeleted;
    this.#drop(crowding);
    return this.#deleteUnlisted();
  }

  async #readBase(index: RevisionIndex): Promise<RevisionContent | undefined> {
    const base = baseRevisionOf(index);
    const leavesAnythingAlone = this.#plan.excluded.length > 0 || membersLeftAlone(this.#plan).length > 0;
    if (base === undefined || !leavesAnythingAlone) return undefined;
    return this.#attempt(
      () => this.#store.read(base),
      (cause) => this.#session.warn(`The new revision has only the objects that this run deploys. ${cause}`),
    );
  }

  async #write(entry: RevisionEntry, content: RevisionContent, hasMadeRoom: Promise<boolean>): Promise<void> {
    const deadline = Date.now() + QUOTA_UPDATE_MS;
    const retryOrThrow = async (error: unknown): Promise<typeof TRY_AGAIN> => {
      if (isOverQuota(error) && (await hasMadeRoom) && Date.now() < deadline) return TRY_AGAIN;
      throw error;
    };
    const write = (): Promise<void | typeof TRY_AGAIN> =>
      this.#store.write(entry, this.#revisions, content, this.#plan.policy.recordLabels).catch(retryOrThrow);
    await this.#attempt(
      () => retry({ delayMs: 25, maxDelayMs: 500, signal: this.#session.signal }, write),
      (cause) => {
        this.#drop([entry]);
        this.#warnNotStored(cause);
      },
    );
    // Some of its parts may have been written. They would use up the quota for nothing.
    if (this.#entry === undefined) await this.#deleteUnlisted(() => {});
  }

  /** Deletes the Secrets of the revisions that the index no longer lists. Returns whether there were any. */
  async #deleteUnlisted(
    onFailure = (cause: string): void => this.#session.warn(`Old revisions were not deleted: ${cause}`),
  ): Promise<boolean> {
    const deleted = await this.#attempt(async () => {
      const secrets = await this.#store.listSecrets();
      const unlisted = secrets.filter((secret) => !this.#revisions.some((entry) => this.#store.holds(entry, secret)));
      await this.#store.delete(unlisted);
      return unlisted;
    }, onFailure);
    return deleted !== undefined && deleted.length > 0;
  }

  /** A teardown that fails keeps the history, since a rollback may be the way to recover. */
  async #deleteAllAfter({ status, removals }: Outcome): Promise<void> {
    const { policy, history } = this.#plan;
    if (status !== 'succeeded') return;
    const isNamespaceGone = removals.some(
      ({ id, fate }) => fate === 'pruned' && isNamespace(id, policy.release.namespace),
    );
    const mayHaveSecrets = this.#revisions.length > 0 || history.failure === undefined;
    this.#revisions = [];
    if (mayHaveSecrets && !isNamespaceGone) await this.#deleteUnlisted();
  }

  async #deleteForQuota(): Promise<boolean> {
    await this.#background;
    const lastSuccess = lastSuccessIn(this.#revisions);
    // The oldest go first, and the last success only if nothing else is left.
    const candidates = this.#revisions.toSorted((a, b) => Number(a === lastSuccess) - Number(b === lastSuccess));
    const dropped = candidates.slice(0, secretsCreatedBy(this.#plan.steps));
    if (dropped.length === 0) return false;
    const numbers = dropped.map(({ number }) => number).join(', ');
    this.#session.warn(
      `A ResourceQuota has no room for this run's Secrets, so davit deletes these revisions: ${numbers}.`,
    );
    this.#drop(dropped);
    await this.#deleteUnlisted();
    return true;
  }

  #drop(entries: readonly RevisionEntry[]): void {
    this.#revisions = this.#revisions.filter((entry) => !entries.includes(entry));
    if (this.#entry && entries.includes(this.#entry)) this.#entry = undefined;
  }

  /** Checks whether `--rollback-on-failure` took back everything that `rollback` could restore. */
  #isUndone({ rollback }: Outcome): boolean {
    const neverRestored = new Set(this.#plan.steps.filter(isNeverRestored).map(({ id }) => identityKey(id)));
    return (
      rollback?.every(
        ({ id, fate }) => fate === 'restored' || fate === 'removed' || neverRestored.has(identityKey(id)),
      ) ?? false
    );
  }

  #warnNotStored(cause: string): void {
    const advice = 'To deploy without history, pass --history-limit 0.';
    this.#session.warn(`No revision is stored for this run: ${cause.replace(/\.$/, '')}. ${advice}`);
  }

  async #attempt<Result>(work: () => Promise<Result>, onFailure: (cause: string) => void): Promise<Result | undefined> {
    try {
      return await work();
    } catch (error) {
      onFailure(failureFrom(error, this.#session).detail);
      return undefined;
    }
  }
}
