import { ClusterError } from '../errors.ts';
import type { Warn } from '../events.ts';
import type { Discovery } from '../resource/discovery.ts';
import { type ApiResource, apiVersionOf } from '../resource/identity.ts';
import { type KubeObject, type StoredObject, valueAt } from '../resource/object.ts';
import { FIELD_MANAGER } from '../resource/ownership-marks.ts';
import type { LiveObject, Reference } from '../resource/resource.ts';
import { asYamlSafeJson, toJson } from '../util/json.ts';
import { hasStatus, ignoring } from './api-error.ts';
import { discover, DiscoveryCache } from './discovery.ts';
import type { Request, Transport } from './http/transport.ts';
import { collectionPath, kindPathOf, objectPath, type Parameters, withQuery } from './paths.ts';

export interface Query {
  readonly api: ApiResource;
  readonly namespace: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly metadataOnly?: boolean;
  /**
   * Lets the server respond from its watch cache. That is far cheaper in a large namespace, but may be slightly stale.
   */
  readonly allowStale?: boolean;
}

export interface List {
  readonly items: readonly StoredObject[];
  readonly resourceVersion: string;
}

export type Lister = (query: Query) => Promise<List>;

export interface WriteOptions extends Pick<Request, 'findEarlierWrite'> {
  readonly dryRun?: boolean;
  readonly fieldManager?: string;
  /** Asks for only the metadata in the response to an apply. */
  readonly metadataOnly?: boolean;
}

interface Page {
  readonly items: StoredObject[] | null;
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
}

const PAGE_SIZE = 5000;
const MAX_PAGES = 1000;

/**
 * Returns the Accept header for metadata only. It allows plain JSON too, as aggregated API servers may offer only that.
 */
export function acceptMetadata(form: 'PartialObjectMetadata' | 'PartialObjectMetadataList'): string {
  return `application/json;as=${form};g=meta.k8s.io;v=v1,application/json`;
}

/** Sets the object's apiVersion and kind, which list items and metadata-only responses lack. */
export function withType(api: ApiResource, object: StoredObject): StoredObject {
  return Object.assign(object, { apiVersion: apiVersionOf(api), kind: api.kind });
}

export function queryFor({ api, id: { namespace, name } }: Reference): Query {
  return { api, namespace, fieldSelector: `metadata.name=${name.replaceAll(/[\\,=]/g, '\\$&')}` };
}

/** Returns a key that is the same for queries that ask for the same objects in the same form. */
export function queryKey({ api, namespace, labelSelector, fieldSelector, metadataOnly = false }: Query): string {
  return [collectionPath(api, namespace), labelSelector, fieldSelector, metadataOnly].join(' ');
}

/** A check that is awaited just before each attempt at a write is sent. It may delay the write, or throw. */
export type Fence = (request: Request) => Promise<void>;

/** Reads and writes Kubernetes objects, as plain JSON. */
export class Client {
  readonly transport: Transport;
  /** Present if the run has several releases. */
  readonly discoveryCache: DiscoveryCache | undefined;
  /** Set by a release's lock. It applies only to the writes of this client. */
  fence: Fence | undefined;
  /**
   * For each collection that this client has written to, by `kindPathOf`, the highest resourceVersion of those writes.
   * It is null once a write has returned no resourceVersion, as with a deletion or a failure.
   */
  readonly writtenVersions = new Map<string, number | null>();
  readonly #warn: Warn | undefined;
  readonly #writesInFlight = new Set<Promise<unknown>>();
  #discovery: Discovery | undefined;

  constructor(transport: Transport, warn?: Warn, discoveryCache?: DiscoveryCache) {
    this.discoveryCache = discoveryCache;
    this.transport = transport;
    this.#warn = warn;
  }

  /** Creates a client for one release. It shares the connections and the request queue, and has its own fence. */
  forRelease(warn: Warn): Client {
    return new Client(this.transport, warn, this.discoveryCache);
  }

