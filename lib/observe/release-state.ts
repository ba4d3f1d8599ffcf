import { hasStatus } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { readRecord, type ReleaseRecord } from '../release/record.ts';
import type { Discovery } from '../resource/discovery.ts';
import { kindKey } from '../resource/identity.ts';
import type { StoredObject } from '../resource/object.ts';
import type { ReleaseId } from '../resource/ownership-marks.ts';

/** What must be read before a release's members can be listed. */
export interface ReleaseState {
  readonly discovery: Discovery;
  readonly record: ReleaseRecord;
  /** A user who may not read the Namespace can still deploy to it. If it turns out to be missing, the dry run fails. */
  readonly namespace: StoredObject | 'missing' | 'unreadable';
}

export async function readReleaseState(client: Client, release: ReleaseId): Promise<ReleaseState> {
  const [discovery, record, namespace] = await Promise.all([
    client.recentDiscovery(),
    readRecord(client, release),
    readNamespace(client, release.namespace),
  ]);
  // A shared discovery may be older than the record. The members of a kind that it lacks would seem to be gone.
  const mayBeOutdated = client.discoveryCache && record.scopes.some((scope) => !discovery.kinds.has(kindKey(scope)));
  return { discovery: mayBeOutdated ? await client.discover() : discovery, record, namespace };
}

export async function readNamespace({ transport }: Client, name: string): Promise<ReleaseState['namespace']> {
  try {
    return (await transport.send<StoredObject>({ method: 'GET', path: `/api/v1/namespaces/${name}` })).body;
  } catch (error) {
    if (hasStatus(error, 403, 404)) return error.status === 403 ? 'unreadable' : 'missing';
    throw error;
  }
}
