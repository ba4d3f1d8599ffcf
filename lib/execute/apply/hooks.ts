import type { ObjectResult } from '../../events.ts';
import { isCustom, isTaskRunning } from '../../kinds/index.ts';
import { queryFor } from '../../kube/client.ts';
import { hookStepFor, isPreHook, whyHookStays } from '../../plan/apply/hooks.ts';
import type { HookStep, Plan, Step } from '../../plan/types.ts';
import { hasDeletePolicy } from '../../resource/hooks.ts';
import { nameOf } from '../../resource/identity.ts';
import type { StoredObject } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { failureFrom } from '../../session.ts';
import { groupBy } from '../../util/group-by.ts';
import type { ExecutionContext } from '../context.ts';
import { hasPassed } from '../outcome.ts';
import { remove, reread } from '../prune/delete.ts';
import { type Entry, NOT_WAITED_FOR, notStarted, ResultTracker } from '../result-tracker.ts';
import { writer } from './write-step.ts';

/** Runs a plan's Helm hooks. Those of an event run one at a time, and a failure stops all later ones. */
export class HookRunner {
  readonly #context: ExecutionContext;
  readonly #plan: Plan;
  readonly #before: (step: Step) => Promise<void>;
  readonly #results = new Map<HookStep, ObjectResult>();
  readonly #written = new Map<HookStep, StoredObject>();

  /** `before` waits until a hook may be written. */
  constructor(context: ExecutionContext, plan: Plan, before: (step: Step) => Promise<void>) {
    this.#context = context;
    this.#plan = plan;
    this.#before = before;
  }

  get hasFailure(): boolean {
    return ![...this.#results.values()].every(hasPassed);
  }

  /** Runs the hooks that come before the run's own writes or deletions. Returns whether all of them passed. */
  runPreHooks(): Promise<boolean> {
    return this.#runAll(this.#plan.hooks.filter(isPreHook));
  }

  /** Runs the remaining hooks, with the tests last. Returns whether all of them passed. */
  runPostHooks(): Promise<boolean> {
    return this.#runAll(this.#plan.hooks.filter((hook) => !isPreHook(hook) && !this.#results.has(hook)));
  }

  /** Returns the results of the run's objects, with those of the hooks before and after them. */
  around(objects: readonly ObjectResult[]): ObjectResult[] {
    const resultsOf = (hooks: readonly HookStep[] = []): ObjectResult[] =>
      hooks.map((hook) => this.#results.get(hook) ?? { ...notStarted(hook), hook: hook.event });
    const groups = groupBy(this.#plan.hooks, isPreHook);
    return [...resultsOf(groups.get(true)), ...objects, ...resultsOf(groups.get(false))];
  }

  async #runAll(hooks: readonly HookStep[]): Promise<boolean> {
    if (this.hasFailure) return false;
    for (const [event, ofEvent] of groupBy(hooks, (hook) => hook.event)) {
      this.#context.emit({ type: 'hooks', event });
      if (!(await this.#runEvent(ofEvent))) return false;
    }
    return true;
  }

  async #runEvent(hooks: readonly HookStep[]): Promise<boolean> {
    const passed: HookStep[] = [];
    let failed: HookStep | undefined;
    for (const hook of hooks) {
      const result = await this.#run(hook);
      this.#results.set(hook, result);
      if (!hasPassed(result)) {
        failed = hook;
        break;
      }
      passed.push(hook);
    }
    // Helm cleans up only now, since a later hook may need an earlier one, such as its ServiceAccount.
    if (failed && hasDeletePolicy(failed.body, 'hook-failed')) await this.#delete(failed);
    for (const hook of passed.toReversed()) if (hasDeletePolicy(hook.body, 'hook-succeeded')) await this.#delete(hook);
    return failed === undefined;
  }

  async #run(planned: HookStep): Promise<ObjectResult> {
    const { client, emit, informers } = this.#context;
    const tracker = new ResultTracker(this.#context);
    let entry: Entry = { ...planned, written: false };
    try {
      await this.#before(planned);
      this.#context.checkMayWrite();
      // An earlier event may have created or deleted the object since the plan was made.
      const { items, resourceVersion } = await client.list(queryFor(planned));
      const hook = hookStepFor(planned, items[0], this.#plan);
      // The watch starts before the write, since a Job's TTL can delete it the moment it has finished.
      if (hook.isTask) informers.watchFrom(hook, { items, resourceVersion });
      const object = hook.action === 'none' ? undefined : await writer(this.#context, this.#plan)(hook);
      entry = { ...hook, written: object !== undefined };
      if (object) {
        this.#written.set(planned, object);
        emit({ type: 'written', id: hook.id, action: hook.action, note: hook.note });
      }
      if (object && hook.waitUntil !== 'never')
        tracker.watch(entry, { ...hook, object, wasWritten: true, wanted: hook.body });
      else tracker.conclude(entry, hook.isTask ? NOT_WAITED_FOR : { verdict: 'ready', detail: '' });
    } catch (error) {
      await tracker.fail(entry, error);
    }
    const [result = notStarted(entry)] = await tracker.collect([entry]);
    return { ...result, hook: planned.event };
  }

  /** Deletes the object that this run wrote for a hook. One that can't be deleted does no harm, so that is a warning. */
  async #delete(hook: HookStep): Promise<void> {
    const { warn, checkCascade, signal } = this.#context;
    const object = this.#written.get(hook);
    if (object === undefined || signal.aborted || (hook.isTask && hook.waitUntil === 'never')) return;
    const checkBeforeDelete = (current: LiveObject): string | undefined =>
      whyHookStays(hook, current.object, this.#plan);
    try {
      const live = await reread(this.#context, { ...hook, object });
      if (live === undefined) return;
      const deletion = { timeoutSeconds: hook.timeoutSeconds, propagation: 'Background', checkBeforeDelete } as const;
      // A task that has timed out may be a migration that is still at work.
      const running = isTaskRunning(live.object) ? 'it is still running' : undefined;
      const reason =
        running ??
        (isCustom(hook.id) ? await checkCascade(live) : undefined) ??
        (await remove(this.#context, live, deletion));
      if (reason) warn(`The hook ${nameOf(hook.id)} is not deleted, because ${reason}.`);
    } catch (error) {
      warn(`The hook ${nameOf(hook.id)} was not deleted: ${failureFrom(error, this.#context).detail}`);
    }
  }
}
