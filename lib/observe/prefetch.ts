import { setImmediate } from 'node:timers/promises';
import { isCustom } from '../kinds/index.ts';
import type { Client, List, Query } from '../kube/client.ts';
import { collectionPath } from '../kube/paths.ts';
import { isInScope } from '../plan/desired/scope.ts';
import type { Policy } from '../plan/types.ts';
import { isLocked } from '../release/record.ts';
import type { Discovery } from '../resource/discovery.ts';
import { type ApiResource, kindKey, type Scope, typeOf } from '../resource/identity.ts';
import type { KubeObject, StoredObject } from '../resource/object.ts';
import type { Manifest } from '../resource/resource.ts';
import { podQueryFor } from '../rollout/informer-factory.ts';
import { groupBy } from '../util/group-by.ts';
import { type MemberQueries, queriesForRelease } from './list-queries.ts';
import { queriesOf } from './members.ts';
import { readReleaseState, type ReleaseState } from './release-state.ts';

/** A release's standing, and the lists that were asked for along with it. */
export interface Opening extends ReleaseState {
  readonly lookahead: Lookahead;
}

/** Input from a pipe can take minutes to come, and by then what was read beforehand is too old. */
const FRESH_MS = 3000;

/** Reads the cluster while the input is parsed. Whichever is ready first, the record or the input, says what to list. */
export class HeadStart {
  readonly #client: Client;
  readonly #policy: Policy;
  readonly #lookahead: Lookahead;
  readonly #expiry = Date.now() + FRESH_MS;
  #state: Promise<ReleaseState> | undefined;
  #hasAnswer = false;

  constructor(client: Client, policy: Policy) {
    this.#client = client;
    this.#policy = policy;
    this.#lookahead = new Lookahead(client);
    // A small input is parsed first, in the time that TLS takes to get ready.
    this.#state = setImmediate().then(() => readReleaseState(client, policy.release));
    // Its failure is for whoever opens it. If nobody does, the input had an error of its own.
    this.#state.then((state) => this.#expectRecorded(state)).catch(() => {});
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
    const early = Date.now() < this.#expiry ? this.#state : undefined;
    this.#state = undefined;
    const state = await (early ?? readReleaseState(this.#client, this.#policy.release));
    return { ...state, lookahead: early ? this.#lookahead : new Lookahead(this.#client) };
  }

  #expectRecorded({ discovery, record }: ReleaseState): void {
    this.#hasAnswer = true;
    // Once it is opened, the plan asks for just what it needs.
    if (this.#state === undefined || isLocked(record)) return;
    this.#expect({ discovery, queries: forecastFromRecord(record.scopes, discovery, this.#policy) });
  }

  #expect({ discovery, queries }: { discovery: Discovery; queries: MemberQueries }): void {
    for (const query of queriesOf(discovery, this.#policy.release, queries)) this.#lookahead.expect(query);
  }
}

/** Lists that are asked for before a plan is sure to need them. A wrong guess costs a request, and nothing else. */
export class Lookahead {
  readonly #client: Client;
  readonly #lists = new Map<string, Promise<List | undefined>>();

  constructor(client: Client) {
    this.#client = client;
  }

  expect(query: Query): void {
    const key = keyOf(query);
    // Should it fail, it fails again for whoever needs it.
    if (!this.#lists.has(key))
      this.#lists.set(
        key,
        this.#client.list(query).catch(() => undefined),
      );
  }

  /** The list as it was asked for early, however old that is by now. */
  readonly early = (query: Query): Promise<List | undefined> | undefined => this.#lists.get(keyOf(query));

  async list(query: Query, record: StoredObject | undefined): Promise<List> {
    const early = await this.early(query);
    return early && isAsRecentAs(early, record) ? early : this.#client.list(query);
  }
}

/** The lock is taken against `record`, so a list from before that was written would miss what the last run did. */
function isAsRecentAs({ items, resourceVersion }: List, record: StoredObject | undefined): boolean {
  // The last run may have been a teardown, which took the record away along with the items.
  return record ? Number(resourceVersion) >= Number(record.metadata.resourceVersion) : items.length === 0;
}

function keyOf({ api, namespace, labelSelector, metadataOnly = false }: Query): string {
  return `${collectionPath(api, namespace)} ${labelSelector} ${metadataOnly}`;
}

const AUTOSCALER = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' };

/** What the survey of a release within one namespace will probably be, before discovery has said what the server has. */
export function forecast(
  manifests: readonly Manifest[],
  policy: Policy,
): { discovery: Discovery; queries: MemberQueries } {
  const { namespace } = policy.release;
  const isPlain = policy.allowedScope === 'namespace' && !policy.selectorAsFilter;
  const resources = (isPlain ? manifests : []).flatMap((manifest) => {
    const api = likelyApi(manifest.body);
    const id = { group: api.group, kind: api.kind, namespace, name: '' };
    return isCustom(api) || !/^v\w+$/.test(api.version) ? [] : [{ id, api, isGenerated: true, ...manifest }];
  });
  const kinds = groupBy([...resources.map(({ api }) => api), likelyApi(AUTOSCALER)], kindKey);
  const discovery = { kinds, staleGroups: new Set<string>() };
  return { discovery, queries: queriesForRelease(resources, [], discovery, policy) };
}

/** What it will probably be, before the input has been read. */
export function forecastFromRecord(recorded: readonly Scope[], discovery: Discovery, policy: Policy): MemberQueries {
  const workloads = recorded.filter(({ group, namespace }) => group === 'apps' && isInScope(namespace, policy));
  const autoscaled = policy.mode === 'deploy' ? workloads.map(({ namespace }) => namespace) : [];
  return { ...queriesForRelease([], recorded, discovery, policy), autoscaled };
}

function likelyApi(type: Pick<KubeObject, 'apiVersion' | 'kind'>): ApiResource {
  const plural = `${type.kind.toLowerCase().replace(/y$/, 'ie').replace(/ss$/, 'sse')}s`;
  return { plural: encodeURIComponent(plural), namespaced: true, verbs: [], hasStatus: false, ...typeOf(type) };
}
