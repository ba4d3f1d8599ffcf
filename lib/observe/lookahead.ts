import type { Cluster, List, Query } from '../kube/client.ts';
import { collectionPath } from '../kube/paths.ts';
import type { StoredObject } from '../resource/object.ts';

/** Lists that are asked for before a plan is sure to need them. A wrong guess costs a request, and nothing else. */
export class Lookahead {
  readonly #cluster: Cluster;
  readonly #lists = new Map<string, Promise<List | undefined>>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  expect(query: Query): void {
    const key = keyOf(query);
    // Should it fail, it fails again for whoever needs it.
    if (!this.#lists.has(key))
      this.#lists.set(
        key,
        this.#cluster.list(query).catch(() => undefined),
      );
  }

  /** The list as it was asked for early, however old that is by now. */
  readonly early = (query: Query): Promise<List | undefined> | undefined => this.#lists.get(keyOf(query));

  async list(query: Query, record: StoredObject | undefined): Promise<List> {
    const early = await this.early(query);
    return early && isAsRecentAs(early, record) ? early : this.#cluster.list(query);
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
