import { TimeoutError } from '../errors.ts';
import { isReady, type Pod } from '../kinds/pods/containers.ts';
import { isOutdated, revisionOf } from '../kinds/stateful-set.ts';
import { isObserved } from '../kinds/status/status.ts';
import { podsOf } from '../kinds/workload.ts';
import type { Live } from '../resource/resource.ts';
import type { Feeds } from './informer-factory.ts';
import { until, type Patience } from './wait-until.ts';

/** A StatefulSet's pods of earlier revisions, once its controller knows which revision to replace them with. */
export async function outdatedPods(feeds: Feeds, set: Live, patience: Patience): Promise<Pod[]> {
  const pods = await until(feeds, set, patience, (view) =>
    isObserved(view.object) ? podsOf(view.object, view)?.filter((pod) => isOutdated(pod, view.object)) : undefined,
  );
  if (pods) return pods;
  patience.signal.throwIfAborted();
  throw new TimeoutError(`after ${patience.timeoutSeconds}s: waiting for its controller`);
}

/** Those of them that are of this revision, and are not ready. */
export async function stuckPods(feeds: Feeds, set: Live, revision: unknown, patience: Patience): Promise<Pod[]> {
  return (await outdatedPods(feeds, set, patience)).filter((pod) => revisionOf(pod) === revision && !isReady(pod));
}
