import type { RemovalResult } from '../../events.ts';
import { retryingConflicts } from '../../kube/retry-on-conflict.ts';
import { MAX_SINGLE_READS } from '../../observe/list-queries.ts';
import { cachedLookups } from '../../observe/lookups.ts';
import { letGoPatch } from '../../ownership/transfer.ts';
import { uidOf } from '../../plan/prune/cascade.ts';
import { lookupsFor, pruneEvaluator } from '../../plan/prune/evaluate.ts';
import { mayGrantAccess } from '../../plan/prune/own-access.ts';
import { retainAccessIfNeeded, retainNamespaceIfNeeded } from '../../plan/prune/teardown.ts';
import { isPrepared, targetsNeedingPatch } from '../../plan/retirement/targets.ts';
import type { Decision, EarlierTask, Plan, Removal, Step } from '../../plan/types.ts';
import { identityKey } from '../../resource/identity.ts';
import { isMember } from '../../resource/ownership-marks.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { waitUntilTaskStops } from '../../rollout/waits.ts';
import { failureFrom } from '../../session.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import { groupBy } from '../../util/group-by.ts';
import { NOT_PREPARED, prepareTarget } from '../../write/retirement-patch.ts';
import type { ExecutionContext } from '../context.ts';
import { isSettled } from '../outcome.ts';
import { remove, reread } from './delete.ts';
import { findOwnAccess, prepareOwnAccess } from './own-access.ts';

/** Evaluates the guards again for an object that has changed since its phase was evaluated. */
type Reevaluate = (removal: Removal) => Decision;

/** The fate that is reported once each decision has been carried out. */
const REPORTED_FATES = {
  prune: 'pruned',
  retain: 'retained',
  'let-go': 'let-go',
  waiting: 'waiting',
  unknown: 'failed',
} as const;

/**
 * Deletes the objects that are no longer in the templates. It evaluates the guards again just before deleting, so it
 * may delete less than the plan says, but never more.
 */
export class Pruner {
  readonly #context: ExecutionContext;
  readonly #plan: Plan;
  readonly #candidateKeys: ReadonlySet<string>;
  readonly #runCachedLookups: ReturnType<typeof cachedLookups>;
  readonly #results = new Map<string, RemovalResult>();
  readonly #rereads = new Map<string, Promise<LiveObject | undefined>>();
  readonly #taskWaits = new Map<EarlierTask, Promise<void>>();

  constructor(context: ExecutionContext, plan: Plan) {
    this.#context = context;
    this.#plan = plan;
    this.#runCachedLookups = cachedLookups(context.client, context.discovery);
    this.#candidateKeys = new Set(plan.removals.map(({ id }) => identityKey(id)));
  }

