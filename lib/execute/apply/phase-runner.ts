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
import type { Subject } from '../../rollout/observer.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import { explainRefusedWrite } from '../../validate/refused-write.ts';
import { checkSteps } from '../../validate/validate.ts';
import { dryRun } from '../../write/dry-run.ts';
import type { ExecutionContext } from '../context.ts';
import { type Entry, NOT_WAITED_FOR, ResultTracker } from '../result-tracker.ts';
import { waitForApis } from './wait-for-api.ts';

/** How a step gets written. `before` may wait long, so the run can have ended by the time that it is done. */
export interface Writing {
  /** Removes what is in the way of a phase's writes. Gives whether all of that has gone. */
  readonly makeRoom: (phase: number) => Promise<boolean>;
  /** Called when all verdicts have passed, and only the last look at them is left. */
  readonly onPassed: () => void;
  readonly before: (step: Step) => Promise<void>;
  readonly write: (step: Step) => Promise<StoredObject>;
}

/** The state of a run's objects, from their writes to their verdicts. */
export class PhaseRunner {
  readonly #context: ExecutionContext;
  readonly #plan: Plan;
  readonly #writing: Writing;
  readonly #verdicts: ResultTracker;
  readonly #watched: { step: Step; entry: Entry; subject: Subject }[] = [];
  readonly #postponed: Step[] = [];
  /** For each step whose kind the server lacked when the plan was made, the same step with the kind's real API. */
  readonly #served = new Map<Step, Step>();

  constructor(context: ExecutionContext, plan: Plan, writing: Writing) {
    this.#context = context;
    this.#plan = plan;
    this.#writing = writing;
    this.#verdicts = new ResultTracker(context);
  }

