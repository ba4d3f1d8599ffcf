import { isDeepStrictEqual } from 'node:util';
import type { ObjectResult } from '../../events.ts';
import { ApiError } from '../../kube/api-error.ts';
import { queriesForRecheck } from '../../observe/list-queries.ts';
import { listMembers } from '../../observe/members.ts';
import { laterPrerequisitesFor, providersFor } from '../../plan/apply/prerequisites.ts';
import { REPLICAS, withReplicasOf } from '../../plan/apply/steps.ts';
import { isPendingApi } from '../../plan/desired/resolve-kinds.ts';
import type { Plan, Step } from '../../plan/types.ts';
import { identityKey, scopeKey } from '../../resource/identity.ts';
import { isTerminating, type StoredObject, valueAt } from '../../resource/object.ts';
import { isMember } from '../../resource/ownership-marks.ts';
import type { WatchedObject } from '../../rollout/observer.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import { explainRejectedWrite } from '../../validate/rejected-write.ts';
import { checkSteps } from '../../validate/validate.ts';
import { dryRun } from '../../write/dry-run.ts';
import type { ExecutionContext } from '../context.ts';
import { type Entry, NOT_WAITED_FOR, ResultTracker } from '../result-tracker.ts';
import { waitForApis } from './wait-for-api.ts';

/**
 * The operations that the phases need from the rest of the run: writing objects, and the pruning that is tied to that.
 */
export interface PhaseActions {
  /** Runs Helm's pre-install, pre-upgrade or pre-rollback hooks. Returns whether all of them passed. */
  readonly runPreHooks: () => Promise<boolean>;
  /** Prunes the objects that block a phase's writes. Returns whether all of them were deleted. */
  readonly pruneBlockers: (phase: number) => Promise<boolean>;
  /** Called when every object has passed, just before the final recheck. */
  readonly onPassed: () => void;
  /** Waits until the step may be written. This can take long, so the run may have been stopped when it returns. */
  readonly before: (step: Step) => Promise<void>;
  readonly write: (step: Step) => Promise<StoredObject>;
}

/** Writes the objects of a plan phase by phase, and tracks each one until it has a verdict. */
export class PhaseRunner {
  readonly #context: ExecutionContext;
  readonly #plan: Plan;
  readonly #actions: PhaseActions;
  readonly #tracker: ResultTracker;
  readonly #watched: { step: Step; entry: Entry; subject: WatchedObject }[] = [];
  /** Steps that were rejected because they need an object of a later phase. Each is tried again in that phase. */
  readonly #postponed: Step[] = [];
  /** Maps each step whose kind did not exist at planning time to the same step with the API from discovery. */
  readonly #servedSteps = new Map<Step, Step>();

  constructor(context: ExecutionContext, plan: Plan, actions: PhaseActions) {
    this.#context = context;
    this.#plan = plan;
    this.#actions = actions;
    this.#tracker = new ResultTracker(context);
  }

