import type { Cluster, List, Query } from '../kube/cluster.ts';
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

  /** The lock is taken against `record`, so a list from before that was written would miss what the last run did. */
  async list(query: Query, record: StoredObject | undefined): Promise<List> {
    const early = await this.#lists.get(keyOf(query));
    const isCurrent = Number(early?.resourceVersion) >= Number(record?.metadata.resourceVersion ?? 0);
    return early && isCurrent ? early : this.#cluster.list(query);
  }
}

function keyOf({ api, namespace, labelSelector, metadataOnly = false }: Query): string {
  return `${collectionPath(api, namespace)} ${labelSelector} ${metadataOnly}`;
}
