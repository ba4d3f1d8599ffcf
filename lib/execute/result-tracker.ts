import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Diagnosis, Emit, ObjectResult } from '../events.ts';
import { type Identity, identityKey } from '../resource/identity.ts';
import { diagnose, hasLogs } from '../rollout/diagnosis/diagnosis.ts';
import type { Observer, Subject } from '../rollout/observer.ts';
import { awaitVerdict, type Conclusion } from '../rollout/verdict.ts';
import { type Session, failureFrom } from '../session.ts';
import type { ExecutionContext } from './context.ts';
import { hasPassed } from './outcome.ts';

/** An object whose verdict is wanted. */
export type Entry = Pick<ObjectResult, 'id' | 'source' | 'action' | 'written'>;

export const NOT_WAITED_FOR: Conclusion = { verdict: 'unverified', detail: 'not waited for' };

/** A node that is down never sends its logs, and the verdict is worth more than its explanation. */
const DIAGNOSIS_MS = 15_000;

export function notStarted({ id, source, action }: Omit<Entry, 'written'>): ObjectResult {
  return { id, source, action, written: false, verdict: 'unfinished', detail: 'not started' };
}

type Judging = Session & Observer & Pick<ExecutionContext, 'wasFailingBefore'>;

/** The verdicts of a run, as they come in. The first new failure ends all waiting. */
export class ResultTracker {
  /** Ends the waits. It lets a write finish, so that no replaced object is left deleted. */
  readonly signal: AbortSignal;
  readonly #context: Judging;
  readonly #results = new Map<string, Promise<ObjectResult>>();
  readonly #concluded = new Set<string>();
  readonly #stop = new AbortController();
  #hasTimeout = false;
  /** A workload has failed or timed out that was failing before the run. */
  #hasOldSetback = false;

  constructor(context: Judging) {
    this.#context = context;
    this.signal = AbortSignal.any([context.signal, this.#stop.signal]);
    setMaxListeners(0, this.signal);
  }

  get hasFailure(): boolean {
    return this.#hasTimeout || this.#hasOldSetback || this.signal.aborted;
  }

  isConcluded(id: Identity): boolean {
    return this.#concluded.has(identityKey(id));
  }

  watch(entry: Entry, subject: Subject): void {
    this.#track(entry, this.#resultOf(entry, this.#verdictOn(subject), subject));
  }

  /** A route may wait for a Service that is only written after a long migration. Its time then starts again. */
  async #verdictOn(subject: Subject): Promise<Conclusion> {
    const conclusion = await awaitVerdict(this.#context, subject, this.signal);
    const tasks = conclusion.verdict === 'timed-out' ? subject.runningTasks?.() : undefined;
    if (tasks === undefined) return conclusion;
    await tasks;
    return awaitVerdict(this.#context, subject, this.signal);
  }

  /** Judges an object that has passed once more. Unless it has gone wrong since, its result stands. */
  confirm(entry: Entry, subject: Subject): void {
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

  conclude(entry: Entry, conclusion: Conclusion): void {
    this.#track(entry, this.#resultOf(entry, Promise.resolve(conclusion)));
  }

  /** Concludes from the error that ended the work on it. */
  async fail(entry: Entry, error: unknown): Promise<void> {
    this.#track(entry, this.#resultOf(entry, Promise.reject(error)));
    await this.of([entry]);
  }

  /** Waits for those of these objects that are being judged. */
  async of(objects: readonly { readonly id: Identity }[]): Promise<void> {
    await Promise.all(objects.flatMap(({ id }) => this.#results.get(identityKey(id)) ?? []));
  }

  /** The results of all of the run's objects. */
  collect(objects: readonly Omit<Entry, 'written'>[]): Promise<ObjectResult[]> {
    // After an old failure, the other verdicts are still needed, since they decide whether to roll back.
    const needsVerdicts = this.#hasOldSetback && !this.#hasTimeout;
    // What is being watched may depend on a write that will now never come.
    if (this.#results.size < objects.length && !needsVerdicts) this.#stop.abort();
    return Promise.all(objects.map(async (each) => this.#results.get(identityKey(each.id)) ?? notStarted(each)));
  }

  #track(entry: Entry, result: Promise<ObjectResult>): void {
    // Should that be a bug, it surfaces when the verdicts are collected.
    result.catch(() => this.#stop.abort());
    this.#results.set(identityKey(entry.id), result);
  }

  async #resultOf(
    { id, source, action, written }: Entry,
    conclusion: Promise<Conclusion>,
    subject?: Subject,
  ): Promise<ObjectResult> {
    const { emit, signal } = this.#context;
    const { verdict, detail, isTroubled, witnessed } = await conclusion.catch((error: unknown): Conclusion => {
      const setback = failureFrom(error, this.#context);
      return { verdict: setback.state, detail: setback.detail };
    });
    const result = { id, source, action, written, verdict, detail };
    if (this.#context.wasFailingBefore?.(result)) this.#hasOldSetback = true;
    else if (verdict === 'failed') this.#stop.abort();
    else if (verdict === 'timed-out') this.#hasTimeout = true;
    this.#concluded.add(identityKey(id));
    emit({ type: 'verdict', result });
    if (!isTroubled || !subject || signal.aborted) return result;
    const tooLate = sleep(DIAGNOSIS_MS, undefined, { ref: false, signal }).catch(() => undefined);
    const diagnoses = Promise.all([diagnose(this.#context, subject, signal), witnessed]);
    const [present, earlier] = (await Promise.race([diagnoses, tooLate])) ?? [];
    if (present === undefined) return result;
    const diagnosis = earlier && !hasLogs(present) ? { ...earlier, events: present.events } : present;
    return { ...result, detail: withCause(result, diagnosis), diagnosis };
  }
}

/** A timeout says how far the rollout got. Why it got no further often shows only in its pods' events. */
function withCause({ verdict, detail }: ObjectResult, { causes }: Diagnosis): string {
  const [cause] = causes;
  const isTold = cause === undefined || causes.some((each) => detail.includes(each.detail));
  return verdict === 'timed-out' && !isTold ? `${detail}; ${cause.detail}` : detail;
}
