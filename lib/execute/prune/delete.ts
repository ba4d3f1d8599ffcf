import { messageOf } from '../../errors.ts';
import { ignoring } from '../../kube/api-error.ts';
import { retryingConflicts } from '../../kube/retry-on-conflict.ts';
import { coreApi, identityKey, nameOf } from '../../resource/identity.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import { type Live, liveObject } from '../../resource/resource.ts';
import type { Observer } from '../../rollout/observer.ts';
import { untilAtRest, untilGone } from '../../rollout/waits.ts';
import type { Connection } from '../../session.ts';
import { mapConcurrently } from '../../util/concurrency.ts';
import type { Run } from '../context.ts';

interface Deletion<Objection> {
  readonly timeoutSeconds: number;
  readonly propagation: 'Background' | 'Foreground';
  /** Has the last word, on the very version of the object that would be deleted. */
  readonly objectTo: (current: Live) => Objection | undefined;
  /** To take off first, so that no controller gets to run them. */
  readonly finalizers?: readonly string[];
}

/**
 * The one place where a member or a target is deleted. It waits for a running task to end, deletes only the version
 * that was judged, and waits until the object is gone. Gives the objection, if there was one.
 */
export function remove<Objection>(
  run: Run,
  target: Live,
  deletion: Deletion<Objection>,
): Promise<Objection | undefined> {
  const patience = { timeoutSeconds: deletion.timeoutSeconds, signal: run.signal };
  return retryingConflicts(async (isRetry) => {
    const live = isRetry ? await reread(run, target) : target;
    if (live === undefined) return undefined;
    const resting = await untilAtRest(run, live, patience);
    const objection = deletion.objectTo(resting);
    if (objection !== undefined) return objection;
    const current = await withoutFinalizers(run, resting, deletion.finalizers ?? []);
    run.checkMayWrite();
    const remains = isTerminating(current.object)
      ? current.object
      : await run.cluster.delete(current, deletion.propagation);
    if (remains) await untilGone(run.feeds, { ...current, object: remains }, patience, run.emit);
    return undefined;
  });
}

/** Deletes pods for their controller to replace. A successor has the same name, so each goes by its uid. */
export async function removePods({ cluster, signal }: Connection, pods: readonly StoredObject[]): Promise<void> {
  await mapConcurrently(pods, async (pod) => {
    signal.throwIfAborted();
    await cluster.delete(liveObject(coreApi('Pod'), pod), 'Background', { anyVersion: true }).catch(ignoring(409));
  });
}

async function withoutFinalizers(run: Run, live: Live, unwanted: readonly string[]): Promise<Live> {
  const { finalizers: present = [], resourceVersion } = live.object.metadata;
  const finalizers = present.filter((name) => !unwanted.includes(name));
  if (finalizers.length === present.length) return live;
  run.checkMayWrite();
  const object = await run.cluster.patch(live, { metadata: { finalizers, resourceVersion } }).catch(ignoring(404));
  return object ? { ...live, object } : live;
}

/** The object as it is now, or nothing if it is gone, whether or not another has taken its name. */
export async function reread({ cluster }: Run, live: Live): Promise<Live | undefined> {
  const object = await cluster.get(live);
  return object?.metadata.uid === live.object.metadata.uid ? liveObject(live.api, object) : undefined;
}

/** Makes the function that deletes a pod which holds up its StatefulSet's rollout. */
export function blockerRemover(connection: Connection): Observer['removeBlocker'] {
  // Once for each name, since a controller may bring the pod back in its old revision.
  const tried = new Set<string>();
  return (set, pod) => {
    const key = `${identityKey(set)} ${pod.metadata.name}`;
    if (tried.has(key) || connection.signal.aborted) return;
    tried.add(key);
    const warn = (message: string): void => connection.emit({ type: 'warning', message });
    const name = `Pod/${pod.metadata.name}`;
    warn(`Deleting ${name}: it is of an earlier revision, is not ready, and blocks the rollout of ${nameOf(set)}.`);
    removePods(connection, [pod]).catch((error: unknown) => warn(`Could not delete ${name}: ${messageOf(error)}`));
  };
}
