import { hasStatus } from '../kube/api-error.ts';
import type { Cluster } from '../kube/client.ts';
import { discover } from '../kube/discovery.ts';
import { readRecord, type ReleaseRecord } from '../release/record.ts';
import type { Catalog } from '../resource/discovery.ts';
import type { StoredObject } from '../resource/object.ts';
import type { ReleaseId } from '../resource/ownership-marks.ts';

/** What has to be known before a release can be observed. */
export interface Standing {
  readonly catalog: Catalog;
  readonly record: ReleaseRecord;
  /** Whoever may not read the namespace can still deploy to it. If it is missing after all, the dry run says so. */
  readonly namespace: StoredObject | 'missing' | 'unreadable';
}

export async function readStanding(cluster: Cluster, release: ReleaseId): Promise<Standing> {
  const [catalog, record, namespace] = await Promise.all([
    discover(cluster.transport),
    readRecord(cluster, release),
    readNamespace(cluster, release.namespace),
  ]);
  return { catalog, record, namespace };
}

export async function readNamespace({ transport }: Cluster, name: string): Promise<Standing['namespace']> {
  try {
    return (await transport.send<StoredObject>({ method: 'GET', path: `/api/v1/namespaces/${name}` })).body;
  } catch (error) {
    if (hasStatus(error, 403, 404)) return error.status === 403 ? 'unreadable' : 'missing';
    throw error;
  }
}
