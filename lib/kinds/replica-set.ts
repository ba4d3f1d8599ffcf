import type { V1ReplicaSet } from '@kubernetes/client-node';
import { ready } from './kind.ts';
import { waitingOn } from './troubles.ts';
import { defineWorkload, podsOf } from './workload.ts';

/** A ReplicationController is judged in the same way. */
export const replicaSet = defineWorkload<V1ReplicaSet>({}, (object, context) => {
  const desired = object.spec?.replicas ?? 1;
  const available = object.status?.availableReplicas ?? 0;
  const progress = `${available} of ${desired} replicas available`;
  return available === desired ? ready(progress) : waitingOn(podsOf(object, context) ?? [], progress);
});
