import { messageOf } from '../../errors.ts';
import { ignoring } from '../../kube/api-error.ts';
import { retryingConflicts } from '../../kube/retry-on-conflict.ts';
import { coreApi, identityKey, nameOf } from '../../resource/identity.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import { type LiveObject, liveObject } from '../../resource/resource.ts';
import type { Observer } from '../../rollout/observer.ts';
import { untilAtRest, untilGone } from '../../rollout/waits.ts';
import type { Session } from '../../session.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import type { ExecutionContext } from '../context.ts';

interface Deletion<Objection> {
  readonly timeoutSeconds: number;
  readonly propagation: 'Background' | 'Foreground';
  /** Has the last word, on the very version of the object that would be deleted. */
  readonly checkBeforeDelete: (current: LiveObject) => Objection | undefined;
  /** To take off first, so that no controller gets to run them. */
  readonly finalizers?: readonly string[];
}

/**
 * The one place where a member or a target is deleted. It waits for a running task to end, deletes only the version
 * that was judged, and waits until the object is gone. Gives the objection, if there was one.
 */
export function remove<Objection>(
  context: ExecutionContext,
  target: LiveObject,
  deletion: Deletion<Objection>,
): Promise<Objection | undefined> {
  const waitOptions = { timeoutSeconds: deletion.timeoutSeconds, signal: context.signal };
  return retryingConflicts(async (isRetry) => {
    const live = isRetry ? await reread(context, target) : target;
    if (live === undefined) return undefined;
    const resting = await untilAtRest(context, live, waitOptions);
    const objection = deletion.checkBeforeDelete(resting);
    if (objection !== undefined) return objection;
    const current = await withoutFinalizers(context, resting, deletion.finalizers ?? []);
    context.checkMayWrite();
    const remains = isTerminating(current.object)
      ? current.object
      : await context.client.delete(current, deletion.propagation);
    if (remains) await untilGone(context.informers, { ...current, object: remains }, waitOptions, context.emit);
    return undefined;
  });
}

/** Deletes pods for their controller to replace. A successor has the same name, so each goes by its uid. */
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

/** The object as it is now, or nothing if it is gone, whether or not another has taken its name. */
export async function reread({ client }: ExecutionContext, live: LiveObject): Promise<LiveObject | undefined> {
  const object = await client.get(live);
  return object?.metadata.uid === live.object.metadata.uid ? liveObject(live.api, object) : undefined;
}

/** Makes the function that deletes a pod which holds up its StatefulSet's rollout. */
export function blockerRemover(session: Session): Observer['removeBlocker'] {
  // Once for each name, since a controller may bring the pod back in its old revision.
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
