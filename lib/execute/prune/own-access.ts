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

/** Polls, because an open watch keeps working after its permission is revoked, and so can't detect that. */
const POLL_MS = 50;

/** Returns the removals whose deletion would revoke this run's own access to the cluster. */
export async function findOwnAccess({ client }: Session, removals: readonly Removal[]): Promise<Removal[]> {
  return removals.some(mayGrantAccess) ? ownAccessAmong(removals, await currentUser(client)) : [];
}

/**
 * Prepares the deletion of the run's own access while the lock is still held. It dry-runs each deletion, and adds
 * ownerReferences so that one request deletes a whole group, through the garbage collector.
 */
export async function prepareOwnAccess({ client }: Session, access: readonly Removal[]): Promise<void> {
  // The resourceVersion is a precondition, so this fails if an object has got a keep mark since it was evaluated.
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
      const waits = group.map((each) =>
        untilGoneOrForbidden(session, each).catch((error: unknown) => failure(each, error)),
      );
      results.push(...(await Promise.all(waits)));
    } catch (error) {
      results.push(...group.map((each) => failure(each, error)));
    }
  }
  return results;
}

function untilGoneOrForbidden({ client, signal }: Session, removal: Removal): Promise<RemovalResult> {
  const { id, object, timeoutSeconds } = removal;
  const deadline = Date.now() + timeoutSeconds * 1000;
  return retry<RemovalResult>({ delayMs: POLL_MS, maxDelayMs: 1000, signal }, async () => {
    try {
      const current = await client.get(removal, { metadataOnly: true });
      if (current?.metadata.uid !== object.metadata.uid) return { id, fate: 'pruned', detail: removal.reason };
    } catch (error) {
      if (!hasStatus(error, 401, 403)) throw error;
      return { id, fate: 'pruned', detail: "it granted this run's access, so davit could not confirm the deletion" };
    }
    if (Date.now() >= deadline) throw new TimeoutError(`it is still being deleted after ${timeoutSeconds}s`);
    return TRY_AGAIN;
  });
}
