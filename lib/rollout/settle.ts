import { isDeepStrictEqual } from 'node:util';
import type { V1PodSpec } from '@kubernetes/client-node';
import { podTemplateOf, rulesOf } from '../kinds/index.ts';
import { progressing } from '../kinds/kind.ts';
import { containersOf, type Pod } from '../kinds/pods/containers.ts';
import { crashOf, MIN_UPTIME_SECONDS, restartsOf, timeOf } from '../kinds/pods/crashes.ts';
import { type KubeObject, type StoredObject, valueAt } from '../resource/object.ts';
import type { Assessment, Observer, WatchedObject } from './observer.ts';
import type { View } from './wait-until.ts';

/**
 * Returns how long an object's new pods must stay up. Kubernetes calls a container with no probe ready as soon as it
 * starts, even if it is about to crash.
 */
export function settleSecondsOf(object: StoredObject, { settleSeconds }: Pick<Observer, 'settleSeconds'>): number {
  if (!keepsPodsRunning(object)) return 0;
  const { containers = [] } = (podTemplateOf(object)?.spec ?? {}) as Partial<V1PodSpec>;
  const isProbed = containers.every(({ readinessProbe, startupProbe }) => readinessProbe ?? startupProbe);
  return settleSeconds ?? (isProbed || valueAt(object, 'spec', 'minReadySeconds') ? 0 : MIN_UPTIME_SECONDS);
}

export function keepsPodsRunning(object: KubeObject): boolean {
  const rules = rulesOf(object);
  return rules.pods !== undefined && rules.task === undefined;
}

/** Checks whether the run's write of this object starts any containers. */
export function startsContainers({ object, previous, wasWritten }: WatchedObject): boolean {
  if (!wasWritten || previous === undefined) return wasWritten;
  const replicasOf = (version: StoredObject): number => Number(valueAt(version, 'spec', 'replicas'));
  const started = (version: StoredObject): unknown => (version.kind === 'Pod' ? version.spec : podTemplateOf(version));
  return replicasOf(object) > replicasOf(previous) || !isDeepStrictEqual(started(object), started(previous));
}

/** Returns a function that delays `ready` until the pods have stayed up long enough after starting or crashing. */
export function settleTracker(
  observer: Observer,
  subject: WatchedObject,
): (assessment: Assessment, view: View) => Assessment {
  if (!keepsPodsRunning(subject.object)) return (assessment) => assessment;
  const settleSeconds = settleSecondsOf(subject.object, observer);
  const secondsAfterCrash = Math.max(
    settleSeconds,
    Math.min(MIN_UPTIME_SECONDS, observer.failureGraceSeconds ?? Infinity),
  );
  const isNew = startsContainers(subject);
  const hasNewCrash = crashCounter(isNew && subject.previous === undefined);
  let hasCrashed = false;
  let settledAt: number | undefined;
  return (assessment, { isTimeReached }) => {
    const { state, badSigns = [], pods = [], isUp } = assessment;
    const hasJustCrashed = hasNewCrash(pods);
    hasCrashed ||= hasJustCrashed || badSigns.some(({ crashes }) => crashes && crashes.recoveredAt === undefined);
    if (hasJustCrashed || !isUp) settledAt = undefined;
    if (!isUp) return assessment;
    // Time this run's starts and crashes by the local clock, because the node's clock may differ.
    const upSince = isNew || hasCrashed ? Date.now() : Math.min(lastStartAmong(pods), Date.now());
    settledAt ??= upSince + (hasCrashed ? secondsAfterCrash : settleSeconds) * 1000;
    if (state !== 'ready' || isTimeReached(settledAt)) return assessment;
    const detail = hasCrashed ? 'up again after a crash' : `its new pods must stay up for ${settleSeconds}s`;
    return { ...progressing(detail), isUp };
  };
}

/** Returns a function that checks whether any container has crashed since the previous call. */
export function crashCounter(countsFromZero: boolean): (pods: readonly Pod[]) => boolean {
  const known = new Map<string, number>();
  return (pods) => {
    let hasRisen = false;
    for (const pod of pods) {
      for (const container of containersOf(pod)) {
        const key = `${pod.metadata.uid}/${container.name}`;
        const count = crashOf(pod, container)?.count ?? restartsOf(pod, container);
        hasRisen ||= count > (known.get(key) ?? (countsFromZero ? 0 : count));
        known.set(key, count);
      }
    }
    return hasRisen;
  };
}

function lastStartAmong(pods: readonly Pod[]): number {
  return pods.flatMap(containersOf).reduce((last, { state }) => Math.max(last, timeOf(state?.running?.startedAt)), 0);
}