  /** Fetches the kinds that the server serves now. */
  async discover(): Promise<Discovery> {
    this.#discovery = await discover(this.transport);
    return this.#discovery;
  }

  /** Like `discover`, but may return what another release of the run has just fetched. */
  async recentDiscovery(): Promise<Discovery> {
    this.#discovery = await (this.discoveryCache?.get(this.transport) ?? discover(this.transport));
    return this.#discovery;
  }

  /** Returns the result of the last `discover`, and asks the server only if there has been none. */
  async cachedDiscovery(): Promise<Discovery> {
    return this.#discovery ?? this.discover();
  }

  async get(target: Reference, { metadataOnly = false } = {}): Promise<StoredObject | undefined> {
    const accept = metadataOnly ? acceptMetadata('PartialObjectMetadata') : undefined;
    const request = { method: 'GET', path: objectPath(target), accept } as const;
    const object = await this.#send<StoredObject>(request).catch(ignoring(404));
    return object && withType(target.api, object);
  }

  async list(query: Query): Promise<List> {
    const { api, allowStale } = query;
    const items: StoredObject[] = [];
    const read = (paging: Parameters): Promise<Page> => this.#readPage(query, paging);
    const tokens = new Set<string>();
    let page = await read(allowStale ? { resourceVersion: 0 } : { limit: PAGE_SIZE });
    for (;;) {
      for (const item of page.items ?? []) items.push(withType(api, item));
      const token = page.metadata.continue;
      if (!token) return { items, resourceVersion: page.metadata.resourceVersion };
      if (tokens.has(token) || tokens.size >= MAX_PAGES) {
        throw new ClusterError(`The server's list of ${api.kind} objects does not end: every page points to another`);
      }
      tokens.add(token);
      const next = await read({ limit: PAGE_SIZE, continue: token }).catch(ignoring(410));
      // After a 410 the earlier pages' resourceVersion has expired. Start again with an unpaginated list, which can't
      // expire.
      if (next === undefined) items.length = 0;
      page = next ?? (await read({}));
    }
  }

  /** Lists the objects if there are at most `limit` of them, and otherwise returns undefined. */
  async listIfAtMost(limit: number, query: Query): Promise<List | undefined> {
    const { items, metadata } = await this.#readPage(query, { limit });
    if (metadata.continue) return undefined;
    return { items: (items ?? []).map((item) => withType(query.api, item)), resourceVersion: metadata.resourceVersion };
  }

