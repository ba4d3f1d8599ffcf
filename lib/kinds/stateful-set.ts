import type { V1StatefulSet } from '@kubernetes/client-node';
import { isTerminating, valueAt, type StoredObject } from '../resource/object.ts';
import { isReady, type Pod } from './containers.ts';
import { ready, unverified, type Health, type HealthContext, type Surroundings } from './kind.ts';
import { waitingOn } from './troubles.ts';
import { defineWorkload, podsOf } from './workload.ts';

type StatefulSet = V1StatefulSet & StoredObject;

export const statefulSet = defineWorkload<V1StatefulSet>(
  { timeoutSeconds: 600, strategyPath: ['spec', 'updateStrategy'], pods },
  rollout,
);

export function revisionOf({ metadata }: Pod): string | undefined {
  return metadata.labels?.['controller-revision-hash'];
}

export function isOutdated(pod: Pod, set: StoredObject): boolean {
  return revisionOf(pod) !== valueAt(set, 'status', 'updateRevision');
}

function rollout(object: StatefulSet, context: HealthContext): Health {
  const { replicas: desired = 1, updateStrategy } = object.spec ?? {};
  const { replicas = 0, availableReplicas = 0, updatedReplicas = 0 } = object.status ?? {};
  const toUpdate = Math.max(desired - (updateStrategy?.rollingUpdate?.partition ?? 0), 0);
  const progress = `${updatedReplicas} of ${desired} replicas updated, ${availableReplicas} available`;
  if (updatedReplicas >= toUpdate && replicas === desired && availableReplicas === desired) return ready(progress);

  const hasOldPods = updatedReplicas < replicas;
  if (updateStrategy?.type === 'OnDelete' && hasOldPods && context.settings.requiredRollout !== 'full') {
    return unverified('its pods are updated only when they are deleted');
  }
  // The controller never replaces a pod that has not become ready:
  // https://kubernetes.io/docs/concepts/workloads/controllers/statefulset/#forced-rollback
  const stuck = podsOf(object, context)?.find((pod) => isOutdated(pod, object) && !isReady(pod) && !isTerminating(pod));
  const obstacle = stuck
    ? `; Pod/${stuck.metadata.name} of an earlier revision is not ready, and may have to be deleted`
    : '';
  return waitingOn(pods(object, context) ?? [], progress + obstacle);
}

function pods(object: StatefulSet, surroundings: Surroundings): Pod[] | undefined {
  return podsOf(object, surroundings)?.filter((pod) => !isOutdated(pod, object));
}
