import { ClusterError } from '../errors.ts';
import { rulesOf } from '../kinds/index.ts';
import { POD } from '../kinds/pods/containers.ts';
import { type Client, type List, type Query, queryFor } from '../kube/client.ts';
import { Informer } from '../kube/informer.ts';
import type { Discovery, Listing } from '../resource/discovery.ts';
import { type ApiResource, coreApi, type GroupKind, kindKey } from '../resource/identity.ts';
import { type KubeObject, type Labels, matchesLabels, type StoredObject, valueAt } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';

const MAX_PODS_LISTED_AHEAD = 50;

export interface InformerSources {
  readonly client: Client;
  readonly discovery: Discovery;
  /** Objects with these labels share a watch for each kind. Any other gets one of its own. */
  readonly shared: Labels | undefined;
  /** Earlier lists of those objects. Watches carry on from them, so they miss nothing since. */
  readonly listings: readonly Listing[];
  /** The objects whose pods may be asked for. */
  readonly expected: readonly KubeObject[];
  /** A list that was asked for ahead of the plan, if this one was. */
  readonly listedAhead?: (query: Query) => Promise<List | undefined> | undefined;
}

/** The list of a small input's pods, to be asked for ahead of the plan. For a large one, a wrong guess costs too much. */
export function podQueryFor(input: readonly KubeObject[], namespace: string): Query | undefined {
  const workloads = input.filter((object) => rulesOf(object).pods && !rulesOf(object).task);
  const count = (object: KubeObject): number =>
    object.kind === 'DaemonSet' ? Infinity : Number(valueAt(object, 'spec', 'replicas') ?? 1);
  const [labels] = selectorsOf(workloads);
  const isSmall = workloads.reduce((sum, object) => sum + count(object), 0) <= MAX_PODS_LISTED_AHEAD;
  if (labels === undefined || Object.keys(labels).length === 0 || !isSmall) return undefined;
  return { mayLag: true, ...sharedQuery(coreApi('Pod'), namespace, labels, selectorsOf(input)) };
}

function selectorsOf(objects: readonly KubeObject[]): Labels[] {
  return objects.map((object) => rulesOf(object).podSelector?.(object)).filter((labels) => labels !== undefined);
}

function sharedQuery(api: ApiResource, namespace: string, labels: Labels, selectors: readonly Labels[]): Query {
  const [key] = Object.keys(labels);
  if (key === undefined) return { api, namespace: api.namespaced ? namespace : '' };
  const values = new Set([labels, ...selectors].flatMap((selector) => selector[key] ?? []));
  return { api, namespace, labelSelector: `${key} in (${[...values].sort().join(',')})` };
}

/** A run's watches, started on first use and shared: about one for each kind and namespace. */
export class InformerFactory {
  readonly #sources: InformerSources;
  readonly #informers = new Map<string, Informer>();
  readonly #answers = new Map<string, Informer | undefined>();
  readonly #listedPods = new Map<string, readonly StoredObject[]>();
  readonly #selectors: readonly Labels[];
  readonly #stopped = new AbortController();

  constructor(sources: InformerSources) {
    this.#sources = sources;
    this.#selectors = selectorsOf(sources.expected);
  }

  /** The feed that has this object. */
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

  /** A feed that has at least the objects with these labels. `app=a` and `app=b` share one of `app in (a,b)`. */
  matching(kind: GroupKind, namespace: string, labels: Labels, mayLag = false): Informer | undefined {
    const question = `${questionAbout(kind, namespace, labels)} ${mayLag}`;
    const [api] = this.#sources.discovery.kinds.get(kindKey(kind)) ?? [];
    const informer =
      this.#answers.get(question) ??
      (api && this.#informer({ mayLag, ...sharedQuery(api, namespace, labels, this.#selectors) }));
    this.#answers.set(question, informer);
    return informer;
  }

  /** Lists the pods of these workloads once, so that a first look which finds them well starts no watch. */
  async listPodsOf(workloads: readonly KubeObject[]): Promise<void> {
    const lists = new Map<string, Promise<List | undefined>>();
    const listFor = async (workload: KubeObject): Promise<void> => {
      const { namespace = '' } = workload.metadata;
      const labels = rulesOf(workload).podSelector?.(workload);
      if (labels === undefined) return;
      const key = `${namespace} ${Object.keys(labels)[0]}`;
      const pending = lists.get(key) ?? this.#listPods(namespace, labels);
      lists.set(key, pending);
      const list = await pending;
      if (list) this.#listedPods.set(questionAbout(POD, namespace, labels), list.items);
    };
    await Promise.all(workloads.map(listFor));
  }

  /** What `listPodsOf` found. It has at least the objects with these labels. */
  listed(kind: GroupKind, namespace: string, labels: Labels): readonly StoredObject[] | undefined {
    return this.#listedPods.get(questionAbout(kind, namespace, labels));
  }

  stop(): void {
    this.#stopped.abort();
  }

  /** A list that fails is left to a feed, which knows what each failure means. */
  async #listPods(namespace: string, labels: Labels): Promise<List | undefined> {
    try {
      const query = { mayLag: true, ...sharedQuery(coreApi('Pod'), namespace, labels, this.#selectors) };
      return (await this.#sources.listedAhead?.(query)) ?? (await this.#sources.client.list(query));
    } catch (error) {
      if (error instanceof ClusterError) return undefined;
      throw error;
    }
  }

  #informer(query: Query, seed?: List): Informer {
    const { api, namespace, labelSelector, fieldSelector, mayLag = false } = query;
    const key = [kindKey(api), api.version, namespace, labelSelector, fieldSelector, mayLag].join(' ');
    const informer = this.#informers.get(key) ?? new Informer(this.#sources.client, query, this.#stopped.signal, seed);
    this.#informers.set(key, informer);
    return informer;
  }
}

function questionAbout(kind: GroupKind, namespace: string, labels: Labels): string {
  return `${kindKey(kind)} ${namespace} ${Object.entries(labels)[0]?.join('=')}`;
}
