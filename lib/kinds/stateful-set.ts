import type { V1StatefulSet } from '@kubernetes/client-node';
import { waitingOn } from './containers.ts';
import { ready, unverified } from './kind.ts';
import { defineWorkload, podsOf, selectorOf } from './workload.ts';

export const statefulSet = defineWorkload<V1StatefulSet>(
  { timeoutSeconds: 600, strategyPath: ['spec', 'updateStrategy'] },
  (object, context) => {
    const { replicas: desired = 1, updateStrategy } = object.spec ?? {};
    const { replicas = 0, availableReplicas = 0, updatedReplicas = 0, updateRevision = '' } = object.status ?? {};
    const toUpdate = Math.max(desired - (updateStrategy?.rollingUpdate?.partition ?? 0), 0);
    const progress = `${updatedReplicas} of ${desired} replicas updated, ${availableReplicas} available`;
    if (updatedReplicas >= toUpdate && replicas === desired && availableReplicas === desired) return ready(progress);

    const hasOldPods = updatedReplicas < replicas;
    if (updateStrategy?.type === 'OnDelete' && hasOldPods && context.settings.requiredRollout !== 'full') {
      return unverified('its pods are updated only when they are deleted');
    }
    const labels = { ...selectorOf(object), 'controller-revision-hash': updateRevision };
    return waitingOn(podsOf(object, context, labels) ?? [], progress);
  },
);
