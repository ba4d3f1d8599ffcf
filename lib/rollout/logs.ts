import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../errors.ts';
import { containersOf, type Pod } from '../kinds/containers.ts';
import { nameOf } from '../resource/identity.ts';
import type { Redact } from '../resource/redaction.ts';
import type { Live } from '../resource/resource.ts';
import type { Observer } from './observer.ts';
import { redactorForPod } from './pod-secrets.ts';

/** A container that is still running when its pod's verdict is in would hold up the run for ever. */
const DRAIN_MS = 3000;

/** Streams the logs of one pod's containers, each from when it starts. */
export class PodLogs {
  readonly #observer: Observer;
  readonly #pod: Live;
  readonly #streams = new Map<string, Promise<void>>();
  #redactor: Promise<Redact> | undefined;
  #isStopped = false;

  constructor(observer: Observer, pod: Live) {
    this.#observer = observer;
    this.#pod = pod;
  }

  follow(pod: Pod): void {
    for (const { name, state, lastState, restartCount } of containersOf(pod)) {
      const key = `${name}/${restartCount}`;
      const hasRun = state?.running ?? state?.terminated ?? lastState?.terminated;
      if (hasRun && !this.#streams.has(key)) this.#streams.set(key, this.#stream(name));
    }
  }

  /** Waits for the last lines, which are the ones that explain a failure. */
  async drain(): Promise<void> {
    await Promise.race([Promise.all(this.#streams.values()), sleep(DRAIN_MS, undefined, { ref: false })]);
  }

  stop(): void {
    this.#isStopped = true;
  }

  async #stream(container: string): Promise<void> {
    const { id, object } = this.#pod;
    const { cluster, emit } = this.#observer;
    try {
      const redact = await (this.#redactor ??= redactorForPod(this.#observer, object));
      for await (const line of cluster.logLines(this.#pod, { container, follow: true })) {
        if (this.#isStopped) return;
        emit({ type: 'log', id, container, line: redact(line) });
      }
    } catch (error) {
      if (this.#isStopped) return;
      emit({ type: 'warning', message: `${nameOf(id)}: can't read the logs of ${container}: ${messageOf(error)}` });
    }
  }
}
