import { type Client, type List, type Query, queryKey } from '../kube/client.ts';
import { collectionPath } from '../kube/paths.ts';
import { isInScope } from '../plan/desired/scope.ts';
import type { Policy } from '../plan/types.ts';
import { isLocked, type ReleaseRecord } from '../release/record.ts';
import type { Discovery } from '../resource/discovery.ts';
import { type ApiResource, groupVersionKindOf, kindKey } from '../resource/identity.ts';
import type { Labels } from '../resource/object.ts';
import { type Manifest, referenceTo, type Resource } from '../resource/resource.ts';
import { podQueryFor } from '../rollout/informer-factory.ts';
import { groupBy } from '../util/group-by.ts';
import { type MemberQueries, queriesForRelease } from './list-queries.ts';
import { queriesOf } from './members.ts';
import { readReleaseState, type ReleaseState } from './release-state.ts';

/** Prefetched state that is older than this is discarded. Input from a pipe can take minutes to arrive. */
const MAX_AGE_MS = 3000;

/** Common namespaced kinds that every supported server has. They can be listed before discovery has returned. */
const STABLE_APIS: Readonly<Record<string, Labels>> = {
  v1: {
    ConfigMap: 'configmaps',
    PersistentVolumeClaim: 'persistentvolumeclaims',
    Pod: 'pods',
    PodTemplate: 'podtemplates',
    Secret: 'secrets',
    Service: 'services',
    ServiceAccount: 'serviceaccounts',
  },
  'apps/v1': { DaemonSet: 'daemonsets', Deployment: 'deployments', StatefulSet: 'statefulsets' },
  'autoscaling/v2': { HorizontalPodAutoscaler: 'horizontalpodautoscalers' },
  'batch/v1': { CronJob: 'cronjobs', Job: 'jobs' },
  'networking.k8s.io/v1': { Ingress: 'ingresses', NetworkPolicy: 'networkpolicies' },
  'policy/v1': { PodDisruptionBudget: 'poddisruptionbudgets' },
  'rbac.authorization.k8s.io/v1': { Role: 'roles', RoleBinding: 'rolebindings' },
};

interface EarlyList {
  readonly requestedAt: number;
  /** Resolves to undefined if the request failed. The caller then repeats the request, and gets the error itself. */
  readonly list: Promise<List | undefined>;
}

/**
 * Reads a release from the cluster while its input is still being parsed. Whichever is ready first, the input or the
 * record, tells which kinds to list.
 */
export class Prefetcher {
  readonly #client: Client;
  readonly #policy: Policy;
  readonly #startedAt = Date.now();
  readonly #lists = new Map<string, EarlyList>();
  /** Undefined once `readReleaseState` has taken it. */
  #earlyState: Promise<ReleaseState> | undefined;
  #received: { readonly record: ReleaseRecord; readonly at: number } | undefined;

  constructor(client: Client, policy: Policy) {
    this.#client = client;
    this.#policy = policy;
    this.#earlyState = readReleaseState(client, policy.release);
    // `readReleaseState` reports a failure. If it is never called, the input had an error of its own.
    this.#earlyState.then((state) => this.#prefetchForRecord(state)).catch(() => {});
  }

  /** Requests the lists that a plan for this input will need. */
  prefetchForInput(manifests: readonly Manifest[]): void {
    const { mode, verifyResult, isPreview, release, allowedScope, selectorAsFilter } = this.#policy;
    if (this.#received === undefined && allowedScope === 'namespace' && !selectorAsFilter) {
      const discovery = stableDiscovery();
      const resources = manifests.flatMap((manifest) => resolveEarly(manifest, discovery, release.namespace));
      this.#requestAll(discovery, queriesForRelease(resources, [], discovery, this.#policy));
    }
    // A deploy that changes nothing still looks for pods that are between two crashes.
    if (mode !== 'deploy' || !verifyResult || isPreview) return;
    const bodies = manifests.map(({ body }) => body);
    const pods = podQueryFor(bodies, release.namespace);
    if (pods) this.#request(pods);
  }

  /** Returns the state that `readReleaseState` will return first, without taking it. */
  peekReleaseState(): Promise<ReleaseState> {
    return this.#earlyState ?? readReleaseState(this.#client, this.#policy.release);
  }

