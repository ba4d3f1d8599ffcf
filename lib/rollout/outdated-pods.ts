import { TimeoutError } from '../errors.ts';
import type { Pod } from '../kinds/containers.ts';
import { isOutdated } from '../kinds/stateful-set.ts';
import { isObserved } from '../kinds/status.ts';
import { podsOf } from '../kinds/workload.ts';
import type { Live } from '../resource/resource.ts';
import type { Feeds } from './feeds.ts';
import { until, type Patience } from './until.ts';

/** A StatefulSet's pods of earlier revisions, once its controller knows which revision to replace them with. */
export async function outdatedPods(feeds: Feeds, set: Live, patience: Patience): Promise<Pod[]> {
  const pods = await until(feeds, set, patience, (view) =>
    isObserved(view.object) ? podsOf(view.object, view)?.filter((pod) => isOutdated(pod, view.object)) : undefined,
  );
  if (pods) return pods;
  patience.signal.throwIfAborted();
  throw new TimeoutError(`after ${patience.timeoutSeconds}s: waiting for its controller`);
}
