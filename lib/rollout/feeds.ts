import { rulesOf } from '../kinds/index.ts';
import type { Cluster, List, Query } from '../kube/cluster.ts';
import { Feed } from '../kube/feed.ts';
import { kindKey, type GroupKind } from '../resource/identity.ts';
import { RELEASE_LABEL, releaseSelector, type ReleaseId } from '../resource/marks.ts';
import type { KubeObject, Labels } from '../resource/object.ts';
import type { Live } from '../resource/resource.ts';
import type { Catalog, Listing } from '../resource/snapshot.ts';

export interface FeedSources {
  readonly cluster: Cluster;
  readonly catalog: Catalog;
  readonly release: ReleaseId;
  /** The lists that the plan was made from. Watches carry on from them, so they miss nothing since. */
  readonly listings: readonly Listing[];
  /** The objects whose pods may be asked for. */
  readonly expected: readonly KubeObject[];
}

/** A run's watches, started on first use and shared: about one for each kind and namespace. */
export class Feeds {
  readonly #sources: FeedSources;
  readonly #feeds = new Map<string, Feed>();
  readonly #selectors: readonly Labels[];
  readonly #stopped = new AbortController();

  constructor(sources: FeedSources) {
    this.#sources = sources;
    this.#selectors = sources.expected
      .map((object) => rulesOf(object).podSelector?.(object))
      .filter((labels) => labels !== undefined);
  }

  /** The feed that has this object. */
  of({ id: { namespace, name }, api, object }: Live): Feed {
    const { release, listings } = this.#sources;
    if (object.metadata.labels?.[RELEASE_LABEL] !== release.name) {
      return this.#feed({ api, namespace, fieldSelector: `metadata.name=${name.replaceAll(/[\\,=]/g, '\\$&')}` });
    }
    const seed = listings.find(
      (listing) =>
        listing.namespace === namespace && kindKey(listing.api) === kindKey(api) && listing.api.version === api.version,
    );
    const query = { api, namespace, labelSelector: releaseSelector(release) };
    return this.#feed(query, seed);
  }

  /** A feed that has at least the objects with these labels. `app=a` and `app=b` share one of `app in (a,b)`. */
  matching(kind: GroupKind, namespace: string, labels: Labels): Feed | undefined {
    const [api] = this.#sources.catalog.kinds.get(kindKey(kind)) ?? [];
    const [key] = Object.keys(labels);
    if (key === undefined) return api && this.#feed({ api, namespace });
    const values = new Set([labels, ...this.#selectors].flatMap((selector) => selector[key] ?? []));
    return api && this.#feed({ api, namespace, labelSelector: `${key} in (${[...values].sort().join(',')})` });
  }

  stop(): void {
    this.#stopped.abort();
  }

  #feed(query: Query, seed?: List): Feed {
    const { api, namespace, labelSelector, fieldSelector } = query;
    const key = [kindKey(api), api.version, namespace, labelSelector, fieldSelector].join(' ');
    const feed = this.#feeds.get(key) ?? new Feed(this.#sources.cluster, query, this.#stopped.signal, seed);
    this.#feeds.set(key, feed);
    return feed;
  }
}
