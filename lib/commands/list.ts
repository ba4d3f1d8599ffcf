import { ClusterError } from '../errors.ts';
import type { ListedRelease, ReleaseList } from '../events.ts';
import { isDeniedByRbac } from '../kube/api-error.ts';
import { readNamespace } from '../observe/release-state.ts';
import { withSession } from '../pipeline/connect.ts';
import { lockStatusOf, readRecord, releasesIn, UnreadableRecordError } from '../release/record.ts';
import type { ReleaseId } from '../resource/ownership-marks.ts';
import type { Session } from '../session.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import type { ListOptions } from './options.ts';
import { parseOptions } from './resolve-options.ts';

/** Returns the releases of a namespace, or of the whole cluster, with their last deploys and locks. It only reads. */
export async function list(given: ListOptions): Promise<ReleaseList> {
  const { namespace = '', ...options } = parseOptions('list', given);
  return withSession({ ...options, namespace }, '', async (session) => {
    const ids = await releasesIn(session.client, namespace).catch((error: unknown) => {
      if (namespace !== '' || !isDeniedByRbac(error)) throw error;
      throw new ClusterError(`${error.message}. To list the releases of one namespace, name it after the context.`);
    });
    const isMissing =
      namespace !== '' && ids.length === 0 && (await readNamespace(session.client, namespace)) === 'missing';
    if (isMissing) throw new ClusterError(`The namespace ${namespace} does not exist. Check its name.`);
    return { releases: (await mapConcurrently(ids, (id) => describeRelease(session, id))).flat() };
  });
}

/** Returns nothing for a ConfigMap that has the name of a record and is none, or that has been deleted since. */
export async function describeRelease({ client, warn }: Session, id: ReleaseId): Promise<ListedRelease[]> {
  try {
    const record = await readRecord(client, id);
    const { stored, lastDeploy, history } = record;
    const revision = history?.revisions.at(-1)?.number;
    return stored
      ? [{ namespace: id.namespace, release: id.name, revision, lastDeploy, lock: lockStatusOf(record) }]
      : [];
  } catch (error) {
    if (!(error instanceof UnreadableRecordError)) throw error;
    warn(error.message);
    return [];
  }
}
