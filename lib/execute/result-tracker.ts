import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Diagnosis, Emit, ObjectResult } from '../events.ts';
import { type Identity, identityKey } from '../resource/identity.ts';
import { diagnose, hasLogs } from '../rollout/diagnosis/diagnosis.ts';
import type { Observer, WatchedObject } from '../rollout/observer.ts';
import { awaitVerdict, type VerdictResult } from '../rollout/verdict.ts';
import { type Session, failureFrom } from '../session.ts';
import type { ExecutionContext } from './context.ts';
import { hasPassed } from './outcome.ts';

/** An object that needs a verdict. */
export type Entry = Pick<ObjectResult, 'id' | 'source' | 'action' | 'written'>;

export const NOT_WAITED_FOR: VerdictResult = { verdict: 'unverified', detail: 'not waited for' };

/** The time limit for a diagnosis. A node that is down never sends its logs, and that must not delay the result. */
const DIAGNOSIS_MS = 15_000;

export function notStarted({ id, source, action }: Omit<Entry, 'written'>): ObjectResult {
  return { id, source, action, written: false, verdict: 'unfinished', detail: 'not started' };
}

type TrackerContext = Session & Observer & Pick<ExecutionContext, 'wasFailingBefore'>;

/** Collects the verdicts of a run as they arrive. The first failure that the run caused stops all other waits. */
export class ResultTracker {
  /** Aborts waits, but not writes in progress, so that an object that is being replaced is not left deleted. */
  readonly signal: AbortSignal;
  readonly #context: TrackerContext;
  readonly #results = new Map<string, Promise<ObjectResult>>();
  readonly #concluded = new Set<string>();
  readonly #stop = new AbortController();
  #hasTimeout = false;
  /** Whether a workload that was already failing before the run has failed or timed out. */
  #hasPreexistingFailure = false;

  constructor(context: TrackerContext) {
    this.#context = context;
    this.signal = AbortSignal.any([context.signal, this.#stop.signal]);
    setMaxListeners(0, this.signal);
  }

  get hasFailure(): boolean {
    return this.#hasTimeout || this.#hasPreexistingFailure || this.signal.aborted;
  }

  isConcluded(id: Identity): boolean {
    return this.#concluded.has(identityKey(id));
  }

  /** Starts waiting for an object's verdict. */
  watch(entry: Entry, subject: WatchedObject): void {
    this.#track(entry, this.#resultOf(entry, this.#verdictOn(subject), subject));
  }

  /**
   * Waits for a verdict. If that times out while a later phase's task is running, it waits again after the task: a
   * route may need a Service that is only written after a long migration.
   */
  async #verdictOn(subject: WatchedObject): Promise<VerdictResult> {
    const conclusion = await awaitVerdict(this.#context, subject, this.signal);
    const tasks = conclusion.verdict === 'timed-out' ? subject.runningTasks?.() : undefined;
    if (tasks === undefined) return conclusion;
    await tasks;
    return awaitVerdict(this.#context, subject, this.signal);
  }

  /** Verifies again an object that has passed. If it passes again, it keeps its earlier result. */
  confirm(entry: Entry, subject: WatchedObject): void {
    const earlier = this.#results.get(identityKey(entry.id));
    let wasAwaited = false;
    const emit: Emit = (event) => {
      wasAwaited ||= event.type === 'progress';
      this.#context.emit(event);
    };
    const conclusion = awaitVerdict({ ...this.#context, emit }, subject, this.signal);
    const decide = async (): Promise<ObjectResult> => {
      if (!earlier || !(await conclusion.then(hasPassed, () => false)))
        return this.#resultOf(entry, conclusion, subject);
      if (wasAwaited) emit({ type: 'verdict', result: await earlier });
      return earlier;
    };
    this.#track(entry, decide());
  }

  /** Records a verdict that is already known. */
  conclude(entry: Entry, conclusion: VerdictResult): void {
    this.#track(entry, this.#resultOf(entry, Promise.resolve(conclusion)));
  }

  /** Records the verdict that corresponds to an error. */
  async fail(entry: Entry, error: unknown): Promise<void> {
    this.#track(entry, this.#resultOf(entry, Promise.reject(error)));
    await this.waitFor([entry]);
  }

  /** Waits for the results of these objects. Objects that are not being tracked are skipped. */
  async waitFor(objects: readonly { readonly id: Identity }[]): Promise<void> {
    await Promise.all(objects.flatMap(({ id }) => this.#results.get(identityKey(id)) ?? []));
  }

  /**
   * Waits for the results of all of the run's objects, and returns them. Untracked ones are reported as not started.
   */
  collect(objects: readonly Omit<Entry, 'written'>[]): Promise<ObjectResult[]> {
    // After a pre-existing failure, the other verdicts are still needed: they decide whether the run is undone.
    const needsVerdicts = this.#hasPreexistingFailure && !this.#hasTimeout;
    // Some objects were never written. Stop waiting for the others, which may depend on them.
    if (this.#results.size < objects.length && !needsVerdicts) this.#stop.abort();
    return Promise.all(objects.map(async (each) => this.#results.get(identityKey(each.id)) ?? notStarted(each)));
  }

  #track(entry: Entry, result: Promise<ObjectResult>): void {
    // Only a programming error rejects. It is thrown when the results are collected.
    result.catch(() => this.#stop.abort());
    this.#results.set(identityKey(entry.id), result);
  }

  async #resultOf(
    { id, source, action, written }: Entry,
    conclusion: Promise<VerdictResult>,
    subject?: WatchedObject,
  ): Promise<ObjectResult> {
    const { emit, signal } = this.#context;
    const { verdict, detail, needsDiagnosis, earlyDiagnosis } = await conclusion.catch(
      (error: unknown): VerdictResult => {
        const failure = failureFrom(error, this.#context);
        return { verdict: failure.state, detail: failure.detail };
      },
    );
    const result = { id, source, action, written, verdict, detail };
    if (this.#context.wasFailingBefore?.(result)) this.#hasPreexistingFailure = true;
    else if (verdict === 'failed') this.#stop.abort();
    else if (verdict === 'timed-out') this.#hasTimeout = true;
    this.#concluded.add(identityKey(id));
    emit({ type: 'verdict', result });
    if (!needsDiagnosis || !subject || signal.aborted) return result;
    const timeLimit = sleep(DIAGNOSIS_MS, undefined, { ref: false, signal }).catch(() => undefined);
    const diagnoses = Promise.all([diagnose(this.#context, subject, signal), earlyDiagnosis]);
    const [present, earlier] = (await Promise.race([diagnoses, timeLimit])) ?? [];
    if (present === undefined) return result;
    const diagnosis = earlier && !hasLogs(present) ? { ...earlier, events: present.events } : present;
    return { ...result, detail: withCause(result, diagnosis), diagnosis };
  }
}

/**
 * Returns the result's detail, adding the likely cause if it is a timeout. A timeout only says how far the rollout got,
 * and the reason is often in the pods' events.
 */
function withCause({ verdict, detail }: ObjectResult, { causes }: Diagnosis): string {
  const [cause] = causes;
  const mentionsCause = cause === undefined || causes.some((each) => detail.includes(each.detail));
  return verdict === 'timed-out' && !mentionsCause ? `${detail}; ${cause.detail}` : detail;
}
