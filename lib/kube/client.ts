import { ClusterError } from '../errors.ts';
import type { Warn } from '../events.ts';
import type { Discovery } from '../resource/discovery.ts';
import { type ApiResource, apiVersionOf } from '../resource/identity.ts';
import { type KubeObject, type StoredObject, valueAt } from '../resource/object.ts';
import { FIELD_MANAGER } from '../resource/ownership-marks.ts';
import type { LiveObject, Reference } from '../resource/resource.ts';
import { toJson, withUnicodeEscapes } from '../util/json.ts';
import { hasStatus, ignoring } from './api-error.ts';
import { discover } from './discovery.ts';
import type { Request, Transport } from './http/transport.ts';
import { collectionPath, kindPathOf, objectPath, type Parameters, withQuery } from './paths.ts';

export interface Query {
  readonly api: ApiResource;
  readonly namespace: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly metadataOnly?: boolean;
  /** The server may answer from its cache, which is far cheaper in a crowded namespace, and may be a moment behind. */
  readonly mayLag?: boolean;
}

export interface List {
  readonly items: readonly StoredObject[];
  readonly resourceVersion: string;
}

export type Lister = (query: Query) => Promise<List>;

export interface WriteOptions extends Pick<Request, 'findLanded'> {
  readonly dryRun?: boolean;
  readonly fieldManager?: string;
  /** Of an apply's answer. */
  readonly metadataOnly?: boolean;
}

interface Page {
  readonly items: StoredObject[] | null;
  readonly metadata: { readonly resourceVersion: string; readonly continue?: string };
}

const PAGE_SIZE = 5000;
const MAX_PAGES = 1000;

/** Aggregated servers may not offer the metadata-only form, hence the plain alternative. */
function acceptMetadata(form: 'PartialObjectMetadata' | 'PartialObjectMetadataList'): string {
  return `application/json;as=${form};g=meta.k8s.io;v=v1,application/json`;
}

/** Items of a list, and metadata-only answers, don't say what they are. */
export function withType(api: ApiResource, object: StoredObject): StoredObject {
  return Object.assign(object, { apiVersion: apiVersionOf(api), kind: api.kind });
}

export function queryFor({ api, id: { namespace, name } }: Reference): Query {
  return { api, namespace, fieldSelector: `metadata.name=${name.replaceAll(/[\\,=]/g, '\\$&')}` };
}

/** Is awaited just before each attempt at a write is sent. It may hold the write back, or throw. */
export type Fence = (request: Request) => Promise<void>;

/** The API's verbs, on raw JSON objects. */
export class Client {
  readonly transport: Transport;
  /** Set by a release's lock. It applies only to the writes of this client. */
  fence: Fence | undefined;
  /**
   * For each collection that this client has written to, by `kindPathOf`, the highest resourceVersion of those writes.
   * It is null once a write has not told its version, as a deletion or a failure doesn't.
   */
  readonly writtenVersions = new Map<string, number | null>();
  readonly #warn: Warn | undefined;
  readonly #writes = new Set<Promise<unknown>>();
  #discovery: Discovery | undefined;

  constructor(transport: Transport, warn?: Warn) {
    this.transport = transport;
    this.#warn = warn;
  }

  /** Makes a client for one release. It shares the connections and the request queue, and has a fence of its own. */
  forRelease(warn: Warn): Client {
    return new Client(this.transport, warn);
  }

  /** Asks the server which kinds it has now. */
  async discover(): Promise<Discovery> {
    return (this.#discovery = await discover(this.transport));
  }

  /** Returns the result of the last `discover`, and asks the server only if there has been none. */
  async cachedDiscovery(): Promise<Discovery> {
    return this.#discovery ?? this.discover();
  }

  async get(target: Reference, { metadataOnly = false } = {}): Promise<StoredObject | undefined> {
    const accept = metadataOnly ? acceptMetadata('PartialObjectMetadata') : undefined;
    const object = await this.#send<StoredObject>({ method: 'GET', path: objectPath(target), accept }).catch(
      ignoring(404),
    );
    return object && withType(target.api, object);
  }

  async list({ api, namespace, labelSelector, fieldSelector, metadataOnly, mayLag }: Query): Promise<List> {
    const accept = metadataOnly ? acceptMetadata('PartialObjectMetadataList') : undefined;
    const items: StoredObject[] = [];
    const read = (paging: Parameters): Promise<Page> => {
      const path = withQuery(collectionPath(api, namespace), { labelSelector, fieldSelector, ...paging });
      return this.#send<Page>({ method: 'GET', path, accept });
    };
    const tokens = new Set<string>();
    for (let page = await read(mayLag ? { resourceVersion: 0 } : { limit: PAGE_SIZE }); ;) {
      for (const item of page.items ?? []) items.push(withType(api, item));
      const token = page.metadata.continue;
      if (!token) return { items, resourceVersion: page.metadata.resourceVersion };
      if (tokens.has(token) || tokens.size >= MAX_PAGES) {
        throw new ClusterError(`The server's list of ${api.kind} objects does not end: every page points to another`);
      }
      tokens.add(token);
      const next = await read({ limit: PAGE_SIZE, continue: token }).catch(ignoring(410));
      // The pages so far are of a version that the server has forgotten. A list in one piece can't expire.
      if (next === undefined) items.length = 0;
      page = next ?? (await read({}));
    }
  }

