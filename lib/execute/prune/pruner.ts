import type { RemovalResult } from '../../events.ts';
import { retryingConflicts } from '../../kube/retry-on-conflict.ts';
import { cachedLookups } from '../../observe/lookups.ts';
import { lettingGoPatch } from '../../ownership/transfer.ts';
import { uidOf } from '../../plan/prune/cascade.ts';
import { pruneEvaluator, lookupsFor } from '../../plan/prune/evaluate.ts';
import { mayGrantAccess } from '../../plan/prune/own-access.ts';
import { keepingAccess, keepingRecord } from '../../plan/prune/teardown.ts';
import { isPrepared, unprepared } from '../../plan/retirement/targets.ts';
import type { EarlierTask, Decision, Plan, Removal, Step } from '../../plan/types.ts';
import { identityKey } from '../../resource/identity.ts';
import { isMember } from '../../resource/ownership-marks.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { untilAtRest } from '../../rollout/waits.ts';
import { failureFrom } from '../../session.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import { groupBy } from '../../util/group-by.ts';
import { NOT_PREPARED, prepareTarget } from '../../write/retirement-patch.ts';
import type { ExecutionContext } from '../context.ts';
import { isSettled } from '../outcome.ts';
import { remove, reread } from './delete.ts';
import { findOwnAccess, prepareOwnAccess } from './own-access.ts';

/** Judges an object that has changed since its phase was judged. */
type JudgeAgain = (removal: Removal) => Decision;

const UNDELETED = { retain: 'retained', 'let-go': 'let-go', waiting: 'waiting', unknown: 'failed' } as const;

/** Removes what has left the templates: never more than the plan says, and less if the facts have changed. */
export class Pruner {
  readonly #context: ExecutionContext;
  readonly #plan: Plan;
  readonly #candidateKeys: ReadonlySet<string>;
  readonly #runCachedLookups: ReturnType<typeof cachedLookups>;
  readonly #results = new Map<string, RemovalResult>();
  readonly #cleared = new Map<EarlierTask, Promise<void>>();

  constructor(context: ExecutionContext, plan: Plan) {
    this.#context = context;
    this.#plan = plan;
    this.#runCachedLookups = cachedLookups(context.client, context.discovery);
    this.#candidateKeys = new Set(plan.removals.map(({ id }) => identityKey(id)));
  }

