import type { Diagnosis } from '../../events.ts';
import { containersOf, type Pod } from '../../kinds/pods/containers.ts';
import { crashOf } from '../../kinds/pods/crashes.ts';
import { rulesOf } from '../../kinds/index.ts';
import { valueAt } from '../../resource/object.ts';
import { diagnose, hasLogs } from './diagnosis.ts';
import { ignoringForbidden } from '../health.ts';
import type { Observer, WatchedObject } from '../observer.ts';
import type { View } from '../wait-until.ts';

/**
 * Diagnoses a Job's crashes as they happen. With `restartPolicy: OnFailure`, the Job controller deletes the pods, and
 * so their logs, when the Job fails.
 */
export class CrashRecorder {
  readonly #observer: Observer;
  readonly #subject: WatchedObject;
  readonly #signal: AbortSignal;
  #crashes = 0;
  #latest: Promise<Diagnosis | undefined> = Promise.resolve(undefined);

  static isNeededFor({ object }: WatchedObject): boolean {
    return valueAt(object, 'spec', 'template', 'spec', 'restartPolicy') === 'OnFailure';
  }

  constructor(observer: Observer, subject: WatchedObject, signal: AbortSignal) {
    this.#observer = observer;
    this.#subject = subject;
    this.#signal = signal;
  }

  /** The latest diagnosis that has logs, or else the first that could be made. */
  get diagnosis(): Promise<Diagnosis | undefined> {
    return this.#latest;
  }

  recordCrashes(view: View): void {
    const pods: Pod[] = rulesOf(view.object).pods?.(view.object, ignoringForbidden(view, this.#observer)) ?? [];
    const counts = pods.flatMap((pod) => containersOf(pod).map((each) => crashOf(pod, each)?.count ?? 0));
    // Diagnose only when the highest count rises, so that a Job with many pods costs no more requests than one pod.
    const crashes = counts.reduce((highest, count) => Math.max(highest, count), 0);
    if (crashes <= this.#crashes) return;
    this.#crashes = crashes;
    const attempt = diagnose(this.#observer, this.#subject, this.#signal, pods).catch(() => undefined);
    this.#latest = Promise.all([this.#latest, attempt]).then(([earlier, later]) =>
      later && (hasLogs(later) || !earlier) ? later : earlier,
    );
  }
}
