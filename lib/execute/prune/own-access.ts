import { setTimeout as sleep } from 'node:timers/promises';
import { TimeoutError } from '../../errors.ts';
import type { RemovalResult } from '../../events.ts';
import { hasStatus, ignoring } from '../../kube/api-error.ts';
import type { Cluster } from '../../kube/client.ts';
import { hasConsent } from '../../plan/prune/data-loss.ts';
import {
  deletionGroupsOf,
  isUser,
  mayGrantAccess,
  ownAccessAmong,
  usersNamedBy,
  type UserInfo,
} from '../../plan/prune/own-access.ts';
import type { Policy, Removal } from '../../plan/types.ts';
import { apiVersionOf } from '../../resource/identity.ts';
import type { Live } from '../../resource/resource.ts';
import { mapConcurrently, setbackFrom, type Connection } from '../context.ts';

/** A watch would outlive the right to start it, and can't tell that the right is gone. */
const POLL_MS = 50;

/** Those of the removals whose deletion would lock this run out. */
export async function findOwnAccess({ cluster }: Connection, removals: readonly Removal[]): Promise<Removal[]> {
  return removals.some(mayGrantAccess) ? ownAccessAmong(removals, await currentUser(cluster)) : [];
}

/** Whether this is a binding that names the user, and that the user has not consented to delete. */
export async function isOwnBinding(cluster: Cluster, { id, object }: Live, policy: Policy): Promise<boolean> {
  const subjects = usersNamedBy(object);
  const user = subjects.length > 0 && !hasConsent(id, policy) ? await currentUser(cluster) : undefined;
  return subjects.some((subject) => isUser(subject, user));
}

async function currentUser({ transport }: Cluster): Promise<UserInfo | undefined> {
  const review = await transport
    .send<{ status: { userInfo: UserInfo } }>({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: JSON.stringify({ apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' }),
    })
    .catch(ignoring(403, 404));
  return review?.body.status.userInfo;
}

/** Does all that can be done under the lock: it checks each deletion in a dry run, and ties the objects together. */
export async function prepareOwnAccess({ cluster }: Connection, access: readonly Removal[]): Promise<void> {
  // With the version that was judged, so that nothing goes that has been marked to be kept since.
  await mapConcurrently(access, (removal) => cluster.delete(removal, 'Background', { dryRun: true }));
  for (const [{ id, api, object }, ...dependents] of deletionGroupsOf(access)) {
    const ownerReferences = [{ apiVersion: apiVersionOf(api), kind: id.kind, name: id.name, uid: object.metadata.uid }];
    await mapConcurrently(dependents, (dependent) => {
      const { resourceVersion } = dependent.object.metadata;
      return cluster.patch(dependent, { metadata: { ownerReferences, resourceVersion } });
    });
  }
}

/** Deletes the prepared objects, and waits until each is gone, or can no longer be read. */
export async function removeOwnAccess(connection: Connection, access: readonly Removal[]): Promise<RemovalResult[]> {
  const results: RemovalResult[] = [];
  const failure = ({ id }: Removal, error: unknown): RemovalResult => {
    const { state, detail } = setbackFrom(error, connection);
    return { id, fate: state, detail };
  };
  for (const group of deletionGroupsOf(access)) {
    try {
      await connection.cluster.delete(group[0], 'Background');
      const waits = group.map((each) =>
        untilOutOfSight(connection, each).catch((error: unknown) => failure(each, error)),
      );
      results.push(...(await Promise.all(waits)));
    } catch (error) {
      results.push(...group.map((each) => failure(each, error)));
    }
  }
  return results;
}

async function untilOutOfSight({ cluster, signal }: Connection, removal: Removal): Promise<RemovalResult> {
  const { id, object, timeoutSeconds } = removal;
  const deadline = Date.now() + timeoutSeconds * 1000;
  for (let delay = POLL_MS; Date.now() < deadline; delay = Math.min(delay * 2, 1000)) {
    try {
      const current = await cluster.get(removal, { metadataOnly: true });
      if (current?.metadata.uid !== object.metadata.uid) return { id, fate: 'pruned', detail: removal.reason };
    } catch (error) {
      if (!hasStatus(error, 401, 403)) throw error;
      return { id, fate: 'pruned', detail: "it was this run's own access, so davit could not watch it go" };
    }
    await sleep(delay);
    signal.throwIfAborted();
  }
  throw new TimeoutError(`it is still being deleted after ${timeoutSeconds}s`);
}