  /** Server-side apply, forced. */
  apply(target: Reference, body: KubeObject, options: WriteOptions = {}): Promise<StoredObject> {
    const path = writePath(objectPath(target), options, { force: true });
    return this.#send({
      method: 'PATCH',
      path,
      body: asYamlSafeJson(body),
      contentType: 'application/apply-patch+yaml',
      accept: options.metadataOnly ? acceptMetadata('PartialObjectMetadata') : undefined,
      findLanded: options.findLanded,
    });
  }

  create({ api, id }: Reference, body: KubeObject, options: WriteOptions = {}): Promise<StoredObject> {
    const path = writePath(collectionPath(api, id.namespace), options);
    return this.#send({ method: 'POST', path, body: toJson(body), findLanded: options.findLanded });
  }

  replace(target: Reference, body: KubeObject, options: WriteOptions = {}): Promise<StoredObject> {
    return this.#send({ method: 'PUT', path: writePath(objectPath(target), options), body: toJson(body) });
  }

  /** A merge patch. With a `metadata.resourceVersion` in it, it gives 409 if the object has changed. */
  patch(target: Reference, patch: object, options: WriteOptions = {}): Promise<StoredObject> {
    // No strict validation: its errors quote the whole object, which may be a Secret.
    const path = writePath(objectPath(target), options, { fieldValidation: undefined });
    const contentType = 'application/merge-patch+json';
    return this.#send({ method: 'PATCH', path, body: toJson(patch), contentType });
  }

  /** Like `replace`, with only the right to patch. A merge patch can't hold a null, so this is a JSON patch. */
  overwrite(target: Reference, object: KubeObject, options: WriteOptions = {}): Promise<StoredObject> {
    const body = toJson([{ op: 'replace', path: '', value: object }]);
    const path = writePath(objectPath(target), options);
    return this.#send({ method: 'PATCH', path, body, contentType: 'application/json-patch+json' });
  }

  /**
   * Deletes this very version of the object, or gives 409. Returns what is left of it while finalizers or a grace
   * period hold it back, and nothing once it is gone.
   */
  async delete(
    target: LiveObject,
    propagationPolicy: 'Background' | 'Foreground',
    { anyVersion = false, dryRun = false } = {},
  ): Promise<StoredObject | undefined> {
    const { uid, resourceVersion } = target.object.metadata;
    const preconditions = anyVersion ? { uid } : { uid, resourceVersion };
    // The server reads the options from the body. The query has the dry run too, in case a gateway drops the body.
    const body = toJson({ propagationPolicy, preconditions, dryRun: dryRun ? ['All'] : undefined });
    const path = withQuery(objectPath(target), { dryRun: dryRun ? 'All' : undefined });
    const request = { method: 'DELETE', path, body } as const;
    const answer = await this.#send<Partial<StoredObject>>(request).catch((error: unknown) => {
      if (!hasStatus(error, 404) || error.objectName !== target.id.name) throw error;
    });
    return answer?.metadata?.deletionTimestamp ? (answer as StoredObject) : undefined;
  }

  logLines(pod: Reference, parameters: Parameters): AsyncGenerator<string> {
    return this.transport.lines(withQuery(`${objectPath(pod)}/log`, parameters));
  }

  /** Resolves once each write that is under way has its answer, or has been given up. */
  async writesSettled(): Promise<void> {
    await Promise.allSettled(this.#writes);
  }

  async #send<Body>(request: Request): Promise<Body> {
    if (request.method === 'GET') return (await this.transport.send<Body>(request)).body;
    const response = this.transport.send<Body>({
      beforeSend: () => this.fence?.(request),
      warn: this.#warn,
      ...request,
    });
    this.#writes.add(response);
    let stored: unknown;
    try {
      return (stored = (await response).body);
    } finally {
      this.#writes.delete(response);
      if (!request.path.includes('dryRun=All')) this.#noteVersion(request, stored);
    }
  }

  #noteVersion({ method, path }: Request, stored: unknown): void {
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

/** The server reads an apply as YAML, which refuses some characters that JSON allows, and folds others into spaces. */
function asYamlSafeJson(body: KubeObject): string {
  return withUnicodeEscapes(toJson(body), /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g);
}