  /** Applies the object with server-side apply, and forces conflicts. */
  apply(target: Reference, body: KubeObject, options: WriteOptions = {}): Promise<StoredObject> {
    // An apply always rejects unknown fields. Strict validation would only parse the body again, for repeated keys.
    const path = writePath(objectPath(target), options, { force: true, fieldValidation: 'Ignore' });
    return this.#send({
      method: 'PATCH',
      path,
      body: asYamlSafeJson(toJson(body)),
      contentType: 'application/apply-patch+yaml',
      accept: options.metadataOnly ? acceptMetadata('PartialObjectMetadata') : undefined,
      findEarlierWrite: options.findEarlierWrite,
    });
  }

  create({ api, id }: Reference, body: KubeObject, options: WriteOptions = {}): Promise<StoredObject> {
    const path = writePath(collectionPath(api, id.namespace), options);
    return this.#send({ method: 'POST', path, body: toJson(body), findEarlierWrite: options.findEarlierWrite });
  }

  replace(target: Reference, body: KubeObject, options: WriteOptions = {}): Promise<StoredObject> {
    return this.#send({ method: 'PUT', path: writePath(objectPath(target), options), body: toJson(body) });
  }

  /**
   * Sends a merge patch. If the patch has a `metadata.resourceVersion`, it fails with 409 when the object has changed.
   */
  patch(target: Reference, patch: object, options: WriteOptions = {}): Promise<StoredObject> {
    // Strict validation is off, because its errors quote the whole object, which may be a Secret.
    const path = writePath(objectPath(target), options, { fieldValidation: undefined });
    const contentType = 'application/merge-patch+json';
    return this.#send({ method: 'PATCH', path, body: toJson(patch), contentType });
  }

  /**
   * Replaces the object, but needs only the `patch` verb. It sends a JSON patch, because a merge patch can't set a
   * null.
   */
  overwrite(target: Reference, object: KubeObject, options: WriteOptions = {}): Promise<StoredObject> {
    const body = toJson([{ op: 'replace', path: '', value: object }]);
    const path = writePath(objectPath(target), options);
    return this.#send({ method: 'PATCH', path, body, contentType: 'application/json-patch+json' });
  }

  /**
   * Deletes the object, or fails with 409 if its uid or resourceVersion has changed. Returns the object if finalizers
   * or a grace period delay the deletion, and undefined if it no longer exists.
   */
  async delete(
    target: LiveObject,
    propagationPolicy: 'Background' | 'Foreground',
    { anyVersion = false, dryRun = false } = {},
  ): Promise<StoredObject | undefined> {
    const { uid, resourceVersion } = target.object.metadata;
    const preconditions = anyVersion ? { uid } : { uid, resourceVersion };
    // The server reads the options from the body. `dryRun` is in the query too, in case a gateway drops the body.
    const body = toJson({ propagationPolicy, preconditions, dryRun: dryRun ? ['All'] : undefined });
    const path = withQuery(objectPath(target), { dryRun: dryRun ? 'All' : undefined });
    const request = { method: 'DELETE', path, body } as const;
    const response = await this.#send<Partial<StoredObject>>(request).catch((error: unknown) => {
      if (!hasStatus(error, 404) || error.objectName !== target.id.name) throw error;
    });
    return response?.metadata?.deletionTimestamp ? (response as StoredObject) : undefined;
  }

  logLines(pod: Reference, parameters: Parameters): AsyncGenerator<string> {
    return this.transport.lines(withQuery(`${objectPath(pod)}/log`, parameters));
  }

  /** Resolves once every write in flight has succeeded or failed. */
  async writesSettled(): Promise<void> {
    await Promise.allSettled(this.#writesInFlight);
  }

  #readPage({ api, namespace, labelSelector, fieldSelector, metadataOnly }: Query, paging: Parameters): Promise<Page> {
    const accept = metadataOnly ? acceptMetadata('PartialObjectMetadataList') : undefined;
    const path = withQuery(collectionPath(api, namespace), { labelSelector, fieldSelector, ...paging });
    return this.#send<Page>({ method: 'GET', path, accept });
  }

  async #send<Body>(request: Request): Promise<Body> {
    if (request.method === 'GET') return (await this.transport.send<Body>(request)).body;
    const response = this.transport.send<Body>({
      beforeSend: () => this.fence?.(request),
      warn: this.#warn,
      ...request,
    });
    this.#writesInFlight.add(response);
    let stored: Body | undefined;
    try {
      stored = (await response).body;
      return stored;
    } finally {
      this.#writesInFlight.delete(response);
      if (!request.path.includes('dryRun=All')) this.#recordVersion(request, stored);
    }
  }

  #recordVersion({ method, path }: Request, stored: unknown): void {
    const key = kindPathOf(path);
    const earlier = this.writtenVersions.get(key);
    const version = method === 'DELETE' ? NaN : Number(valueAt(stored, 'metadata', 'resourceVersion'));
    const isKnown = earlier !== null && Number.isSafeInteger(version);
    this.writtenVersions.set(key, isKnown ? Math.max(earlier ?? 0, version) : null);
  }
}

function writePath(
  path: string,
  { dryRun, fieldManager = FIELD_MANAGER }: WriteOptions,
  more: Parameters = {},
): string {
  return withQuery(path, { fieldManager, fieldValidation: 'Strict', dryRun: dryRun ? 'All' : undefined, ...more });
}
