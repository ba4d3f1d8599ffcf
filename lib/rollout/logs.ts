import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../errors.ts';
import type { Emit } from '../events.ts';
import { containersOf, type Pod } from '../kinds/containers.ts';
import type { Cluster } from '../kube/cluster.ts';
import { nameOf } from '../resource/identity.ts';
import type { Reference } from '../resource/resource.ts';

/** A container that is still running when its pod's verdict is in would hold up the run for ever. */
const DRAIN_MS = 3000;

/** Streams the logs of one pod's containers, each from when it starts. */
export class PodLogs {
  readonly #cluster: Cluster;
  readonly #pod: Reference;
  readonly #emit: Emit;
  readonly #streams = new Map<string, Promise<void>>();
  #isStopped = false;

  constructor(cluster: Cluster, pod: Reference, emit: Emit) {
    this.#cluster = cluster;
    this.#pod = pod;
    this.#emit = emit;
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
    const { id } = this.#pod;
    try {
      for await (const line of this.#cluster.logLines(this.#pod, { container, follow: true })) {
        if (this.#isStopped) return;
        this.#emit({ type: 'log', id, container, line });
      }
    } catch (error) {
      if (this.#isStopped) return;
      this.#emit({
        type: 'warning',
        message: `${nameOf(id)}: can't read the logs of ${container}: ${messageOf(error)}`,
      });
    }
  }
}
