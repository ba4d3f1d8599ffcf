import type { V1Deployment, V1ReplicaSet } from '@kubernetes/client-node';
import { controllerOf, isTerminating, type StoredObject } from '../resource/object.ts';
import { POD, type Pod } from './pods/containers.ts';
import { failed, ready, unverified, type Health, type HealthContext, type ClusterReader } from './kind.ts';
import { conditionOf, explanationOf, isObserved, trueCondition } from './status/status.ts';
import { problemsOf, rolloutInProgress } from './pods/pod-problems.ts';
import { defineWorkload, isOwnedBy, podsOf, selectorOf } from './workload.ts';

type Deployment = V1Deployment & StoredObject;
type ReplicaSet = V1ReplicaSet & StoredObject;

const REVISION = 'deployment.kubernetes.io/revision';

/** The timeout of a Deployment that has no progress deadline. */
const WITHOUT_DEADLINE_SECONDS = 420;

export const deployment = defineWorkload<V1Deployment>(
  // The progress deadline replaces a fixed timeout: a rollout may continue as long as it makes progress.
  { timeoutSeconds: Infinity, pods },
  rollout,
);

function rollout(object: Deployment, context: HealthContext): Health {
  const desired = object.spec?.replicas ?? 1;
  if (isRolledOut(object)) return ready(`${desired} of ${desired} replicas available`);
  if (object.spec?.paused) return unverified('it is paused');

  const current = currentReplicaSet(object, context);
  const available = current?.status?.availableReplicas ?? 0;
  const progress = `${available} of ${desired} new replicas available`;
  const needed = neededReplicas(object, desired, context.settings.requiredRollout);
  if (current && needed !== undefined && available >= needed)
    return available > 0 ? ready(progress) : unverified('its required-rollout is met without any new replica');

  const replicaFailure = trueCondition(object, 'ReplicaFailure');
  const detail = replicaFailure ? `${progress}; ${explanationOf(replicaFailure)}` : progress;
  const health = rolloutInProgress(pods(object, context) ?? [], detail, context);
  if (!hasExceededDeadline(object, context)) return { ...health, limitSeconds: fallbackTimeoutOf(object) };
  const [badSign] = health.badSigns ?? [];
  if (badSign) return failed(badSign.detail);
  return { state: 'timed-out', detail: `progressDeadlineSeconds passed: ${health.detail}` };
}

function isRolledOut({ spec, status }: Deployment): boolean {
  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status ?? {};
  return [replicas, updatedReplicas, availableReplicas].every((count) => count === (spec?.replicas ?? 1));
}

function pods(object: Deployment, reader: ClusterReader): Pod[] | undefined {
  // If no pod has a problem, their revisions don't matter, so the ReplicaSets need not be listed.
  if (isObserved(object) && isRolledOut(object)) {
    const isOwn = (pod: Pod): boolean =>
      controllerOf(pod)?.name === `${object.metadata.name}-${pod.metadata.labels?.['pod-template-hash']}`;
    const own = reader.related<Pod>(POD, selectorOf(object))?.filter(isOwn);
    if (own === undefined || own.every((pod) => isTerminating(pod) || problemsOf(pod).length === 0)) return own;
  }
  const current = currentReplicaSet(object, reader);
  return current && podsOf(current, reader, selectorOf(object));
}

function currentReplicaSet(object: Deployment, { related }: ClusterReader): ReplicaSet | undefined {
  const revision = object.metadata.annotations?.[REVISION];
  const sets = related<V1ReplicaSet>({ group: 'apps', kind: 'ReplicaSet' }, selectorOf(object));
  return sets?.find((set) => isOwnedBy(set, object) && set.metadata.annotations?.[REVISION] === revision);
}

/** Returns how many new replicas `required-rollout` requires, or undefined if it requires the full rollout. */
function neededReplicas({ spec }: Deployment, desired: number, required = 'full'): number | undefined {
  const share = (percent: number): number => Math.ceil((desired * percent) / 100);
  if (required === 'none') return 0;
  if (required.endsWith('%')) return share(parseInt(required));
  const unavailable = spec?.strategy?.rollingUpdate?.maxUnavailable;
  if (required === 'full' || unavailable === undefined) return undefined;
  const needed = typeof unavailable === 'number' ? desired - unavailable : share(100 - parseInt(unavailable));
  // Require at least one replica, or `replicas: 1` with `maxUnavailable: 1` would pass with nothing running.
  return Math.max(needed, Math.min(desired, 1));
}

/**
 * Checks whether the progress deadline was exceeded during this run. An earlier one is ignored, because this run may
 * have fixed the cause in another object.
 */
function hasExceededDeadline(object: Deployment, { initial, settings }: HealthContext): boolean {
  const [now, before] = [object, initial].map((version) => conditionOf(version, 'Progressing'));
  const isNew = now?.reason !== before?.reason || now?.lastUpdateTime !== before?.lastUpdateTime;
  return settings.timeoutSeconds === undefined && now?.reason === 'ProgressDeadlineExceeded' && isNew;
}

/**
 * Returns the timeout that davit must enforce itself, or undefined if the controller is timing the progress deadline.
 */
function fallbackTimeoutOf(object: Deployment): number | undefined {
  const condition = conditionOf(object, 'Progressing');
  if (condition === undefined) return WITHOUT_DEADLINE_SECONDS;
  const isClockRunning = condition.status === 'True' && condition.reason !== 'NewReplicaSetAvailable';
  return isClockRunning ? undefined : object.spec?.progressDeadlineSeconds;
}
