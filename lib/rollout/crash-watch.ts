import { rulesOf } from '../kinds/index.ts';
import { hasEnded } from '../kinds/pods/containers.ts';
import { badSignsOf } from '../kinds/pods/pod-problems.ts';
import { isTerminating } from '../resource/object.ts';
import { healthIn, ignoringForbidden } from './health.ts';
import type { Observer, WatchedObject } from './observer.ts';
import { crashCounter } from './settle.ts';
import { waitUntil } from './wait-until.ts';

/**
 * Watches an object that has been verified, until `signal` aborts. Returns what has gone wrong as soon as one of its
 * containers crashes, it fails, or it is deleted.
 */
export function watchForCrash(
  observer: Observer,
  subject: WatchedObject,
  signal: AbortSignal,
): Promise<string | undefined> {
  const hasNewCrash = crashCounter(false);
  return waitUntil(observer.informers, subject, { timeoutSeconds: Infinity, signal }, (view) => {
    const { state, detail } = healthIn(view, subject, observer);
    if (state === 'failed') return view.isGone || isTerminating(view.object) ? 'it was deleted' : detail;
    const reader = ignoringForbidden(view, observer);
    // A container of a pod that is being deleted may well exit with an error.
    const pods = (rulesOf(view.object).pods?.(view.object, reader) ?? []).filter(
      (pod) => !isTerminating(pod) && !hasEnded(pod),
    );
    if (!hasNewCrash(pods)) return undefined;
    return (
      pods.flatMap((pod) => badSignsOf(pod, reader)).find(({ crashes }) => crashes)?.detail ?? 'a container has crashed'
    );
  });
}