  get #steps(): readonly Step[] {
    const { steps } = this.#plan;
    return this.#servedSteps.size === 0 ? steps : steps.map((step) => this.#servedSteps.get(step) ?? step);
  }

  get hasFailure(): boolean {
    return this.#tracker.hasFailure;
  }

  /**
   * Prepares a phase: prunes what blocks it, waits for its CRDs, and runs its deferred validations. Returns its steps,
   * or none if anything has failed.
   */
  async preparePhase(phase: number, steps: readonly Step[]): Promise<Step[]> {
    const ofPhase = (): Step[] => steps.map((step) => this.#servedSteps.get(step) ?? step);
    if (!(await this.#actions.pruneBlockers(phase))) {
      const detail = 'an object that must be pruned before it was not deleted';
      for (const step of ofPhase()) if (step.action !== 'none') this.#failUnwritten(step, detail);
      await this.waitForVerdicts(ofPhase());
    }
    await this.#waitForApis(ofPhase().filter(({ api }) => isPendingApi(api)));
    if (!this.hasFailure) await this.#validate(ofPhase().filter(this.#context.isDeferred), phase);
    return this.hasFailure ? [] : ofPhase();
  }

  /** Writes the steps that change something, and starts verifying all of them. */
  async start(steps: readonly Step[]): Promise<void> {
    const changed = steps.filter(({ action }) => action !== 'none');
    const written = mapConcurrently(changed, (step) => this.#write(step));
    for (const step of steps) if (step.action === 'none') this.#verifyUnchanged(step);
    await written;
  }

  /** Retries the steps of earlier phases that were rejected for lack of this phase's objects, and returns them. */
  async startPostponed(phase: number): Promise<Step[]> {
    const due = this.#postponed.filter((step) => step.phase === phase);
    await this.start(due);
    return due;
  }

  #verifyUnchanged(step: Step): void {
    const { live, earlierRun } = step;
    if (live) return this.#verify(step, live);
    const verdict = earlierRun?.hasSucceeded ? 'ready' : 'unverified';
    const pastRun = earlierRun?.hasSucceeded ? 'completed' : 'was started';
    this.#tracker.conclude(
      { ...step, written: false },
      { verdict, detail: `it ${pastRun} in an earlier deploy, and was deleted when its TTL expired` },
    );
  }

  async #write(step: Step): Promise<void> {
    const { id, action, note } = step;
    const { signal } = this.#tracker;
    try {
      if (!signal.aborted) await this.#actions.before(step);
      if (signal.aborted) return;
      const stored = await this.#actions.write(step);
      this.#context.emit({ type: 'written', id, action, note });
      this.#verify(step, stored);
    } catch (error) {
      if (!(error instanceof ApiError)) return this.#tracker.fail({ ...step, written: false }, error);
      const later = laterPrerequisitesFor(step, error, this.#steps).at(-1);
      if (later) {
        this.#postponed.push({ ...step, phase: later.phase });
        return;
      }
      const detail = await explainRejectedWrite(this.#context.client, this.#plan, step, error);
      this.#failUnwritten(step, detail);
      await this.waitForVerdicts([step]);
    }
  }

  /**
   * Verifies again the objects that have passed. A verdict can be minutes old, and later writes can break an object.
   */
  async recheck(): Promise<void> {
    const { client, discovery, signal } = this.#context;
    const { release } = this.#plan.policy;
    // Skip non-members, which the lists omit: a Namespace from --create-namespace, or another release's ejson Secret.
    const watchedMembers = this.#watched.filter(({ step, subject }) => !step.isTask && isMember(subject, release));
    const queries = queriesForRecheck(watchedMembers.map(({ step }) => step));
    const snapshot = await listMembers(client, discovery, release, queries).catch((error: unknown) => {
      if (error !== signal.reason) throw error;
    });
    if (snapshot === undefined) return;
    const members = new Map(snapshot.members.map(({ id, object }) => [identityKey(id), object]));
    const unreadable = new Map(snapshot.unreadable.map(({ scope, reason }) => [scopeKey(scope), reason]));
    for (const { step, entry, subject } of watchedMembers) {
      const current = members.get(identityKey(step.id));
      if (current === undefined || isTerminating(current)) {
        const detail = unreadable.get(scopeKey(step.id)) ?? 'it was deleted during the deploy';
        this.#tracker.conclude(entry, { verdict: 'failed', detail });
      } else if (needsRecheck(subject.object, current)) {
        // If this run wrote the object, verify that version, so that someone else's later change can't pass for it.
        const object = entry.written ? subject.object : current;
        this.#tracker.confirm(entry, { ...subject, object, current, wasWritten: false, previous: undefined });
      }
    }
    await this.waitForVerdicts();
  }

  /** Waits for the verdicts of these steps. Steps that have not been started are skipped. */
  waitForVerdicts(steps: readonly Step[] = this.#steps): Promise<void> {
    return this.#tracker.waitFor(steps);
  }

  /** Waits for the remaining verdicts, and returns the result of every step. */
  finish(): Promise<ObjectResult[]> {
    return this.#tracker.collect(this.#steps);
  }

  async #waitForApis(steps: readonly Step[]): Promise<void> {
    if (steps.length === 0) return;
    try {
      const servedSteps = await waitForApis(
        { ...this.#context, signal: this.#tracker.signal },
        steps,
        this.#plan.policy,
      );
      steps.forEach((step, index) => this.#servedSteps.set(step, servedSteps[index] ?? step));
    } catch (error) {
      await this.#failAll(steps, error);
    }
  }

  /** Validates the steps that depend on earlier phases. If one is invalid, nothing in this phase is written. */
  async #validate(steps: readonly Step[], phase: number): Promise<void> {
    if (steps.length === 0) return;
    const validator = { ...this.#context, dryRun: (step: Step) => dryRun(this.#context.client, step) };
    try {
      const checks = await checkSteps(validator, this.#plan, steps, phase);
      const rejections = new Map(checks.map(({ id, rejection }) => [identityKey(id), rejection]));
      for (const step of steps) {
        const detail = rejections.get(identityKey(step.id));
        if (detail) this.#failUnwritten(step, detail);
      }
      await this.waitForVerdicts(steps);
    } catch (error) {
      await this.#failAll(steps, error);
    }
  }

  #failUnwritten(step: Step, detail: string): void {
    this.#tracker.conclude({ ...step, written: false }, { verdict: 'failed', detail });
  }

  async #failAll(steps: readonly Step[], error: unknown): Promise<void> {
    await Promise.all(steps.map((step) => this.#tracker.fail({ ...step, written: false }, error)));
  }

  /**
   * Returns a promise for the end of the running tasks of later phases, which may hold back what this step needs.
   * Returns undefined if there are none, or if the step had to be ready before them.
   */
  #tasksRunningAfter({ phase, waitUntil }: Step): Promise<void> | undefined {
    const isBlockingTask = (other: Step): boolean =>
      other.isTask && other.phase > phase && other.waitUntil === 'before-next-phase';
    const tasks = this.#watched
      .map(({ step }) => step)
      .filter((step) => isBlockingTask(step) && !this.#tracker.isConcluded(step.id));
    return waitUntil === 'at-end' && tasks.length > 0 ? this.waitForVerdicts(tasks) : undefined;
  }

  #verify(step: Step, object: StoredObject): void {
    const { id, api, source, settings, timeoutSeconds, waitUntil, action, live } = step;
    const entry = { id, source, action, written: action !== 'none' };
    if (waitUntil === 'never') return this.#tracker.conclude(entry, NOT_WAITED_FOR);
    const subject: WatchedObject = {
      id,
      api,
      object,
      settings,
      timeoutSeconds,
      wasWritten: entry.written,
      previous: entry.written && live?.metadata.uid === object.metadata.uid ? live : undefined,
      found: entry.written ? live : undefined,
      wanted: step.body,
      runningTasks: () => this.#tasksRunningAfter(step),
      mayStillGetConfig: () => providersFor(step, this.#steps).some((other) => !this.#tracker.isConcluded(other.id)),
    };
    this.#watched.push({ step, entry, subject });
    this.#tracker.watch(entry, subject);
  }
}

/**
 * Checks whether an object has changed since it passed. Scaling out does not count, as long as the number of replicas
 * that passed is still available.
 */
function needsRecheck(verified: StoredObject, current: StoredObject): boolean {
  const replicasOf = (object: StoredObject): number => Number(valueAt(object, ...REPLICAS));
  const isOnlyScaledOut =
    replicasOf(current) > replicasOf(verified) &&
    Number(valueAt(current, 'status', 'availableReplicas')) >= replicasOf(verified) &&
    isDeepStrictEqual(withReplicasOf(verified, current).spec, verified.spec);
  return current.metadata.resourceVersion !== verified.metadata.resourceVersion && !isOnlyScaledOut;
}