  /** Applies each Retirement's `prepare` patch to its targets. Returns whether all of the patches succeeded. */
  async prepare(): Promise<boolean> {
    const results = await mapConcurrently(targetsNeedingPatch(this.#plan.removals), async (target) => {
      try {
        this.#context.checkMayWrite();
        await prepareTarget(this.#context.client, target);
        this.#context.emit({ type: 'prepared', id: target.id, retirement: target.retirement?.name ?? '' });
        return true;
      } catch (error) {
        this.#record(this.#failureResult(target, error));
        return false;
      }
    });
    return results.every(Boolean);
  }

  /** Waits for the tasks of earlier deploys that must finish before this step is written. */
  async waitForEarlierTasks(step: Step): Promise<void> {
    const tasks = this.#plan.earlierTasks.filter(({ phase }) => step.isTask || phase < step.phase);
    await Promise.all(tasks.map((task) => this.#taskWaits.getOrInsertComputed(task, () => this.#waitForTask(task))));
  }

  /** Prunes the objects that block this phase's writes. Returns whether all of them were deleted. */
  async pruneBefore(phase: number): Promise<boolean> {
    const { client, discovery } = this.#context;
    const blockers = this.#pending().filter(({ earlyPhase }) => earlyPhase === phase);
    if (blockers.length === 0) return true;
    const unwritten = this.#plan.steps.filter((step) => step.phase >= phase && step.action !== 'none');
    // Use a separate cache: the final prune must not reuse lists from before the deploy's writes.
    const runCachedLookups = cachedLookups(client, discovery);
    const { evaluated, reevaluate } = await this.#evaluateNow(blockers, runCachedLookups, this.#pending(), unwritten);
    const results = await this.#carryOutAll(evaluated, reevaluate);
    return results.every(({ fate }) => fate === 'pruned');
  }

  /**
   * Requests the lists that the guards will need. They are used only if the prune starts while they are still cached.
   */
  prefetchLookups(): void {
    const toDelete = this.#pending().filter(({ fate }) => fate === 'prune');
    if (toDelete.length > 0) this.#runCachedLookups(toDelete.flatMap(lookupsFor)).catch(() => {});
    // The rollout may have changed the status of these, and a deletion of the planned version would then conflict.
    const withStatus = toDelete.filter(({ api, retirement }) => api.hasStatus && !retirement);
    for (const removal of withStatus.length <= MAX_SINGLE_READS ? withStatus : [])
      this.#rereads.set(
        uidOf(removal),
        reread(this.#context, removal).catch(() => undefined),
      );
  }

  /**
   * Prunes everything except the objects that grant this run its access, which it still needs to write the record.
   * Those are prepared for deletion, and returned. `afterMembers` runs before the release's Namespace is deleted, and
   * stops the prune if it returns false.
   */
  async pruneAllButOwnAccess(afterMembers: () => Promise<boolean>): Promise<Removal[]> {
    const pending = this.#pending().filter(({ fate, retirement }) => fate === 'prune' && !retirement);
    let access: Removal[] = [];
    try {
      access = await findOwnAccess(this.#context, pending);
    } catch (error) {
      for (const removal of pending.filter(mayGrantAccess)) this.#record(this.#failureResult(removal, error));
      return [];
    }
    const isComplete = (await this.prune(new Set(access), afterMembers)) && (await afterMembers());
    return isComplete && access.length > 0 ? this.#prepareOwnAccess(access) : [];
  }

  /**
   * Prunes in reverse phase order, and returns whether every phase completed. It stops after a phase in which a
   * deletion failed or is stuck, because the next phase may delete the operator that has to finish it.
   */
  async prune(except: ReadonlySet<Removal> = new Set(), beforeNamespace?: () => Promise<boolean>): Promise<boolean> {
    const pending = this.#pending();
    this.#context.emit({ type: 'stage', stage: 'prune' });
    if (pending.length > 0) this.#context.emit({ type: 'pruning' });
    const phases = groupBy(
      pending.filter((removal) => !except.has(removal)),
      ({ phase }) => phase,
    );
    for (const [, removals] of [...phases].sort(([a], [b]) => b - a)) {
      if (removals.some(({ endsRelease }) => endsRelease) && (await beforeNamespace?.()) === false) return false;
      const { evaluated, reevaluate } = await this.#evaluateNow(removals);
      const results = await this.#carryOutAll(evaluated, reevaluate);
      if (!results.every(isSettled)) return false;
    }
    return true;
  }

  results(): RemovalResult[] {
    return this.#plan.removals.map(
      ({ id }) => this.#results.get(identityKey(id)) ?? { id, fate: 'unfinished', detail: 'not started' },
    );
  }

  /**
   * Waits for an earlier deploy's task to finish. If the task is leaving and never started, it is deleted now, so that
   * it can't start alongside the new one.
   */
  async #waitForTask(task: EarlierTask): Promise<void> {
    const { client, discovery, signal } = this.#context;
    const { hasStarted } = await waitUntilTaskStops(this.#context, task, {
      timeoutSeconds: task.timeoutSeconds,
      signal,
    });
    const removal = this.#plan.removals.find(({ id }) => identityKey(id) === identityKey(task.id));
    if (hasStarted || removal?.fate !== 'prune') return;
    // Use a separate cache: the final prune must not reuse lists from before the deploy's writes.
    const { evaluated, reevaluate } = await this.#evaluateNow([removal], cachedLookups(client, discovery), [removal]);
    for (const each of evaluated) this.#record(await this.#carryOut(each, reevaluate));
  }

  /** Returns the planned removals that have no result yet. */
  #pending(): Removal[] {
    return this.#plan.removals.filter(({ id }) => !this.#results.has(identityKey(id)));
  }