  /** Gives the Retirements' targets their patches. False if one of them could not get it. */
  async prepare(): Promise<boolean> {
    const results = await mapConcurrently(unprepared(this.#plan.removals), async (target) => {
      try {
        this.#context.checkMayWrite();
        await prepareTarget(this.#context.client, target);
        this.#context.emit({ type: 'prepared', id: target.id, retirement: target.retirement?.name ?? '' });
        return true;
      } catch (error) {
        this.#record(this.#setback(target, error));
        return false;
      }
    });
    return results.every(Boolean);
  }

  /** Waits for the tasks of earlier deploys that must have ended before this step is written. */
  async clearTasksBefore(step: Step): Promise<void> {
    const tasks = this.#plan.earlierTasks.filter(({ phase }) => step.isTask || phase < step.phase);
    for (const task of tasks) if (!this.#cleared.has(task)) this.#cleared.set(task, this.#clear(task));
    await Promise.all(tasks.flatMap((task) => this.#cleared.get(task) ?? []));
  }

  /** Prunes what is in the way of this phase's writes. Gives whether all of it has gone. */
  async pruneBefore(phase: number): Promise<boolean> {
    const { client, discovery } = this.#context;
    const blockers = this.#pending().filter(({ earlyPhase }) => earlyPhase === phase);
    if (blockers.length === 0) return true;
    const unwritten = this.#plan.steps.filter((step) => step.phase >= phase && step.action !== 'none');
    // The prune itself must not get these facts, which are from before the deploy's writes.
    const runCachedLookups = cachedLookups(client, discovery);
    const { judged, judgeAgain } = await this.#judgeAfresh(blockers, runCachedLookups, this.#pending(), unwritten);
    const results = await this.#carryOutAll(judged, judgeAgain);
    return results.every(({ fate }) => fate === 'pruned');
  }

  /** Starts the lists that the prune is judged on. They are used only if it follows within a moment. */
  lookAhead(): void {
    const going = this.#pending().filter(({ fate }) => fate === 'prune');
    if (going.length > 0) this.#runCachedLookups(going.flatMap(lookupsFor)).catch(() => {});
  }

  /** Prunes, but leaves out what this run needs to write the record. That is made ready for deletion, and returned. */
  async pruneAllButOwnAccess(): Promise<Removal[]> {
    const pending = this.#pending().filter(({ fate, retirement }) => fate === 'prune' && !retirement);
    let access: Removal[] = [];
    try {
      access = await findOwnAccess(this.#context, pending);
    } catch (error) {
      for (const removal of pending.filter(mayGrantAccess)) this.#record(this.#setback(removal, error));
      return [];
    }
    const isComplete = await this.prune(new Set(access));
    return isComplete && access.length > 0 ? this.#prepareOwnAccess(access) : [];
  }

  /**
   * In reverse phase order. A phase that leaves something stuck is the last, since its operator may be in the next.
   * Gives whether it got through all of them.
   */
  async prune(except: ReadonlySet<Removal> = new Set()): Promise<boolean> {
    const pending = this.#pending();
    this.#context.emit({ type: 'stage', stage: 'prune' });
    if (pending.length > 0) this.#context.emit({ type: 'pruning' });
    const phases = groupBy(
      pending.filter((removal) => !except.has(removal)),
      ({ phase }) => phase,
    );
    for (const [, removals] of [...phases].sort(([a], [b]) => b - a)) {
      const { judged, judgeAgain } = await this.#judgeAfresh(removals);
      const results = await this.#carryOutAll(judged, judgeAgain);
      if (!results.every(isSettled)) return false;
    }
    return true;
  }

  results(): RemovalResult[] {
    return this.#plan.removals.map(
      ({ id }) => this.#results.get(identityKey(id)) ?? { id, fate: 'unfinished', detail: 'not started' },
    );
  }

  /** A leaving task that never started goes now, or it might start alongside its successor. */
  async #clear(task: EarlierTask): Promise<void> {
    const { client, discovery, signal } = this.#context;
    const { hasStarted } = await untilAtRest(this.#context, task, { timeoutSeconds: task.timeoutSeconds, signal });
    const removal = this.#plan.removals.find(({ id }) => identityKey(id) === identityKey(task.id));
    if (hasStarted || removal?.fate !== 'prune') return;
    // The prune itself must not get these facts, which are from before the deploy's writes.
    const { judged, judgeAgain } = await this.#judgeAfresh([removal], cachedLookups(client, discovery), [removal]);
    for (const each of judged) this.#record(await this.#carryOut(each, judgeAgain));
  }

  #pending(): Removal[] {
    return this.#plan.removals.filter(({ id }) => !this.#results.has(identityKey(id)));
  }

  /** Judges `removals` on current facts, along with the `pending` ones, since they may only be able to go together. */
  async #judgeAfresh(
    removals: readonly Removal[],
    runCachedLookups = this.#runCachedLookups,
    pending = this.#pending(),
    unwritten: readonly Step[] = [],
  ): Promise<{ judged: Removal[]; judgeAgain: JudgeAgain }> {
    const { policy, wanted, steps, unwrittenMembers: members } = this.#plan;
    // A deploy may have brought up the successor that a target was waiting for.
    const hasDeployed = steps.some(({ action }) => action !== 'none');
    const isOpen = ({ fate }: Removal): boolean => fate === 'prune' || (fate === 'waiting' && hasDeployed);
    const open = removals.some(isOpen) ? pending.filter(isOpen) : [];
    const lookupResults = await runCachedLookups(open.flatMap(lookupsFor));
    const rewrittenKeys = new Set(unwritten.map(({ id }) => identityKey(id)));
    const judge = pruneEvaluator({
      policy,
      wanted,
      members,
      lookupResults,
      candidateKeys: this.#candidateKeys,
      rewrittenKeys,
    });
    const pruned = this.#plan.removals.filter(({ id }) => this.#results.get(identityKey(id))?.fate === 'pruned');
    const decisions = new Map(judge(open, pruned.map(uidOf)).map((removal) => [uidOf(removal), removal]));
    const going = [...pruned, ...[...decisions.values()].filter(({ fate }) => fate === 'prune')].map(uidOf);
    return {
      judged: removals.map((removal) =>
        keepingRecord(decisions.get(uidOf(removal)) ?? removal, this.#anyStays(), this.#plan),
      ),
      judgeAgain: (removal) => judge([removal], going)[0] ?? removal,
    };
  }

  #anyStays(): boolean {
    return [...this.#results.values()].some(({ fate }) => fate === 'retained');
  }

  async #prepareOwnAccess(access: readonly Removal[]): Promise<Removal[]> {
    try {
      // They are deleted without a last look, so they are judged in their current versions.
      const found = await mapConcurrently(access, async (removal) => {
        const live = await reread(this.#context, removal);
        if (live === undefined) this.#record({ id: removal.id, fate: 'pruned', detail: '' });
        return live ? [{ ...removal, object: live.object }] : [];
      });
      const { judged, judgeAgain } = await this.#judgeAfresh(found.flat(), this.#runCachedLookups, found.flat());
      const anyStays = this.#anyStays() || judged.some(({ fate }) => fate !== 'prune' && fate !== 'let-go');
      const final = judged.map((removal) => keepingAccess(removal, anyStays, this.#plan));
      for (const staying of final.filter(({ fate }) => fate !== 'prune'))
        this.#record(await this.#carryOut(staying, judgeAgain));
      const going = final.filter(({ fate }) => fate === 'prune');
      this.#context.checkMayWrite();
      await prepareOwnAccess(this.#context, going);
      return going;
    } catch (error) {
      for (const removal of this.#pending()) this.#record(this.#setback(removal, error));
      return [];
    }
  }

  #setback({ id }: Removal, error: unknown): RemovalResult {
    const { state, detail } = failureFrom(error, this.#context);
    return { id, fate: state, detail };
  }

  #carryOutAll(removals: readonly Removal[], judgeAgain: JudgeAgain): Promise<RemovalResult[]> {
    return mapConcurrently(removals, async (removal) => {
      const attempt = this.#carryOut(removal, judgeAgain);
      return this.#record(await attempt.catch((error: unknown) => this.#setback(removal, error)));
    });
  }

  async #carryOut(removal: Removal, judgeAgain: JudgeAgain): Promise<RemovalResult> {
    const { fate, reason } = (removal.fate === 'prune' && (await this.#delete(removal, judgeAgain))) || removal;
    if (fate === 'let-go') await this.#letGo(removal);
    return { id: removal.id, fate: fate === 'prune' ? 'pruned' : UNDELETED[fate], detail: reason };
  }

  /** Gives the judgement that stopped it, if the object has changed since it was judged. */
  async #delete(removal: Removal, judgeAgain: JudgeAgain): Promise<Decision | undefined> {
    const checkBeforeDelete = ({ object }: LiveObject): Decision | undefined => {
      const current = { ...removal, object };
      const isAsJudged = object.metadata.resourceVersion === removal.object.metadata.resourceVersion;
      const decision = isAsJudged ? removal : judgeAgain(current);
      if (decision.fate !== 'prune') return decision;
      return isPrepared(current) ? undefined : { fate: 'unknown', reason: NOT_PREPARED };
    };
    const { retirement, timeoutSeconds, endsRelease } = removal;
    const live = retirement ? await reread(this.#context, removal) : removal;
    if (endsRelease) await this.#context.letLockLapse();
    const deletion = {
      timeoutSeconds,
      propagation: 'Background',
      checkBeforeDelete,
      finalizers: retirement?.removeFinalizers,
    } as const;
    return live && remove(this.#context, live, deletion);
  }

  #letGo(member: LiveObject): Promise<void> {
    return retryingConflicts(async () => {
      const live = await reread(this.#context, member);
      if (live === undefined || !isMember(live, this.#plan.policy.release)) return;
      this.#context.checkMayWrite();
      await this.#context.client.patch(live, { metadata: lettingGoPatch(live.object) });
    });
  }

  #record(result: RemovalResult): RemovalResult {
    this.#results.set(identityKey(result.id), result);
    this.#context.emit({ type: 'removal', result });
    return result;
  }
}
