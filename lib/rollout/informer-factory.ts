import { ClusterError } from '../errors.ts';
import { rulesOf } from '../kinds/index.ts';
import { POD } from '../kinds/pods/containers.ts';
import { type Client, type List, type Query, queryFor } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import type { Discovery, Listing } from '../resource/discovery.ts';
import { type ApiResource, coreApi, type GroupKind, kindKey } from '../resource/identity.ts';
import { type KubeObject, type Labels, matchesLabels, type StoredObject, valueAt } from '../resource/object.ts';
import type { LiveObject, Reference } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';

const MAX_PREFETCHED_PODS = 50;

export interface InformerSources {
  readonly client: Client;
  readonly discovery: Discovery;
  /** Objects with these labels share one watch per kind. Every other object gets its own watch. */
  readonly shared: Labels | undefined;
  /** Earlier lists of those objects. Watches start at their resourceVersions, so they miss no change. */
  readonly listings: readonly Listing[];
  /** The objects whose pods may be queried. */
  readonly expected: readonly KubeObject[];
  /** Returns the prefetched list for this query, if there is one. */
  readonly prefetchedList?: (query: Query) => Promise<List | undefined> | undefined;
}

/**
 * Returns the query with which to prefetch the input's pods. Returns undefined for a large input, where a wrong guess
 * costs too much.
 */
export function podQueryFor(input: readonly KubeObject[], namespace: string): Query | undefined {
  const workloads = input.filter((object) => rulesOf(object).pods && !rulesOf(object).task);
  const replicasOf = (object: KubeObject): number =>
    object.kind === 'DaemonSet' ? Infinity : Number(valueAt(object, 'spec', 'replicas') ?? 1);
  const [labels] = selectorsOf(workloads);
  const isSmall = workloads.reduce((sum, object) => sum + replicasOf(object), 0) <= MAX_PREFETCHED_PODS;
  if (labels === undefined || Object.keys(labels).length === 0 || !isSmall) return undefined;
  return { allowStale: true, ...sharedQuery(coreApi('Pod'), namespace, labels, selectorsOf(input)) };
}

function selectorsOf(objects: readonly KubeObject[]): Labels[] {
  return objects.map((object) => rulesOf(object).podSelector?.(object)).filter((labels) => labels !== undefined);
}

/** Returns a query that covers `labels` and all of `selectors` that have the same first label key. */
function sharedQuery(api: ApiResource, namespace: string, labels: Labels, selectors: readonly Labels[]): Query {
  const [key] = Object.keys(labels);
  if (key === undefined) return { api, namespace: api.namespaced ? namespace : '' };
  const values = new Set([labels, ...selectors].flatMap((selector) => selector[key] ?? []));
  return { api, namespace, labelSelector: `${key} in (${[...values].sort().join(',')})` };
}

/** Starts a run's informers on first use and shares them, so there is about one per kind and namespace. */
export class InformerFactory {
  readonly #sources: InformerSources;
  readonly #informers = new Map<string, Informer>();
  readonly #informersBySelector = new Map<string, Informer | undefined>();
  readonly #listedPods = new Map<string, readonly StoredObject[]>();
  readonly #selectors: readonly Labels[];
  readonly #stopped = new AbortController();

  constructor(sources: InformerSources) {
    this.#sources = sources;
    this.#selectors = selectorsOf(sources.expected);
  }

  /** Returns the informer that watches this object. */
  of({ id, api, object }: LiveObject): Informer {
    const { shared, listings } = this.#sources;
    const { namespace } = id;
    if (shared === undefined || !matchesLabels(object.metadata.labels, shared))
      return this.#informer(queryFor({ id, api }));
    const seed = listings.find(
      (listing) =>
        listing.namespace === namespace && kindKey(listing.api) === kindKey(api) && listing.api.version === api.version,
    );
    const query = { api, namespace, labelSelector: formatSelector(shared) || undefined };
    return this.#informer(query, seed);
  }

  /** Starts watching an object that has no shared labels, from a list of its name. `of` then misses no change. */
  watchFrom(reference: Reference, list: List): void {
    this.#informer(queryFor(reference), list);
  }

  /**
   * Returns an informer that watches at least the objects with these labels. For example, `app=a` and `app=b` share one
   * informer with the selector `app in (a,b)`.
   */
  matching(kind: GroupKind, namespace: string, labels: Labels, allowStale = false): Informer | undefined {
    const key = `${selectorKey(kind, namespace, labels)} ${allowStale}`;
    const [api] = this.#sources.discovery.kinds.get(kindKey(kind)) ?? [];
    const informer =
      this.#informersBySelector.get(key) ??
      (api && this.#informer({ allowStale, ...sharedQuery(api, namespace, labels, this.#selectors) }));
    this.#informersBySelector.set(key, informer);
    return informer;
  }

  /** Lists the pods of these workloads once, so that no watch is started if the first check finds them healthy. */
  async listPodsOf(workloads: readonly KubeObject[]): Promise<void> {
    const lists = new Map<string, Promise<List | undefined>>();
    const listFor = async (workload: KubeObject): Promise<void> => {
      const { namespace = '' } = workload.metadata;
      const labels = rulesOf(workload).podSelector?.(workload);
      if (labels === undefined) return;
      const key = `${namespace} ${Object.keys(labels)[0]}`;
      const list = await lists.getOrInsertComputed(key, () => this.#listPods(namespace, labels));
      if (list) this.#listedPods.set(selectorKey(POD, namespace, labels), list.items);
    };
    await Promise.all(workloads.map(listFor));
  }

  /** Returns the list that `listPodsOf` fetched. It contains at least the objects with these labels. */
  listed(kind: GroupKind, namespace: string, labels: Labels): readonly StoredObject[] | undefined {
    return this.#listedPods.get(selectorKey(kind, namespace, labels));
  }

  stop(): void {
    this.#stopped.abort();
  }

  /** Returns undefined if the request fails. An informer then repeats it, and handles the error. */
  async #listPods(namespace: string, labels: Labels): Promise<List | undefined> {
    try {
      const query = { allowStale: true, ...sharedQuery(coreApi('Pod'), namespace, labels, this.#selectors) };
      return (await this.#sources.prefetchedList?.(query)) ?? (await this.#sources.client.list(query));
    } catch (error) {
      if (error instanceof ClusterError) return undefined;
      throw error;
    }
  }

  #informer(query: Query, seed?: List): Informer {
    const { api, namespace, labelSelector, fieldSelector, allowStale = false } = query;
    const key = [kindKey(api), api.version, namespace, labelSelector, fieldSelector, allowStale].join(' ');
    return this.#informers.getOrInsertComputed(
      key,
      () => new Informer(this.#sources.client, query, this.#stopped.signal, seed),
    );
  }
}

function selectorKey(kind: GroupKind, namespace: string, labels: Labels): string {
  return `${kindKey(kind)} ${namespace} ${Object.entries(labels)[0]?.join('=')}`;
}
