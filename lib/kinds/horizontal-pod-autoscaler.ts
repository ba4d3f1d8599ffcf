import { type GroupKind, identityKey, kindKey, typeOf } from '../resource/identity.ts';
import { type KubeObject, type StoredObject, valueAt, withValueAt } from '../resource/object.ts';
import { defineKind, failed, progressing, ready } from './kind.ts';
import { conditionOf, discountingStaleStatus, explanationOf, NOT_OBSERVED } from './status/status.ts';

export const horizontalPodAutoscaler = defineKind<unknown>({
  timeoutSeconds: 180,
  constrainsOthers: true,
  advice: 'Check its scaleTargetRef, that the pods have resource requests, and that the metrics API is up.',
  health(stored, { initial, ...rest }) {
    const [object, context] = [withConditions(stored), { ...rest, initial: withConditions(initial) }];
    const [able, active] = [conditionOf(object, 'AbleToScale'), conditionOf(object, 'ScalingActive')];
    if (able?.reason === 'FailedGetScale') return progressing(explanationOf(able));
    if (active === undefined) return NOT_OBSERVED;
    // Metrics are missing for a while after every rollout.
    if (active.reason?.startsWith('FailedGet')) return progressing(explanationOf(active));
    const isWell = active.status === 'True' || active.reason === 'ScalingDisabled';
    const health = isWell
      ? ready(active.status === 'True' ? 'active' : 'idle at 0 replicas')
      : failed(explanationOf(active));
    return discountingStaleStatus(health, object, context, active);
  },
});

/** At autoscaling/v1, the server has the conditions in an annotation. */
function withConditions(object: StoredObject): StoredObject {
  const conditions = object.metadata.annotations?.['autoscaling.alpha.kubernetes.io/conditions'];
  return conditions ? withValueAt(object, ['status', 'conditions'], JSON.parse(conditions)) : object;
}

export const AUTOSCALER = 'HorizontalPodAutoscaler.autoscaling';

export function targetOfAutoscaler(autoscaler: KubeObject): string {
  const target = (field: string, fallback = ''): string => {
    const value = valueAt(autoscaler, 'spec', 'scaleTargetRef', field);
    return typeof value === 'string' ? value : fallback;
  };
  const type = typeOf({ apiVersion: target('apiVersion', 'apps/v1'), kind: target('kind') });
  return identityKey({ ...type, namespace: autoscaler.metadata.namespace ?? '', name: target('name') });
}

export function isAutoscaler({ id }: { readonly id: GroupKind }): boolean {
  return kindKey(id) === AUTOSCALER;
}
