import type { V1StatefulSet } from '@kubernetes/client-node';
import { isTerminating, valueAt, type StoredObject } from '../resource/object.ts';
import { isReady, type Pod } from './pods/containers.ts';
import { ready, unverified, type Health, type HealthContext, type ClusterReader } from './kind.ts';
import { conditionOf } from './status/status.ts';
import { badSignsOf, rolloutInProgress } from './pods/pod-problems.ts';
import { defineWorkload, podsOf } from './workload.ts';

type StatefulSet = V1StatefulSet & StoredObject;

export const statefulSet = defineWorkload<V1StatefulSet>(
  {
    timeoutSeconds: 600,
    pods,
    mutableFields:
      /^spec\.(replicas|ordinals|template|updateStrategy|persistentVolumeClaimRetentionPolicy|minReadySeconds|revisionHistoryLimit)\b/,
    dataLossRisk: ({ spec }) =>
      spec?.persistentVolumeClaimRetentionPolicy?.whenDeleted === 'Delete'
        ? 'its PersistentVolumeClaims would be deleted with it'
        : undefined,
    losesDataOnRestore(earlier, current) {
      const policies = [earlier, current].map(({ spec }) => spec?.persistentVolumeClaimRetentionPolicy?.whenScaled);
      return policies.includes('Delete') && Number(earlier.spec?.replicas) < Number(current.spec?.replicas);
    },
  },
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
  if (updatedReplicas >= toUpdate && replicas === desired && availableReplicas === desired) {
    const isHeldBack = desired > 0 && updatedReplicas === 0;
    return isHeldBack ? unverified('its partition keeps all pods on an earlier revision') : ready(progress);
  }

  const hasOldPods = updatedReplicas < replicas;
  if (updateStrategy?.type === 'OnDelete' && hasOldPods && context.settings.requiredRollout !== 'full') {
    return unverified('its pods are updated only when they are deleted');
  }
  // The controller never replaces a pod that has not become ready:
  // https://kubernetes.io/docs/concepts/workloads/controllers/statefulset/#forced-rollback
  const stuck = podsOf(object, context)?.find((pod) => isOutdated(pod, object) && !isReady(pod) && !isTerminating(pod));
  const stuckPodNote = stuck
    ? `; Pod/${stuck.metadata.name} of an earlier revision is not ready, and may have to be deleted`
    : '';
  const health = rolloutInProgress(pods(object, context) ?? [], progress + stuckPodNote, context);
  // Don't unblock the rollout if the new revision is failing too: that would spread it to more pods.
  return stuck && !health.badSigns?.length ? { ...health, blocker: blockerOf(object, context) } : health;
}

/** Returns the pod that the controller is waiting for, if it is due to be updated and is unlikely to become ready. */
function blockerOf(object: StatefulSet, context: ClusterReader): Pod | undefined {
  const { updateStrategy, ordinals } = object.spec ?? {};
  const unready = (podsOf(object, context) ?? []).filter((pod) => !isReady(pod) || isTerminating(pod));
  const [pod] = unready.sort((a, b) => ordinalOf(a) - ordinalOf(b));
  if (!pod || isTerminating(pod) || !isOutdated(pod, object) || updateStrategy?.type === 'OnDelete') return undefined;
  if (ordinalOf(pod) - (ordinals?.start ?? 0) < (updateStrategy?.rollingUpdate?.partition ?? 0)) return undefined;
  // A pod of the last fully rolled-out revision may be recovering its data, so being unready is not enough.
  const isOfFailedRollout = revisionOf(pod) !== object.status?.currentRevision;
  const isDown = badSignsOf(pod, context).some(({ crashes }) => crashes?.recoveredAt === undefined);
  const isUnschedulable = conditionOf(pod, 'PodScheduled')?.status === 'False';
  return isOfFailedRollout || isDown || isUnschedulable ? pod : undefined;
}

function ordinalOf({ metadata }: Pod): number {
  return Number(metadata.name.split('-').at(-1));
}

function pods(object: StatefulSet, reader: ClusterReader): Pod[] | undefined {
  return podsOf(object, reader)?.filter((pod) => !isOutdated(pod, object));
}
