import { setImmediate } from 'node:timers/promises';
import type { Cluster } from '../kube/client.ts';
import { forecast, forecastFromRecord } from './forecast.ts';
import type { Policy } from '../plan/types.ts';
import { isLocked } from '../release/record.ts';
import { Lookahead } from './lookahead.ts';
import { queriesOf } from './members.ts';
import { readStanding, type Standing } from './release-state.ts';
import type { Manifest } from '../resource/resource.ts';
import type { Catalog, Survey } from '../plan/cluster-state.ts';
import { podQueryFor } from '../rollout/informer-factory.ts';

/** A release's standing, and the lists that were asked for along with it. */
export interface Opening extends Standing {
  readonly lookahead: Lookahead;
}

/** Input from a pipe can take minutes to come, and by then what was read beforehand is too old. */
const FRESH_MS = 3000;

/** Reads the cluster while the input is parsed. Whichever is ready first, the record or the input, says what to list. */
export class HeadStart {
  readonly #cluster: Cluster;
  readonly #policy: Policy;
  readonly #lookahead: Lookahead;
  readonly #expiry = Date.now() + FRESH_MS;
  #standing: Promise<Standing> | undefined;
  #hasAnswer = false;

  constructor(cluster: Cluster, policy: Policy) {
    this.#cluster = cluster;
    this.#policy = policy;
    this.#lookahead = new Lookahead(cluster);
    // A small input is parsed first, in the time that TLS takes to get ready.
    this.#standing = setImmediate().then(() => readStanding(cluster, policy.release));
    // Its failure is for whoever opens it. If nobody does, the input had an error of its own.
    this.#standing.then((standing) => this.#expectRecorded(standing)).catch(() => {});
  }

  expect(manifests: readonly Manifest[]): void {
    const { mode, verifyResult, release } = this.#policy;
    if (!this.#hasAnswer) this.#expect(forecast(manifests, this.#policy));
    // A deploy that changes nothing still looks for pods that are between two crashes.
    const pods =
      mode === 'deploy' &&
      verifyResult &&
      podQueryFor(
        manifests.map(({ body }) => body),
        release.namespace,
      );
    if (pods) this.#lookahead.expect(pods);
  }

  /** Each call but the first reads afresh. */
  async open(): Promise<Opening> {
    const early = Date.now() < this.#expiry ? this.#standing : undefined;
    this.#standing = undefined;
    const standing = await (early ?? readStanding(this.#cluster, this.#policy.release));
    return { ...standing, lookahead: early ? this.#lookahead : new Lookahead(this.#cluster) };
  }

  #expectRecorded({ catalog, record }: Standing): void {
    this.#hasAnswer = true;
    // Once it is opened, the plan asks for just what it needs.
    if (this.#standing === undefined || isLocked(record)) return;
    this.#expect({ catalog, survey: forecastFromRecord(record.scopes, catalog, this.#policy) });
  }

  #expect({ catalog, survey }: { catalog: Catalog; survey: Survey }): void {
    for (const query of queriesOf(catalog, this.#policy.release, survey)) this.#lookahead.expect(query);
  }
}
