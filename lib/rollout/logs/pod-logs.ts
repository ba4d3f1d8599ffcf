import { setTimeout as sleep } from 'node:timers/promises';
import { containersOf, isSidecar, type Pod } from '../../kinds/pods/containers.ts';
import type { Redact } from '../../redaction/redactor.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { ContainerLog } from './container-log.ts';
import type { Observer } from '../observer.ts';
import { redactorForPod } from './pod-secrets.ts';

/** The minimum time that each log gets to finish after the verdict. A sidecar gets no more, since it may never end. */
const GRACE_MS = 3000;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** One run of a container. Each restart has a log of its own. */
interface ContainerRun {
  readonly container: string;
  readonly restartCount: number;
  readonly isSidecar: boolean;
  readonly log: ContainerLog;
  readonly done: Promise<void>;
}

/** Streams the logs of one pod's containers, starting each when its container starts. */
export class PodLogs {
  readonly #observer: Observer;
  readonly #pod: LiveObject;
  readonly #runs: ContainerRun[] = [];
  readonly #stopped = new AbortController();
  #redactor: Promise<Redact> | undefined;

  constructor(observer: Observer, pod: LiveObject) {
    this.#observer = observer;
    this.#pod = pod;
  }

  /** Starts and ends log streams according to the pod's latest status. */
  follow(pod: Pod): void {
    for (const { name, state, lastState, restartCount } of containersOf(pod)) {
      const hasRun = state?.running ?? state?.terminated ?? lastState?.terminated;
      const isKnown = this.#runs.some((run) => run.container === name && run.restartCount === restartCount);
      if (hasRun && !isKnown) this.#start(pod, name, restartCount);
      for (const run of this.#runs.filter(({ container }) => container === name)) {
        if (run.restartCount < restartCount || !state?.running) run.log.noteEnd(restartCount - run.restartCount);
      }
    }
  }

  /** Waits for the remaining logs of the containers that have ended, until the deadline passes or the signal aborts. */
  async drain(deadline: number, signal: AbortSignal): Promise<void> {
    const grace = this.#wait(GRACE_MS);
    const timeout = Promise.all([grace, this.#wait(deadline - Date.now(), signal)]);
    await Promise.all(
      this.#runs.map((run) => Promise.race([run.done, run.log.hasEnded && !run.isSidecar ? timeout : grace])),
    );
  }

  /** Stops reading, with a warning for each log that is not complete. */
  stop(): void {
    this.#stopped.abort();
    for (const { log } of this.#runs) {
      const state = log.hasEnded ? 'the log was still arriving' : 'the container was still running';
      log.stop(`${state} when davit stopped waiting`);
    }
  }

  #start(pod: Pod, container: string, restartCount: number): void {
    const log = new ContainerLog(this.#observer, this.#pod, container);
    this.#redactor ??= redactorForPod(this.#observer, this.#pod.object);
    const done = log.stream(this.#redactor);
    this.#runs.push({ container, restartCount, isSidecar: isSidecar(pod, container), log, done });
  }

  /** Resolves after `ms`, or sooner if the signal aborts or the logs are stopped. */
  async #wait(ms: number, signal = this.#stopped.signal): Promise<void> {
    const options = { signal: AbortSignal.any([signal, this.#stopped.signal]) };
    await sleep(Math.max(0, Math.min(ms, MAX_TIMER_MS)), undefined, options).catch(() => {});
  }
}
