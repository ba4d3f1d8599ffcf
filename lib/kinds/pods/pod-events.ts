import type { CoreV1Event, V1ContainerStateTerminated } from '@kubernetes/client-node';
import type { StoredObject } from '../../resource/object.ts';
import type { Pod } from './containers.ts';
import { timeOf } from './crashes.ts';
import type { Surroundings } from '../kind.ts';

export type Event = CoreV1Event & StoredObject;

export const EVENT = { group: '', kind: 'Event' } as const;

/** The exit codes of a program that handles SIGTERM, of one that is killed, and of one that SIGTERM ends. */
const STOPPED_CODES = [0, 137, 143];

/** A pod's events, oldest first. There are none until they have been fetched, or if they may not be listed. */
export function eventsOf({ metadata }: Pod, { related }: Surroundings): Event[] {
  const own = related<CoreV1Event>(EVENT, {})?.filter(({ involvedObject }) => involvedObject?.uid === metadata.uid);
  // Events are stamped to the second, so the order of their writes settles ties.
  const version = (event: Event): number => Number(event.metadata.resourceVersion);
  return (own ?? []).sort((a, b) => lastSeen(a) - lastSeen(b) || version(a) - version(b));
}

export function lastSeen({ series, lastTimestamp, eventTime }: Event): number {
  return timeOf(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? new Date());
}

/** How far the latest pull has got. That shows only in events: the status keeps an earlier pull's error meanwhile. */
export function lastPullStep(events: readonly Event[], container: string): string | undefined {
  return about(container, events).findLast(({ reason = '' }) => /^(Pulling|Pulled|Failed|BackOff)$/.test(reason))
    ?.reason;
}

/** Why the kubelet itself ended a container's run, if it did. The status shows no more than an exit code. */
export function killerOf(
  events: readonly Event[],
  container: string,
  exit: V1ContainerStateTerminated | undefined,
): 'liveness' | 'startup' | 'postStart' | undefined {
  // The kubelet drops a pod's events once it has many, so an older kill also explains a run that ended as kills do.
  const isAboutRun = (event: Event): boolean =>
    exit === undefined || STOPPED_CODES.includes(exit.exitCode) || lastSeen(event) >= timeOf(exit.startedAt);
  for (const { reason, message = '' } of about(container, events).filter(isAboutRun).reverse()) {
    if (reason === 'FailedPostStartHook') return 'postStart';
    if (reason === 'Killing' && message.includes('failed liveness probe')) return 'liveness';
    if (reason === 'Killing' && message.includes('failed startup probe')) return 'startup';
  }
  return undefined;
}

function about(container: string, events: readonly Event[]): Event[] {
  return events.filter(({ involvedObject: { fieldPath } }) => !fieldPath || fieldPath.endsWith(`{${container}}`));
}
