import type { RemovalResult } from '../events.ts';
import { judge, questionAbout } from '../plan/judge.ts';
import type { EarlierTask, Judgement, Plan, Removal, Step } from '../plan/plan.ts';
import { investigate } from '../release/investigate.ts';
import { groupBy } from '../resource/group-by.ts';
import { identityKey } from '../resource/identity.ts';
import { isMember, WITHOUT_MARKS } from '../resource/marks.ts';
import type { Live } from '../resource/resource.ts';
import type { Facts } from '../resource/snapshot.ts';
import { untilAtRest } from '../rollout/waits.ts';
import { retryingConflicts } from './conflicts.ts';
import { remove, reread } from './remove.ts';
import { mapConcurrently, setbackFrom, type Run } from './run.ts';

export function isSettled({ fate }: RemovalResult): boolean {
  return fate === 'pruned' || fate === 'retained' || fate === 'let-go';
}

/** Removes what has left the templates: never more than the plan says, and less if the facts have changed. */
export class Pruner {
  readonly #run: Run;
  readonly #plan: Plan;
  readonly #results = new Map<string, RemovalResult>();
  readonly #cleared = new Map<EarlierTask, Promise<void>>();

  constructor(run: Run, plan: Plan) {
    this.#run = run;
    this.#plan = plan;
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
    if (remaining.length > 0) this.#run.emit({ type: 'pruning' });
    for (const [, removals] of [...groupBy(remaining, ({ phase }) => phase)].sort(([a], [b]) => b - a)) {
      const doomed = removals.filter(({ fate }) => fate === 'prune');
      const facts = await investigate(this.#run.cluster, this.#run.catalog, doomed.map(questionAbout));
      const judged = [...this.#judge(doomed, facts), ...removals.filter(({ fate }) => fate !== 'prune')];
      const results = await mapConcurrently(judged, async (removal) =>
        this.#record(await this.#attempt(removal, facts)),
      );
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

  #judge<Leaving extends Live>(leaving: readonly Leaving[], facts: Facts): (Leaving & Judgement)[] {
    return judge(leaving, { policy: this.#plan.policy, wanted: this.#plan.wanted, facts });
  }

  async #attempt(removal: Removal, facts: Facts): Promise<RemovalResult> {
    try {
      return await this.#carryOut(removal, facts);
    } catch (error) {
      const { state, detail } = setbackFrom(error, this.#run);
      return { id: removal.id, fate: state, detail };
    }
  }

  async #carryOut(removal: Removal, facts: Facts): Promise<RemovalResult> {
    const { id, timeoutSeconds, object } = removal;
    const objectTo = (current: Live): Judgement | undefined => {
      const isAsJudged = current.object.metadata.resourceVersion === object.metadata.resourceVersion;
      return isAsJudged ? undefined : this.#judge([current], facts).find(({ fate }) => fate !== 'prune');
    };
    const deletion = { timeoutSeconds, propagation: 'Background', objectTo } as const;
    const objection = removal.fate === 'prune' ? await remove(this.#run, removal, deletion) : removal;
    if (objection === undefined) return { id, fate: 'pruned', detail: '' };
    if (objection.fate === 'let-go') await this.#letGo(removal);
    const fate = objection.fate === 'let-go' ? 'let-go' : objection.fate === 'unknown' ? 'failed' : 'retained';
    return { id, fate, detail: objection.reason };
  }

  #letGo(member: Live): Promise<void> {
    return retryingConflicts(async () => {
      const live = await reread(this.#run, member);
      if (live === undefined || !isMember(live, this.#plan.policy.release)) return;
      this.#run.checkMayWrite();
      const { resourceVersion } = live.object.metadata;
      await this.#run.cluster.patchMetadata(live, { ...WITHOUT_MARKS, resourceVersion });
    });
  }

  #record(result: RemovalResult): RemovalResult {
    this.#results.set(identityKey(result.id), result);
    this.#run.emit({ type: 'removal', result });
    return result;
  }
}
