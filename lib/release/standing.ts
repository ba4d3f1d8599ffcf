import { hasStatus } from '../kube/api-error.ts';
import type { Cluster } from '../kube/cluster.ts';
import { discover } from '../kube/discovery.ts';
import type { ReleaseId } from '../resource/marks.ts';
import type { Catalog } from '../resource/snapshot.ts';
import { readRecord, type ReleaseRecord } from './record.ts';

/** What has to be known before a release can be observed. */
export interface Standing {
  readonly catalog: Catalog;
  readonly record: ReleaseRecord;
  readonly hasNamespace: boolean;
}

export async function readStanding(cluster: Cluster, release: ReleaseId): Promise<Standing> {
  const [catalog, record, hasNamespace] = await Promise.all([
    discover(cluster.transport),
    readRecord(cluster, release),
    namespaceExists(cluster, release.namespace),
  ]);
  return { catalog, record, hasNamespace };
}

async function namespaceExists({ transport }: Cluster, name: string): Promise<boolean> {
  try {
    await transport.send({ method: 'GET', path: `/api/v1/namespaces/${name}` });
    return true;
  } catch (error) {
    // Whoever may not read it can still deploy to it. If it is missing after all, the dry run says so.
    if (hasStatus(error, 403, 404)) return error.status === 403;
    throw error;
  }
}
