import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ClusterError } from '../errors.ts';
import type { StoredObject } from '../resource/object.ts';
import { ApiError, hasStatus } from './api-error.ts';
import type { Client, List, Query } from './client.ts';
import { backoffMs } from './http/retry.ts';
import { watch } from './watch.ts';

export interface CachedObject {
  /** The latest version, or the last one before its deletion. */
  readonly object: StoredObject;
  readonly isGone: boolean;
}

/** Without a `uid`, any object may have changed. */
type Listener = (uid: string | undefined) => void;

/** A watch that ends sooner than this is not started again at once. */
const HEALTHY_MS = 1000;
/** After this many watches in a row that broke without an event, the feed lists, so that it can't stay out of date. */
const MAX_FRUITLESS_WATCHES = 3;

/** Resource versions of the API server are increasing integers. Those of any other form never count as older. */
function isOlder(resourceVersion: string, other: string): boolean {
  return Number(resourceVersion) < Number(other);
}

/** The objects of one query, kept current by a watch that resumes where it broke off. */
export class Informer {
  readonly #objects = new Map<string, StoredObject>();
  readonly #deleted = new Map<string, StoredObject>();
  readonly #listeners = new Set<Listener>();
  #resourceVersion: string | undefined;
  #failure: Error | undefined;

  /** With a `seed`, it replays all that has happened since that list, and needs no list of its own. */
  constructor(client: Client, query: Query, signal: AbortSignal, seed?: List) {
    if (seed) this.#load(seed);
    setMaxListeners(0, signal);
    this.#follow(client, query, signal).catch((error: unknown) => {
      this.#failure = error as Error;
      this.#notify();
    });
  }

  /** Undefined until the first list has arrived. */
  objects(): StoredObject[] | undefined {
    if (this.#failure) throw this.#failure;
    return this.#resourceVersion === undefined ? undefined : [...this.#objects.values()];
  }

  /** What became of an object. Never older than `known`, though the watch may lag behind the write that gave it. */
  latest(known: StoredObject): CachedObject {
    if (this.#failure) throw this.#failure;
    const { uid, resourceVersion } = known.metadata;
    const isBehind = this.#resourceVersion === undefined || isOlder(this.#resourceVersion, resourceVersion);
    const object = isBehind ? known : this.#objects.get(uid);
    return object ? { object, isGone: false } : { object: this.#deleted.get(uid) ?? known, isGone: true };
  }

  onChange(listener: Listener): void {
    this.#listeners.add(listener);
  }

  offChange(listener: Listener): void {
    this.#listeners.delete(listener);
  }

  /** Runs until `signal` aborts. It outlasts any outage, because whoever waits on the feed has a deadline. */
  async #follow(client: Client, query: Query, signal: AbortSignal): Promise<void> {
    let mustList = this.#resourceVersion === undefined;
    let fruitlessWatches = 0;
    for (let setbacks = 0; !signal.aborted;) {
      const start = Date.now();
      let since = this.#resourceVersion;
      let hasFailed = false;
      try {
        if (mustList) this.#load(await client.list(query));
        mustList = false;
        since = this.#resourceVersion;
        await this.#watch(client, query, signal);
      } catch (error) {
        // An outage may pass, but a refusal won't.
        if (!(error instanceof ClusterError) || hasStatus(error, 400, 401, 403, 404, 405)) throw error;
        // After a broken connection the position still holds. The server may have forgotten it, as a 410 says.
        mustList ||= error instanceof ApiError;
        hasFailed = true;
      }
      const wasBrief = Date.now() - start < HEALTHY_MS;
      const wasFruitless = (hasFailed || wasBrief) && since === this.#resourceVersion;
      fruitlessWatches = wasFruitless ? fruitlessWatches + 1 : 0;
      mustList ||= fruitlessWatches >= MAX_FRUITLESS_WATCHES;
      if (wasBrief) await sleep(backoffMs(setbacks++), undefined, { signal });
      else setbacks = 0;
    }
  }

  async #watch(client: Client, query: Query, signal: AbortSignal): Promise<void> {
    for await (const { type, object } of watch(client, query, { since: this.#resourceVersion, signal })) {
      const { uid, resourceVersion } = object.metadata;
      this.#resourceVersion = resourceVersion;
      if (type === 'DELETED') {
        this.#objects.delete(uid);
        this.#deleted.set(uid, object);
      } else if (type !== 'BOOKMARK') {
        this.#objects.set(uid, object);
      }
      this.#notify(uid);
    }
  }

  #load({ items, resourceVersion }: List): void {
    this.#objects.clear();
    for (const object of items) this.#objects.set(object.metadata.uid, object);
    this.#resourceVersion = resourceVersion;
    this.#notify();
  }

  #notify(uid?: string): void {
    for (const listener of this.#listeners) listener(uid);
  }
}
