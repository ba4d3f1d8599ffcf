import { isDeepStrictEqual } from 'node:util';
import type { V1ReplicaSet } from '@kubernetes/client-node';
import { isTerminating, valueAt } from '../resource/object.ts';
import { hasEnded, POD, type Pod } from './pods/containers.ts';
import { ready, unverified, type HealthContext } from './kind.ts';
import { rolloutInProgress } from './pods/pod-problems.ts';
import { defineWorkload, podsOf } from './workload.ts';

/** These rules also apply to ReplicationControllers. */
export const replicaSet = defineWorkload<V1ReplicaSet>({}, (object, context) => {
  const desired = object.spec?.replicas ?? 1;
  const available = object.status?.availableReplicas ?? 0;
  const progress = `${available} of ${desired} replicas available`;
  const pods = podsOf(object, context);
  if (hasTemplateChanged(context) || pods?.some((pod) => runsOtherImages(pod, object))) {
    return unverified('its pods are updated only when they are deleted');
  }
  const isKnown = pods !== undefined || context.isForbidden(POD);
  return available === desired && isKnown ? ready(progress) : rolloutInProgress(pods ?? [], progress, context);
});

/**
 * Checks whether a pod runs images other than the template's. A ReplicaSet's pods have no revision label, so this is
 * the only way to detect a template change made by an earlier run.
 */
function runsOtherImages(pod: Pod, { spec }: V1ReplicaSet): boolean {
  const images = new Set(pod.spec?.containers.map(({ image }) => image));
  return (
    !isTerminating(pod) && !hasEnded(pod) && !spec?.template?.spec?.containers.every(({ image }) => images.has(image))
  );
}

function hasTemplateChanged({ initial, previous = initial }: HealthContext): boolean {
  const [before, after] = [previous, initial].map((version) => valueAt(version, 'spec', 'template'));
  const hadPods = [previous, initial].every((version) => valueAt(version, 'spec', 'replicas') !== 0);
  return hadPods && !isDeepStrictEqual(before, after);
}
