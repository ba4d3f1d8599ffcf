import { isDeepStrictEqual } from 'node:util';
import type { V1ReplicaSet } from '@kubernetes/client-node';
import { valueAt } from '../resource/object.ts';
import { ready, unverified, type HealthContext } from './kind.ts';
import { waitingOn } from './troubles.ts';
import { defineWorkload, podsOf } from './workload.ts';

/** A ReplicationController is judged in the same way. */
export const replicaSet = defineWorkload<V1ReplicaSet>({}, (object, context) => {
  if (hasOldPods(context)) return unverified('its pods are updated only when they are deleted');
  const desired = object.spec?.replicas ?? 1;
  const available = object.status?.availableReplicas ?? 0;
  const progress = `${available} of ${desired} replicas available`;
  return available === desired ? ready(progress) : waitingOn(podsOf(object, context) ?? [], progress);
});

function hasOldPods({ initial, previous = initial }: HealthContext): boolean {
  const [before, after] = [previous, initial].map((version) => valueAt(version, 'spec', 'template'));
  const hadPods = [previous, initial].every((version) => valueAt(version, 'spec', 'replicas') !== 0);
  return hadPods && !isDeepStrictEqual(before, after);
}