  /**
   * Evaluates the guards for `removals` against the current state of the cluster. The `pending` removals are evaluated
   * with them, because some objects can only be deleted together. `unwritten` has the steps still to be written.
   */
  async #evaluateNow(
    removals: readonly Removal[],
    runCachedLookups = this.#runCachedLookups,
    pending = this.#pending(),
    unwritten: readonly Step[] = [],
  ): Promise<{ evaluated: Removal[]; reevaluate: Reevaluate }> {
    const { policy, wanted, steps, unwrittenMembers: members } = this.#plan;
    // The deploy may have made ready the successor that a Retirement's target was waiting for.
    const hasDeployed = steps.some(({ action }) => action !== 'none');
    const mayBeDeleted = ({ fate }: Removal): boolean => fate === 'prune' || (fate === 'waiting' && hasDeployed);
    const candidates = removals.some(mayBeDeleted) ? pending.filter(mayBeDeleted) : [];
    const lookupResults = await runCachedLookups(candidates.flatMap(lookupsFor));
    const rewrittenKeys = new Set(unwritten.map(({ id }) => identityKey(id)));
    const evaluate = pruneEvaluator({
      policy,
      wanted,
      members,
      lookupResults,
      candidateKeys: this.#candidateKeys,
      rewrittenKeys,
    });
    const pruned = this.#plan.removals.filter(({ id }) => this.#results.get(identityKey(id))?.fate === 'pruned');
    const decisions = new Map(evaluate(candidates, pruned.map(uidOf)).map((removal) => [uidOf(removal), removal]));
    const toDelete = [...pruned, ...[...decisions.values()].filter(({ fate }) => fate === 'prune')].map(uidOf);
    return {
      evaluated: removals.map((removal) =>
        retainNamespaceIfNeeded(decisions.get(uidOf(removal)) ?? removal, this.#isAnyRetained(), this.#plan),
      ),
      reevaluate: (removal) => evaluate([removal], toDelete)[0] ?? removal,
    };
  }

  #isAnyRetained(): boolean {
    return [...this.#results.values()].some(({ fate }) => fate === 'retained');
  }

  /** Evaluates the objects that grant this run's access, and prepares and returns those that can be deleted. */
  async #prepareOwnAccess(access: readonly Removal[]): Promise<Removal[]> {
    try {
      // These are deleted later without another check, so read and evaluate their current versions now.
      const found = await mapConcurrently(access, async (removal) => {
        const live = await reread(this.#context, removal);
        if (live === undefined) this.#record({ id: removal.id, fate: 'pruned', detail: '' });
        return live ? [{ ...removal, object: live.object }] : [];
      });
      const current = found.flat();
      const { evaluated, reevaluate } = await this.#evaluateNow(current, this.#runCachedLookups, current);
      const isAnyStaying = this.#isAnyRetained() || evaluated.some(({ fate }) => fate !== 'prune' && fate !== 'let-go');
      const final = evaluated.map((removal) => retainAccessIfNeeded(removal, isAnyStaying, this.#plan));
      for (const staying of final.filter(({ fate }) => fate !== 'prune'))
        this.#record(await this.#carryOut(staying, reevaluate));
      const toDelete = final.filter(({ fate }) => fate === 'prune');
      this.#context.checkMayWrite();
      await prepareOwnAccess(this.#context, toDelete);
      return toDelete;
    } catch (error) {
      for (const removal of this.#pending()) this.#record(this.#failureResult(removal, error));
      return [];
    }
  }

  #failureResult({ id }: Removal, error: unknown): RemovalResult {
    const { state, detail } = failureFrom(error, this.#context);
    return { id, fate: state, detail };
  }

  #carryOutAll(removals: readonly Removal[], reevaluate: Reevaluate): Promise<RemovalResult[]> {
    return mapConcurrently(removals, async (removal) => {
      const attempt = this.#carryOut(removal, reevaluate);
      return this.#record(await attempt.catch((error: unknown) => this.#failureResult(removal, error)));
    });
  }

  async #carryOut(removal: Removal, reevaluate: Reevaluate): Promise<RemovalResult> {
    const changedDecision = removal.fate === 'prune' ? await this.#delete(removal, reevaluate) : undefined;
    const { fate, reason } = changedDecision ?? removal;
    if (fate === 'let-go') await this.#letGo(removal);
    return { id: removal.id, fate: REPORTED_FATES[fate], detail: reason };
  }

  /** Deletes an object. If it has changed since it was evaluated and must now stay, returns that decision instead. */
  async #delete(removal: Removal, reevaluate: Reevaluate): Promise<Decision | undefined> {
    const checkBeforeDelete = ({ object }: LiveObject): Decision | undefined => {
      const current = { ...removal, object };
      const isUnchanged = object.metadata.resourceVersion === removal.object.metadata.resourceVersion;
      const decision = isUnchanged ? removal : reevaluate(current);
      if (decision.fate !== 'prune') return decision;
      return isPrepared(current) ? undefined : { fate: 'unknown', reason: NOT_PREPARED };
    };
    const { retirement, timeoutSeconds, endsRelease } = removal;
    const live = retirement
      ? await reread(this.#context, removal)
      : ((await this.#rereads.get(uidOf(removal))) ?? removal);
    if (endsRelease) await this.#context.stopRenewingLock();
    const deletion = {
      timeoutSeconds,
      propagation: 'Background',
      checkBeforeDelete,
      finalizers: retirement?.removeFinalizers,
    } as const;
    return live && remove(this.#context, live, deletion);
  }

  /** Removes davit's ownership marks from a member, and leaves it in the cluster. */
  #letGo(member: LiveObject): Promise<void> {
    return retryingConflicts(async () => {
      const live = await reread(this.#context, member);
      if (live === undefined || !isMember(live, this.#plan.policy.release)) return;
      this.#context.checkMayWrite();
      await this.#context.client.patch(live, { metadata: letGoPatch(live.object) });
    });
  }

  #record(result: RemovalResult): RemovalResult {
    this.#results.set(identityKey(result.id), result);
    this.#context.emit({ type: 'removal', result });
    return result;
  }
}
