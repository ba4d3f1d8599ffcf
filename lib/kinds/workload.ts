import { valueAt, type KubeObject, type Labels, type StoredObject } from '../resource/object.ts';
import { POD, type Pod } from './pods/containers.ts';
import {
  defineKind,
  failed,
  unverified,
  type Health,
  type HealthContext,
  type Kind,
  type ClusterReader,
} from './kind.ts';
import { isOverwritten } from './overwritten.ts';
import { isObserved, NOT_OBSERVED } from './status/status.ts';

const TEMPLATE_PATH = ['spec', 'template'];

export function selectorOf(workload: KubeObject): Labels {
  const path = workload.kind === 'ReplicationController' ? ['selector'] : ['selector', 'matchLabels'];
  return (valueAt(workload, 'spec', ...path) ?? {}) as Labels;
}

export function isOwnedBy({ metadata }: StoredObject, owner: StoredObject): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false;
}

export function podsOf(owner: StoredObject, { related }: ClusterReader, labels = selectorOf(owner)): Pod[] | undefined {
  return related<Pod>(POD, labels)?.filter((pod) => isOwnedBy(pod, owner));
}

/**
 * Defines a kind that keeps pods of `spec.template` running. `rollout` is called only once the controller has observed
 * the current generation.
 */
export function defineWorkload<Shape>(
  rules: Partial<Kind<Shape>>,
  rollout: (workload: Shape & StoredObject, context: HealthContext) => Health,
): Kind<Shape> {
  return defineKind<Shape>({
    podTemplatePath: TEMPLATE_PATH,
    podSelector: selectorOf,
    pods: (workload, reader) => podsOf(workload, reader),
    health(workload, context) {
      if (isOverwritten(workload, context)) return failed('someone else changed its pod template during the rollout');
      const health = isObserved(workload) ? rollout(workload, context) : NOT_OBSERVED;
      const isEmpty = valueAt(workload, 'spec', 'replicas') === 0;
      return health.state === 'ready' && isEmpty
        ? unverified('it has 0 replicas, so no pod runs its template')
        : health;
    },
    ...rules,
  });
}
