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

/** Is called with the uid of the object that changed, or with undefined if any object may have changed. */
type Listener = (uid: string | undefined) => void;

/** A watch that ends sooner than this is restarted only after a backoff. */
const MIN_WATCH_MS = 1000;
/**
 * After this many consecutive watches have failed without an event, the informer lists again, so that it can't stay
 * stale.
 */
const MAX_EMPTY_WATCHES = 3;

/**
 * Compares two resourceVersions. The API server's are increasing integers. One of any other form never counts as older.
 */
function isOlder(resourceVersion: string, other: string): boolean {
  return Number(resourceVersion) < Number(other);
}

/** Caches the objects that match a query, and keeps them current with a watch that resumes after interruptions. */
export class Informer {
  readonly #objects = new Map<string, StoredObject>();
  readonly #deleted = new Map<string, StoredObject>();
  readonly #listeners = new Set<Listener>();
  #resourceVersion: string | undefined;
  #error: Error | undefined;

  /**
   * Given an `initialList`, the informer watches from that list's resourceVersion, and makes no list request of its
   * own.
   */
  constructor(client: Client, query: Query, signal: AbortSignal, initialList?: List) {
    if (initialList) this.#load(initialList);
    setMaxListeners(0, signal);
    this.#listAndWatch(client, query, signal).catch((error: unknown) => {
      this.#error = error as Error;
      this.#notify();
    });
  }

  /** Returns the cached objects, or undefined until the first list has arrived. */
  objects(): StoredObject[] | undefined {
    if (this.#error) throw this.#error;
    return this.#resourceVersion === undefined ? undefined : [...this.#objects.values()];
  }

  /**
   * Returns the latest state of an object. That is never older than `known`, even if the watch lags behind the write
   * that returned `known`.
   */
  latest(known: StoredObject): CachedObject {
    if (this.#error) throw this.#error;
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

  /**
   * Lists and watches until `signal` aborts. It retries through any outage, because its callers have their own
   * deadlines.
   */
  async #listAndWatch(client: Client, query: Query, signal: AbortSignal): Promise<void> {
    let mustList = this.#resourceVersion === undefined;
    let emptyWatches = 0;
    for (let briefWatches = 0; !signal.aborted;) {
      const start = Date.now();
      let since = this.#resourceVersion;
      let hasFailed = false;
      try {
        if (mustList) this.#load(await client.list(query));
        mustList = false;
        since = this.#resourceVersion;
        await this.#watch(client, query, signal);
      } catch (error) {
        // An outage may end, but a rejected request would be rejected again.
        if (!(error instanceof ClusterError) || hasStatus(error, 400, 401, 403, 404, 405)) throw error;
        // After a broken connection the watch can resume. After an ApiError, such as 410, the resourceVersion may have
        // expired.
        mustList ||= error instanceof ApiError;
        hasFailed = true;
      }
      const wasBrief = Date.now() - start < MIN_WATCH_MS;
      const wasEmpty = (hasFailed || wasBrief) && since === this.#resourceVersion;
      emptyWatches = wasEmpty ? emptyWatches + 1 : 0;
      mustList ||= emptyWatches >= MAX_EMPTY_WATCHES;
      if (wasBrief) await sleep(backoffMs(briefWatches++), undefined, { signal });
      else briefWatches = 0;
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
