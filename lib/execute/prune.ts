import type { RemovalResult } from '../events.ts';
import { lettingGoPatch } from '../plan/handover.ts';
import { judge, questionsAbout } from '../plan/judge.ts';
import type { EarlierTask, Judgement, Plan, Removal, Step } from '../plan/plan.ts';
import { isPrepared, unprepared } from '../plan/retirements.ts';
import { keepingRecord } from '../plan/teardown.ts';
import { investigate } from '../release/investigate.ts';
import { groupBy } from '../resource/group-by.ts';
import { identityKey } from '../resource/identity.ts';
import { isMember } from '../resource/marks.ts';
import type { Live } from '../resource/resource.ts';
import type { Facts } from '../resource/snapshot.ts';
import { untilAtRest } from '../rollout/waits.ts';
import { retryingConflicts } from './conflicts.ts';
import { isSettled } from './outcome.ts';
import { NOT_PREPARED, prepareTarget } from './prepare.ts';
import { remove, reread } from './remove.ts';
import { mapConcurrently, setbackFrom, type Run } from './run.ts';

const UNDELETED = { retain: 'retained', 'let-go': 'let-go', waiting: 'waiting', unknown: 'failed' } as const;

/** Removes what has left the templates: never more than the plan says, and less if the facts have changed. */
export class Pruner {
  readonly #run: Run;
  readonly #plan: Plan;
  readonly #candidateKeys: ReadonlySet<string>;
  readonly #results = new Map<string, RemovalResult>();
  readonly #cleared = new Map<EarlierTask, Promise<void>>();

  constructor(run: Run, plan: Plan) {
    this.#run = run;
    this.#plan = plan;
    this.#candidateKeys = new Set(plan.removals.map(({ id }) => identityKey(id)));
  }

  /** Gives the Retirements' targets their patches. False if one of them could not get it. */
  async prepare(): Promise<boolean> {
    const results = await mapConcurrently(unprepared(this.#plan.removals), async (target) => {
      try {
        this.#run.checkMayWrite();
        await prepareTarget(this.#run.cluster, target);
        this.#run.emit({ type: 'prepared', id: target.id, retirement: target.retirement?.name ?? '' });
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

  /** In reverse phase order. A phase that leaves something stuck is the last: its operator may be in the next. */
  async prune(): Promise<void> {
    const remaining = this.#plan.removals.filter(({ id }) => !this.#results.has(identityKey(id)));
    this.#run.emit({ type: 'stage', stage: 'prune' });
    if (remaining.length > 0) this.#run.emit({ type: 'pruning' });
    for (const [, removals] of [...groupBy(remaining, ({ phase }) => phase)].sort(([a], [b]) => b - a)) {
      const judged = await this.#judgeAfresh(removals);
      const results = await mapConcurrently(judged.removals, async (removal) => {
        const attempt = this.#carryOut(removal, judged.facts);
        return this.#record(await attempt.catch((error: unknown) => this.#setback(removal, error)));
      });
      if (!results.every(isSettled)) return;
    }
  }

  results(): RemovalResult[] {
    return this.#plan.removals.map(
      ({ id }) => this.#results.get(identityKey(id)) ?? { id, fate: 'unfinished', detail: 'not started' },
    );
  }

  /** A leaving task that never started goes now, or it might start alongside its successor. */
  async #clear(task: EarlierTask): Promise<void> {
    const { feeds, signal, emit } = this.#run;
    const { hasStarted } = await untilAtRest(feeds, task, { timeoutSeconds: task.timeoutSeconds, signal }, emit);
    const removal = this.#plan.removals.find(({ id }) => identityKey(id) === identityKey(task.id));
    if (!hasStarted && removal?.fate === 'prune') this.#record(await this.#carryOut(removal, new Map()));
  }

  /** A deploy may have brought up the successor that a target was waiting for. */
  async #judgeAfresh(removals: readonly Removal[]): Promise<{ removals: Removal[]; facts: Facts }> {
    const hasDeployed = this.#plan.steps.some(({ action }) => action !== 'none');
    const isOpen = ({ fate }: Removal): boolean => fate === 'prune' || (fate === 'waiting' && hasDeployed);
    const open = removals.filter(isOpen);
    const facts = await investigate(this.#run.cluster, this.#run.catalog, open.flatMap(questionsAbout));
    const anyStays = [...this.#results.values()].some(({ fate }) => fate === 'retained');
    const judged = this.#judge(open, facts).map((removal) => keepingRecord(removal, anyStays, this.#plan));
    return { removals: [...judged, ...removals.filter((removal) => !isOpen(removal))], facts };
  }

  #judge(removals: readonly Removal[], facts: Facts): Removal[] {
    const { policy, wanted } = this.#plan;
    return judge(removals, { policy, wanted, candidateKeys: this.#candidateKeys, facts });
  }

  #setback({ id }: Removal, error: unknown): RemovalResult {
    const { state, detail } = setbackFrom(error, this.#run);
    return { id, fate: state, detail };
  }

  async #carryOut(removal: Removal, facts: Facts): Promise<RemovalResult> {
    const { fate, reason } = (removal.fate === 'prune' && (await this.#delete(removal, facts))) || removal;
    if (fate === 'let-go') await this.#letGo(removal);
    return { id: removal.id, fate: fate === 'prune' ? 'pruned' : UNDELETED[fate], detail: reason };
  }

  /** Gives the judgement that stopped it, if the object has changed since it was judged. */
  async #delete(removal: Removal, facts: Facts): Promise<Judgement | undefined> {
    const objectTo = ({ object }: Live): Judgement | undefined => {
      const current = { ...removal, object };
      const isAsJudged = object.metadata.resourceVersion === removal.object.metadata.resourceVersion;
      const objection = isAsJudged ? undefined : this.#judge([current], facts).find(({ fate }) => fate !== 'prune');
      return objection ?? (isPrepared(current) ? undefined : { fate: 'unknown', reason: NOT_PREPARED });
    };
    const { retirement, timeoutSeconds, endsRelease } = removal;
    const live = retirement ? await reread(this.#run, removal) : removal;
    if (endsRelease) await this.#run.letLockLapse();
    const deletion = {
      timeoutSeconds,
      propagation: 'Background',
      objectTo,
      finalizers: retirement?.removeFinalizers,
    } as const;
    return live && remove(this.#run, live, deletion);
  }

  #letGo(member: Live): Promise<void> {
    return retryingConflicts(async () => {
      const live = await reread(this.#run, member);
      if (live === undefined || !isMember(live, this.#plan.policy.release)) return;
      this.#run.checkMayWrite();
      await this.#run.cluster.patch(live, { metadata: lettingGoPatch(live.object) });
    });
  }

  #record(result: RemovalResult): RemovalResult {
    this.#results.set(identityKey(result.id), result);
    this.#run.emit({ type: 'removal', result });
    return result;
  }
}
