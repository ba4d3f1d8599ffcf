import { messageOf } from '../../errors.ts';
import { ignoring } from '../../kube/api-error.ts';
import { retryingConflicts } from '../../kube/retry-on-conflict.ts';
import { coreApi, identityKey, nameOf } from '../../resource/identity.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import { type LiveObject, liveObject } from '../../resource/resource.ts';
import type { Observer } from '../../rollout/observer.ts';
import { waitUntilTaskStops, waitUntilDeleted } from '../../rollout/waits.ts';
import type { Session } from '../../session.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import type { ExecutionContext } from '../context.ts';

interface Deletion<Reason> {
  readonly timeoutSeconds: number;
  readonly propagation: 'Background' | 'Foreground';
  /** Checks the exact version of the object that is about to be deleted. Returning a value prevents the deletion. */
  readonly checkBeforeDelete: (current: LiveObject) => Reason | undefined;
  /** Finalizers to remove before the deletion, so that their controllers don't run them. */
  readonly finalizers?: readonly string[];
}

/**
 * Deletes a member or a Retirement's target. It waits for a running task to finish, deletes only the version that
 * `checkBeforeDelete` accepted, and waits until the object is gone. If that check prevents the deletion, its result is
 * returned. Pruning, replacing and undoing all delete through this function.
 */
export function remove<Reason>(
  context: ExecutionContext,
  target: LiveObject,
  deletion: Deletion<Reason>,
): Promise<Reason | undefined> {
  const waitOptions = { timeoutSeconds: deletion.timeoutSeconds, signal: context.signal };
  return retryingConflicts(async (isRetry) => {
    const live = isRetry ? await reread(context, target) : target;
    if (live === undefined) return undefined;
    const idle = await waitUntilTaskStops(context, live, waitOptions);
    const reason = deletion.checkBeforeDelete(idle);
    if (reason !== undefined) return reason;
    const current = await withoutFinalizers(context, idle, deletion.finalizers ?? []);
    context.checkMayWrite();
    const remains = isTerminating(current.object)
      ? current.object
      : await context.client.delete(current, deletion.propagation);
    if (remains) await waitUntilDeleted(context.informers, { ...current, object: remains }, waitOptions, context.emit);
    return undefined;
  });
}

/** Deletes pods so that their controller replaces them. It deletes by uid, because a replacement has the same name. */
export async function removePods({ client, signal }: Session, pods: readonly StoredObject[]): Promise<void> {
  await mapConcurrently(pods, async (pod) => {
    signal.throwIfAborted();
    await client.delete(liveObject(coreApi('Pod'), pod), 'Background', { anyVersion: true }).catch(ignoring(409));
  });
}

async function withoutFinalizers(
  context: ExecutionContext,
  live: LiveObject,
  unwanted: readonly string[],
): Promise<LiveObject> {
  const { finalizers: present = [], resourceVersion } = live.object.metadata;
  const finalizers = present.filter((name) => !unwanted.includes(name));
  if (finalizers.length === present.length) return live;
  context.checkMayWrite();
  const object = await context.client.patch(live, { metadata: { finalizers, resourceVersion } }).catch(ignoring(404));
  return object ? { ...live, object } : live;
}

/** Reads an object again. Returns undefined if it has been deleted, even if a new object has the same name. */
export async function reread({ client }: ExecutionContext, live: LiveObject): Promise<LiveObject | undefined> {
  const object = await client.get(live);
  return object?.metadata.uid === live.object.metadata.uid ? liveObject(live.api, object) : undefined;
}

/** Returns a function that deletes a pod that blocks its StatefulSet's rollout. */
export function blockerRemover(session: Session): Observer['removeBlocker'] {
  // Delete each pod name only once, because the controller may recreate the pod at its old revision.
  const tried = new Set<string>();
  return (set, pod) => {
    const key = `${identityKey(set)} ${pod.metadata.name}`;
    if (tried.has(key) || session.signal.aborted) return;
    tried.add(key);
    const warn = (message: string): void => session.emit({ type: 'warning', message });
    const name = `Pod/${pod.metadata.name}`;
    warn(`Deleting ${name}: it is of an earlier revision, is not ready, and blocks the rollout of ${nameOf(set)}.`);
    removePods(session, [pod]).catch((error: unknown) => warn(`Could not delete ${name}: ${messageOf(error)}`));
  };
}
