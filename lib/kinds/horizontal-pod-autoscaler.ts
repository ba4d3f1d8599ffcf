import { type GroupKind, identityKey, kindKey, groupVersionKindOf } from '../resource/identity.ts';
import { type KubeObject, type StoredObject, valueAt, withValueAt } from '../resource/object.ts';
import { defineKind, failed, progressing, ready } from './kind.ts';
import { conditionOf, unlessStatusIsStale, explanationOf, NOT_OBSERVED } from './status/status.ts';

const AUTOSCALER = 'HorizontalPodAutoscaler.autoscaling';

export const horizontalPodAutoscaler = defineKind<unknown>({
  timeoutSeconds: 180,
  constrainsOthers: true,
  advice: 'Check its scaleTargetRef, that the pods have resource requests, and that the metrics API is up.',
  health(stored, storedContext) {
    const object = withConditions(stored);
    const context = { ...storedContext, initial: withConditions(storedContext.initial) };
    const able = conditionOf(object, 'AbleToScale');
    const active = conditionOf(object, 'ScalingActive');
    if (able?.reason === 'FailedGetScale') return progressing(explanationOf(able));
    if (active === undefined) return NOT_OBSERVED;
    // Metrics are missing for a while after every rollout.
    if (active.reason?.startsWith('FailedGet')) return progressing(explanationOf(active));
    let health = failed(explanationOf(active));
    if (active.status === 'True') health = ready('active');
    else if (active.reason === 'ScalingDisabled') health = ready('idle at 0 replicas');
    return unlessStatusIsStale(health, object, context, active);
  },
});

/** Copies the conditions into the status. At autoscaling/v1, the API server returns them in an annotation. */
function withConditions(object: StoredObject): StoredObject {
  const conditions = object.metadata.annotations?.['autoscaling.alpha.kubernetes.io/conditions'];
  return conditions ? withValueAt(object, ['status', 'conditions'], JSON.parse(conditions)) : object;
}

/** Returns the `identityKey` of the workload that a HorizontalPodAutoscaler scales. */
export function targetOfAutoscaler(autoscaler: KubeObject): string {
  const target = (field: string, fallback = ''): string => {
    const value = valueAt(autoscaler, 'spec', 'scaleTargetRef', field);
    return typeof value === 'string' ? value : fallback;
  };
  const type = groupVersionKindOf({ apiVersion: target('apiVersion', 'apps/v1'), kind: target('kind') });
  return identityKey({ ...type, namespace: autoscaler.metadata.namespace ?? '', name: target('name') });
}

export function isAutoscaler({ id }: { readonly id: GroupKind }): boolean {
  return kindKey(id) === AUTOSCALER;
}
