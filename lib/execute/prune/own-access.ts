import { TimeoutError } from '../../errors.ts';
import type { RemovalResult } from '../../events.ts';
import { hasStatus } from '../../kube/api-error.ts';
import { currentUser } from '../../observe/lookups.ts';
import { deletionGroupsOf, mayGrantAccess, ownAccessAmong } from '../../plan/prune/own-access.ts';
import type { Removal } from '../../plan/types.ts';
import { apiVersionOf } from '../../resource/identity.ts';
import { failureFrom, type Session } from '../../session.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import { retry, TRY_AGAIN } from '../../util/retry.ts';

/** A watch would outlive the right to start it, and can't tell that the right is gone. */
const POLL_MS = 50;

/** Those of the removals whose deletion would lock this run out. */
export async function findOwnAccess({ client }: Session, removals: readonly Removal[]): Promise<Removal[]> {
  return removals.some(mayGrantAccess) ? ownAccessAmong(removals, await currentUser(client)) : [];
}

/** Does all that can be done under the lock: it checks each deletion in a dry run, and ties the objects together. */
export async function prepareOwnAccess({ client }: Session, access: readonly Removal[]): Promise<void> {
  // With the version that was judged, so that nothing goes that has been marked to be kept since.
  await mapConcurrently(access, (removal) => client.delete(removal, 'Background', { dryRun: true }));
  for (const [{ id, api, object }, ...dependents] of deletionGroupsOf(access)) {
    const ownerReferences = [{ apiVersion: apiVersionOf(api), kind: id.kind, name: id.name, uid: object.metadata.uid }];
    await mapConcurrently(dependents, (dependent) => {
      const { resourceVersion } = dependent.object.metadata;
      return client.patch(dependent, { metadata: { ownerReferences, resourceVersion } });
    });
  }
}

/** Deletes the prepared objects, and waits until each is gone, or can no longer be read. */
export async function removeOwnAccess(session: Session, access: readonly Removal[]): Promise<RemovalResult[]> {
  const results: RemovalResult[] = [];
  const failure = ({ id }: Removal, error: unknown): RemovalResult => {
    const { state, detail } = failureFrom(error, session);
    return { id, fate: state, detail };
  };
  for (const group of deletionGroupsOf(access)) {
    try {
      await session.client.delete(group[0], 'Background');
      const waits = group.map((each) => untilOutOfSight(session, each).catch((error: unknown) => failure(each, error)));
      results.push(...(await Promise.all(waits)));
    } catch (error) {
      results.push(...group.map((each) => failure(each, error)));
    }
  }
  return results;
}

function untilOutOfSight({ client, signal }: Session, removal: Removal): Promise<RemovalResult> {
  const { id, object, timeoutSeconds } = removal;
  const deadline = Date.now() + timeoutSeconds * 1000;
  return retry<RemovalResult>({ delayMs: POLL_MS, maxDelayMs: 1000, signal }, async () => {
    try {
      const current = await client.get(removal, { metadataOnly: true });
      if (current?.metadata.uid !== object.metadata.uid) return { id, fate: 'pruned', detail: removal.reason };
    } catch (error) {
      if (!hasStatus(error, 401, 403)) throw error;
      return { id, fate: 'pruned', detail: "it was this run's own access, so davit could not watch it go" };
    }
    if (Date.now() >= deadline) throw new TimeoutError(`it is still being deleted after ${timeoutSeconds}s`);
    return TRY_AGAIN;
  });
}
