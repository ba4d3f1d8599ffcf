import { TimeoutError } from '../errors.ts';
import { isReady, type Pod } from '../kinds/pods/containers.ts';
import { isOutdated, revisionOf } from '../kinds/stateful-set.ts';
import { isObserved } from '../kinds/status/status.ts';
import { podsOf } from '../kinds/workload.ts';
import type { LiveObject } from '../resource/resource.ts';
import type { InformerFactory } from './informer-factory.ts';
import { waitUntil, type WaitOptions } from './wait-until.ts';

/** Waits until the controller has observed a StatefulSet's spec, and returns its pods of earlier revisions. */
export async function outdatedPods(
  informers: InformerFactory,
  set: LiveObject,
  waitOptions: WaitOptions,
): Promise<Pod[]> {
  const pods = await waitUntil(informers, set, waitOptions, (view) =>
    isObserved(view.object) ? podsOf(view.object, view)?.filter((pod) => isOutdated(pod, view.object)) : undefined,
  );
  if (pods) return pods;
  waitOptions.signal.throwIfAborted();
  throw new TimeoutError(`after ${waitOptions.timeoutSeconds}s: waiting for its controller`);
}

/** Returns the StatefulSet's outdated pods that belong to `revision` and are not ready. */
export async function stuckPods(
  informers: InformerFactory,
  set: LiveObject,
  revision: unknown,
  waitOptions: WaitOptions,
): Promise<Pod[]> {
  const pods = await outdatedPods(informers, set, waitOptions);
  return pods.filter((pod) => revisionOf(pod) === revision && !isReady(pod));
}