  get #steps(): readonly Step[] {
    const { steps } = this.#plan;
    return this.#served.size === 0 ? steps : steps.map((step) => this.#served.get(step) ?? step);
  }

  get hasFailure(): boolean {
    return this.#verdicts.hasFailure;
  }

  /** The steps of a phase, once the server has their kinds and has judged those that it couldn't before. */
  async open(phase: number): Promise<Step[]> {
    const ofPhase = (): Step[] => this.#steps.filter((step) => step.phase === phase);
    if (!(await this.#writing.makeRoom(phase))) {
      const detail = 'what had to be pruned before it is still there';
      for (const step of ofPhase())
        if (step.action !== 'none') this.#verdicts.conclude({ ...step, written: false }, { verdict: 'failed', detail });
      await this.verdictsOf(ofPhase());
    }
    await this.#waitForApis(ofPhase().filter(({ api }) => isPendingApi(api)));
    if (!this.hasFailure) await this.#validate(ofPhase().filter(this.#context.isDeferred), phase);
    return this.hasFailure ? [] : ofPhase();
  }

  /** Writes those of the steps that have to be written, and starts watching them all. */
  async start(steps: readonly Step[]): Promise<void> {
    const changed = steps.filter(({ action }) => action !== 'none');
    const written = mapConcurrently(changed, (step) => this.#write(step));
    for (const step of steps) if (step.action === 'none') this.#verifyUnchanged(step);
    await written;
  }

  /** Writes the steps of earlier phases that admission has refused until this phase's objects exist. */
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
    this.#verdicts.conclude(
      { ...step, written: false },
      { verdict, detail: `it ${pastRun} in an earlier deploy, and its TTL has removed it` },
    );
  }

  async #write(step: Step): Promise<void> {
    const { id, action, note } = step;
    const { signal } = this.#verdicts;
    try {
      if (!signal.aborted) await this.#writing.before(step);
      if (signal.aborted) return;
      const stored = await this.#writing.write(step);
      this.#context.emit({ type: 'written', id, action, note });
      this.#verify(step, stored);
    } catch (error) {
      if (!(error instanceof ApiError)) return this.#verdicts.fail({ ...step, written: false }, error);
      const later = laterPrerequisitesFor(step, error, this.#steps).at(-1);
      if (later) return void this.#postponed.push({ ...step, phase: later.phase });
      const detail = await explainRefusedWrite(this.#context.client, this.#plan, step, error);
      this.#verdicts.conclude({ ...step, written: false }, { verdict: 'failed', detail });
      await this.verdictsOf([step]);
    }
  }

  /** A verdict can be minutes old, and writes have side effects, so this looks again at all that has passed. */
  async recheck(): Promise<void> {
    const { client, discovery, signal } = this.#context;
    const { release } = this.#plan.policy;
    // The namespace of --create-namespace and another release's ejson Secret are in no list of members.
    const lasting = this.#watched.filter(({ step, subject }) => !step.isTask && isMember(subject, release));
    const survey = queriesForRecheck(lasting.map(({ step }) => step));
    const snapshot = await listMembers(client, discovery, release, survey).catch((error: unknown) => {
      if (error !== signal.reason) throw error;
    });
    if (snapshot === undefined) return;
    const members = new Map(snapshot.members.map(({ id, object }) => [identityKey(id), object]));
    const unreadable = new Map(snapshot.unreadable.map(({ scope, reason }) => [scopeKey(scope), reason]));
    for (const { step, entry, subject } of lasting) {
      const current = members.get(identityKey(step.id));
      if (current === undefined || isTerminating(current)) {
        const detail = unreadable.get(scopeKey(step.id)) ?? 'it was deleted during the deploy';
        this.#verdicts.conclude(entry, { verdict: 'failed', detail });
      } else if (mayHaveWorsened(subject.object, current)) {
        // What this run wrote must still be what is running.
        const object = entry.written ? subject.object : current;
        this.#verdicts.confirm(entry, { ...subject, object, current, wasWritten: false, previous: undefined });
      }
    }
    await this.verdictsOf();
  }

  verdictsOf(steps: readonly Step[] = this.#steps): Promise<void> {
    return this.#verdicts.of(steps);
  }

  finish(): Promise<ObjectResult[]> {
    return this.#verdicts.collect(this.#steps);
  }

  async #waitForApis(steps: readonly Step[]): Promise<void> {
    if (steps.length === 0) return;
    try {
      const served = await waitForApis({ ...this.#context, signal: this.#verdicts.signal }, steps, this.#plan.policy);
      steps.forEach((step, index) => this.#served.set(step, served[index] ?? step));
    } catch (error) {
      await this.#failAll(steps, error);
    }
  }

  /** Validates the steps that had to wait for earlier phases, so that none of this phase is written if one is invalid. */
  async #validate(steps: readonly Step[], phase: number): Promise<void> {
    if (steps.length === 0) return;
    const validator = { ...this.#context, dryRun: (step: Step) => dryRun(this.#context.client, step) };
    try {
      const checks = await checkSteps(validator, this.#plan, steps, phase);
      const rejections = new Map(checks.map(({ id, rejection }) => [identityKey(id), rejection]));
      for (const step of steps) {
        const detail = rejections.get(identityKey(step.id));
        if (detail) this.#verdicts.conclude({ ...step, written: false }, { verdict: 'failed', detail });
      }
      await this.verdictsOf(steps);
    } catch (error) {
      await this.#failAll(steps, error);
    }
  }

  async #failAll(steps: readonly Step[], error: unknown): Promise<void> {
    await Promise.all(steps.map((step) => this.#verdicts.fail({ ...step, written: false }, error)));
  }

  #tasksRunningAfter({ phase, waitUntil }: Step): Promise<void> | undefined {
    const holdsUp = (other: Step): boolean =>
      other.isTask && other.phase > phase && other.waitUntil === 'before-next-phase';
    const tasks = this.#watched
      .map(({ step }) => step)
      .filter((step) => holdsUp(step) && !this.#verdicts.isConcluded(step.id));
    return waitUntil === 'at-end' && tasks.length > 0 ? this.verdictsOf(tasks) : undefined;
  }

  #verify(step: Step, object: StoredObject): void {
    const { id, api, source, settings, timeoutSeconds, waitUntil, action, live } = step;
    const entry = { id, source, action, written: action !== 'none' };
    if (waitUntil === 'never') return this.#verdicts.conclude(entry, NOT_WAITED_FOR);
    const subject: Subject = {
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
      mayBeProvidedFor: () => providersFor(step, this.#steps).some((other) => !this.#verdicts.isConcluded(other.id)),
    };
    this.#watched.push({ step, entry, subject });
    this.#verdicts.watch(entry, subject);
  }
}

/** Replicas that an autoscaler has added since are no business of this run's, as long as its own are available. */
function mayHaveWorsened(judged: StoredObject, current: StoredObject): boolean {
  const count = (object: StoredObject): number => Number(valueAt(object, ...REPLICAS));
  const isOnlyScaledOut =
    count(current) > count(judged) &&
    Number(valueAt(current, 'status', 'availableReplicas')) >= count(judged) &&
    isDeepStrictEqual(withReplicasOf(judged, current).spec, judged.spec);
  return current.metadata.resourceVersion !== judged.metadata.resourceVersion && !isOnlyScaledOut;
}
