import type { CoreV1Event, V1ContainerStateTerminated } from '@kubernetes/client-node';
import type { StoredObject } from '../../resource/object.ts';
import type { Pod } from './containers.ts';
import { timeOf } from './crashes.ts';
import type { ClusterReader } from '../kind.ts';

export type Event = CoreV1Event & StoredObject;

export const EVENT = { group: '', kind: 'Event' } as const;

/** The exit codes of a stopped container: it handled SIGTERM (0), got SIGKILL (137), or died of SIGTERM (143). */
const STOPPED_CODES = [0, 137, 143];

/** Returns a pod's events, oldest first. The list is empty until they are fetched, or if listing them is forbidden. */
export function eventsOf({ metadata }: Pod, { related }: ClusterReader): Event[] {
  const own = related<CoreV1Event>(EVENT, {})?.filter(({ involvedObject }) => involvedObject?.uid === metadata.uid);
  // Event timestamps have a resolution of one second, so resourceVersion breaks ties.
  const version = (event: Event): number => Number(event.metadata.resourceVersion);
  return (own ?? []).sort((a, b) => lastSeen(a) - lastSeen(b) || version(a) - version(b));
}

export function lastSeen({ series, lastTimestamp, eventTime }: Event): number {
  return timeOf(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? new Date());
}

/**
 * Returns the reason of the container's latest image pull event. Only events show a pull in progress: the status keeps
 * the previous pull's error meanwhile.
 */
export function lastPullStep(events: readonly Event[], container: string): string | undefined {
  return eventsOfContainer(container, events).findLast(({ reason = '' }) =>
    /^(Pulling|Pulled|Failed|BackOff)$/.test(reason),
  )?.reason;
}

/** Returns the probe or hook for which the kubelet killed a container, if any. The status shows only an exit code. */
export function killReasonOf(
  events: readonly Event[],
  container: string,
  exit: V1ContainerStateTerminated | undefined,
): 'liveness' | 'startup' | 'postStart' | undefined {
  // The kubelet drops a pod's events once there are many, so an older event counts if the exit code fits a kill.
  const isAboutRun = (event: Event): boolean =>
    exit === undefined || STOPPED_CODES.includes(exit.exitCode) || lastSeen(event) >= timeOf(exit.startedAt);
  for (const { reason, message = '' } of eventsOfContainer(container, events).filter(isAboutRun).reverse()) {
    if (reason === 'FailedPostStartHook') return 'postStart';
    if (reason === 'Killing' && message.includes('failed liveness probe')) return 'liveness';
    if (reason === 'Killing' && message.includes('failed startup probe')) return 'startup';
  }
  return undefined;
}

function eventsOfContainer(container: string, events: readonly Event[]): Event[] {
  return events.filter(({ involvedObject: { fieldPath } }) => !fieldPath || fieldPath.endsWith(`{${container}}`));
}
