import { setMaxListeners } from 'node:events';
import type { ObjectResult } from '../events.ts';
import { isAwaited } from '../plan/place.ts';
import type { Plan, Step } from '../plan/plan.ts';
import { surveyForRecheck } from '../plan/survey.ts';
import { observe } from '../release/observe.ts';
import { identityKey, scopeKey } from '../resource/identity.ts';
import { digestOf } from '../resource/marks.ts';
import { isTerminating, type StoredObject } from '../resource/object.ts';
import { awaitVerdict, type Conclusion } from '../rollout/verdict.ts';
import { setbackFrom, type Run } from './run.ts';
import { onceServed } from './serving.ts';
import { validateSteps, type Validated } from './validate.ts';
import { writer } from './write.ts';

export type BeforeWrite = (step: Step) => Promise<void>;

export function notStarted(step: Step): ObjectResult {
  return resultOf(step, false, { verdict: 'unfinished', detail: 'not started' });
}

/** The state of a run's objects, from their writes to their verdicts. */
export class Progress {
  readonly #run: Run;
  readonly #plan: Plan;
  readonly #write: (step: Step) => Promise<StoredObject>;
  readonly #beforeWrite: BeforeWrite;
  readonly #results = new Map<string, Promise<ObjectResult>>();
  /** Ends the waits for verdicts. It lets a write finish, so that no replaced object is left deleted. */
  readonly #stop = new AbortController();
  readonly #signal: AbortSignal;
  /** The plan's steps, as far as they have been revised since. */
  #steps: readonly Step[];
  #hasTimeout = false;

  constructor(run: Run, plan: Plan, beforeWrite: BeforeWrite) {
    this.#run = run;
    this.#plan = plan;
    this.#steps = plan.steps;
    this.#write = writer(run, plan);
    this.#beforeWrite = beforeWrite;
    this.#signal = AbortSignal.any([run.signal, this.#stop.signal]);
    setMaxListeners(0, this.#signal);
  }

  get hasSetback(): boolean {
    return this.#hasTimeout || this.#signal.aborted;
  }

  /** The steps of a phase, once the server has their kinds and has judged those that it couldn't before. */
  async open(phase: number): Promise<Step[]> {
    const ofPhase = (): Step[] => this.#steps.filter((step) => step.phase === phase);
    const awaited = ofPhase().filter(({ api }) => isAwaited(api));
    await this.#revise(awaited, () => onceServed({ ...this.#run, signal: this.#signal }, awaited, this.#plan.policy));
    const deferred = this.hasSetback ? [] : ofPhase().filter(({ isDeferred }) => isDeferred);
    await this.#revise(deferred, () => validateSteps(this.#run, this.#plan, deferred, phase));
    return this.hasSetback ? [] : ofPhase();
  }

  /** Writes the step, if it has to be written, and starts watching it. */
  async start(step: Step): Promise<void> {
    const { id, action, note, live } = step;
    if (action === 'none' && live) return this.#track(step, false, () => this.#verify(step, live));
    try {
      if (!this.#signal.aborted) await this.#beforeWrite(step);
      if (this.#signal.aborted) return;
      const stored = await this.#write(step);
      this.#run.emit({ type: 'written', id, action, note });
      this.#track(step, true, () => this.#verify(step, stored));
    } catch (error) {
      this.#track(step, false, () => Promise.reject(error));
      await this.verdictsOf([step]);
    }
  }

  /** A verdict can be minutes old by the end of a run, and writes have side effects, so this takes a last look. */
  async recheck(): Promise<void> {
    const { cluster, catalog } = this.#run;
    // The namespace of --create-namespace has no marks, so no list of members has it.
    const lasting = this.#steps.filter(({ isTask, awaited, body }) => !isTask && awaited !== 'never' && digestOf(body));
    const snapshot = await observe(cluster, catalog, this.#plan.policy.release, surveyForRecheck(lasting));
    const current = new Map(snapshot.members.map(({ id, object }) => [identityKey(id), object]));
    const unreadable = new Map(snapshot.unreadable.map(({ scope, reason }) => [scopeKey(scope), reason]));
    for (const step of lasting) {
      const object = current.get(identityKey(step.id));
      if (object === undefined || isTerminating(object)) {
        const detail = unreadable.get(scopeKey(step.id)) ?? 'it was deleted during the deploy';
        this.#track(step, step.action !== 'none', async () => ({ verdict: 'failed', detail }));
      } else if (step.action === 'none' && object.metadata.resourceVersion !== step.live?.metadata.resourceVersion) {
        this.#track(step, false, () => this.#verify(step, object));
      }
    }
  }

  async verdictsOf(steps: readonly Step[] = this.#steps): Promise<void> {
    await Promise.all(steps.flatMap(({ id }) => this.#results.get(identityKey(id)) ?? []));
  }

  async finish(): Promise<ObjectResult[]> {
    const steps = this.#steps;
    // What is being watched may depend on a phase that will now never come.
    if (this.#results.size < steps.length) this.#stop.abort();
    return Promise.all(steps.map(async (step) => this.#results.get(identityKey(step.id)) ?? notStarted(step)));
  }

  async #revise(steps: readonly Step[], revise: () => Promise<Validated[]>): Promise<void> {
    if (steps.length === 0) return;
    try {
      const revisions = await revise();
      const revised = new Map(steps.map((step, index) => [step, revisions[index]?.step]));
      this.#steps = this.#steps.map((step) => revised.get(step) ?? step);
      for (const { step, refusal } of revisions) {
        if (refusal) this.#track(step, false, async () => ({ verdict: 'failed', detail: refusal }));
      }
      await this.verdictsOf(revisions.map(({ step }) => step));
    } catch (error) {
      for (const step of steps) this.#track(step, false, () => Promise.reject(error));
      await this.verdictsOf(steps);
    }
  }

  async #verify(
    { id, api, settings, timeoutSeconds, awaited, action }: Step,
    object: StoredObject,
  ): Promise<Conclusion> {
    if (awaited === 'never') return { verdict: 'unverified', detail: 'not waited for' };
    const wasWritten = action !== 'none';
    return awaitVerdict(this.#run, { id, api, object, settings, timeoutSeconds, wasWritten, signal: this.#signal });
  }

  #track(step: Step, written: boolean, conclude: () => Promise<Conclusion>): void {
    const concluded = conclude().then(
      ({ verdict, detail }) => ({ verdict, detail: this.#run.redact(detail) }),
      (error: unknown) => {
        const { state, detail } = setbackFrom(error, this.#run);
        return { verdict: state, detail };
      },
    );
    const result = concluded.then((conclusion) => this.#announce(resultOf(step, written, conclusion)));
    // Should that be a bug, it surfaces when the verdicts are collected.
    result.catch(() => this.#stop.abort());
    this.#results.set(identityKey(step.id), result);
  }

  #announce(result: ObjectResult): ObjectResult {
    if (result.verdict === 'failed') this.#stop.abort();
    if (result.verdict === 'timed-out') this.#hasTimeout = true;
    this.#run.emit({ type: 'verdict', result });
    return result;
  }
}

function resultOf({ id, source, action }: Step, written: boolean, conclusion: Conclusion): ObjectResult {
  return { id, source, action, written, ...conclusion };
}
