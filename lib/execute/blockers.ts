import { messageOf } from '../errors.ts';
import { identityKey, nameOf } from '../resource/identity.ts';
import type { Observer } from '../rollout/observer.ts';
import { removePods } from './prune/delete.ts';
import type { Connection } from './context.ts';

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
