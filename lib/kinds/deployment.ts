import type { V1Deployment, V1ReplicaSet } from '@kubernetes/client-node';
import { controllerOf, isTerminating, type StoredObject } from '../resource/object.ts';
import { POD, type Pod } from './pods/containers.ts';
import { failed, ready, unverified, type Health, type HealthContext, type Surroundings } from './kind.ts';
import { conditionOf, explanationOf, isObserved, trueCondition } from './status/status.ts';
import { troublesOf, waitingOn } from './pods/pod-problems.ts';
import { defineWorkload, isOwnedBy, podsOf, selectorOf } from './workload.ts';

type Deployment = V1Deployment & StoredObject;
type ReplicaSet = V1ReplicaSet & StoredObject;

const REVISION = 'deployment.kubernetes.io/revision';

const WITHOUT_DEADLINE_SECONDS = 420;

export const deployment = defineWorkload<V1Deployment>(
  // A rollout may take as long as it keeps making progress.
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
    return available > 0 ? ready(progress) : unverified('its required-rollout asks for no new replica');

  const refusal = trueCondition(object, 'ReplicaFailure');
  const detail = refusal ? `${progress}; ${explanationOf(refusal)}` : progress;
  const health = waitingOn(pods(object, context) ?? [], detail, context);
  if (!hasRunOutOfTime(object, context)) return { ...health, limitSeconds: limitOf(object) };
  const [sign] = health.badSigns ?? [];
  return sign
    ? failed(sign.detail)
    : { state: 'timed-out', detail: `progressDeadlineSeconds passed: ${health.detail}` };
}

function isRolledOut({ spec, status }: Deployment): boolean {
  const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = status ?? {};
  return [replicas, updatedReplicas, availableReplicas].every((count) => count === (spec?.replicas ?? 1));
}

function pods(object: Deployment, surroundings: Surroundings): Pod[] | undefined {
  // While all is well, the pods' revision doesn't matter, which saves listing the ReplicaSets.
  if (isObserved(object) && isRolledOut(object)) {
    const isOwn = (pod: Pod): boolean =>
      controllerOf(pod)?.name === `${object.metadata.name}-${pod.metadata.labels?.['pod-template-hash']}`;
    const own = surroundings.related<Pod>(POD, selectorOf(object))?.filter(isOwn);
    if (own === undefined || own.every((pod) => isTerminating(pod) || troublesOf(pod).length === 0)) return own;
  }
  const current = currentReplicaSet(object, surroundings);
  return current && podsOf(current, surroundings, selectorOf(object));
}

function currentReplicaSet(object: Deployment, { related }: Surroundings): ReplicaSet | undefined {
  const revision = object.metadata.annotations?.[REVISION];
  const sets = related<V1ReplicaSet>({ group: 'apps', kind: 'ReplicaSet' }, selectorOf(object));
  return sets?.find((set) => isOwnedBy(set, object) && set.metadata.annotations?.[REVISION] === revision);
}

/** How many new replicas `required-rollout` asks for, or undefined if it asks for the full rollout. */
function neededReplicas({ spec }: Deployment, desired: number, required = 'full'): number | undefined {
  const share = (percent: number): number => Math.ceil((desired * percent) / 100);
  if (required === 'none') return 0;
  if (required.endsWith('%')) return share(parseInt(required));
  const unavailable = spec?.strategy?.rollingUpdate?.maxUnavailable;
  if (required === 'full' || unavailable === undefined) return undefined;
  const needed = typeof unavailable === 'number' ? desired - unavailable : share(100 - parseInt(unavailable));
  // One replica with a maxUnavailable of one would otherwise pass with nothing running.
  return Math.max(needed, Math.min(desired, 1));
}

/** A deadline that passed before this run says nothing: the run may have fixed the cause in another object. */
function hasRunOutOfTime(object: Deployment, { initial, settings }: HealthContext): boolean {
  const [now, before] = [object, initial].map((version) => conditionOf(version, 'Progressing'));
  const isNew = now?.reason !== before?.reason || now?.lastUpdateTime !== before?.lastUpdateTime;
  return settings.timeoutSeconds === undefined && now?.reason === 'ProgressDeadlineExceeded' && isNew;
}

/** Where the controller keeps no deadline, or has none left to pass, davit has to count. */
function limitOf(object: Deployment): number | undefined {
  const condition = conditionOf(object, 'Progressing');
  if (condition === undefined) return WITHOUT_DEADLINE_SECONDS;
  const isClockRunning = condition.status === 'True' && condition.reason !== 'NewReplicaSetAvailable';
  return isClockRunning ? undefined : object.spec?.progressDeadlineSeconds;
}