  /** The first call returns what was prefetched. Each later one reads the cluster again, and drops the early lists. */
  readReleaseState(): Promise<ReleaseState> {
    const early = Date.now() - this.#startedAt < MAX_AGE_MS ? this.#earlyState : undefined;
    this.#earlyState = undefined;
    if (early === undefined) this.#lists.clear();
    return early ?? readReleaseState(this.#client, this.#policy.release);
  }

  /**
   * Returns a list that includes every write from before the record's last write. It is the prefetched one, if that
   * does.
   */
  async list(query: Query): Promise<List> {
    const early = this.#lists.get(queryKey(query));
    const list = await early?.list;
    return early && list && this.#isAsRecentAsRecord(query, list, early.requestedAt) ? list : this.#client.list(query);
  }

  /** Returns a prefetched list of any age, for a caller that can tolerate stale data. */
  readonly prefetchedList = (query: Query): Promise<List | undefined> | undefined =>
    this.#lists.get(queryKey(query))?.list;

  /**
   * Checks whether a prefetched list is at least as recent as the record. Taking the lock only checks the record, so an
   * older list could miss the last run's writes. The record's own resourceVersion can't be used for this, because those
   * of different kinds can't be compared.
   */
  #isAsRecentAsRecord({ api, namespace, labelSelector }: Query, list: List, requestedAt: number): boolean {
    if (this.#received === undefined) return false;
    const { record, at } = this.#received;
    // A teardown may just have deleted the record, along with the objects in this list.
    if (record.stored === undefined) return list.items.length === 0;
    // The age is a difference of two times in whole seconds, so the true age can be up to a second less.
    if (requestedAt >= at - Math.max(0, record.ageSeconds - 1) * 1000) return true;
    if (record.writtenVersions === undefined) return false;
    const written = record.writtenVersions[collectionPath(api, namespace)];
    // If the record knows of no write there, the list must have no members. Only lists of members have a selector.
    if (written === undefined) return list.items.length === 0 || labelSelector === undefined;
    return written !== null && Number(list.resourceVersion) >= written;
  }

  #prefetchForRecord({ discovery, record }: ReleaseState): void {
    this.#received = { record, at: Date.now() };
    // Once the input is ready, the plan requests exactly what it needs.
    if (this.#earlyState === undefined || isLocked(record)) return;
    const workloads = record.scopes.filter(
      ({ group, namespace }) => group === 'apps' && isInScope(namespace, this.#policy),
    );
    const autoscalerNamespaces = this.#policy.mode === 'deploy' ? workloads.map(({ namespace }) => namespace) : [];
    this.#requestAll(discovery, {
      ...queriesForRelease([], record.scopes, discovery, this.#policy),
      autoscalerNamespaces,
    });
  }

  #requestAll(discovery: Discovery, queries: MemberQueries): void {
    for (const query of queriesOf(discovery, this.#policy.release, queries)) this.#request(query);
  }

  #request(query: Query): void {
    if (this.#lists.has(queryKey(query))) return;
    this.#lists.set(queryKey(query), {
      requestedAt: Date.now(),
      list: this.#client.list(query).catch(() => undefined),
    });
  }
}

function stableDiscovery(): Discovery {
  const apis = Object.entries(STABLE_APIS).flatMap(([apiVersion, plurals]) =>
    Object.entries(plurals).map(([kind, plural]): ApiResource => ({
      plural,
      namespaced: true,
      verbs: [],
      hasStatus: false,
      ...groupVersionKindOf({ apiVersion, kind }),
    })),
  );
  return { kinds: groupBy(apis, kindKey), staleGroups: new Set() };
}

/** Resolves a manifest of a stable kind just enough to choose its list. Returns an empty array for other kinds. */
function resolveEarly(manifest: Manifest, { kinds }: Discovery, namespace: string): Resource[] {
  const type = groupVersionKindOf(manifest.body);
  const api = kinds.get(kindKey(type))?.find(({ version }) => version === type.version);
  return api ? [{ isGenerated: true, ...referenceTo(api, namespace, ''), ...manifest }] : [];
}
