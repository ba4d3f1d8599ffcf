import { defineKind, failed, progressing, ready } from './kind.ts';
import { conditionOf, discountingStaleStatus, explanationOf, NOT_OBSERVED } from './status.ts';

export const horizontalPodAutoscaler = defineKind<unknown>({
  timeoutSeconds: 180,
  advice: 'Check its scaleTargetRef, that the pods have resource requests, and that the metrics API is up.',
  health(object, context) {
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
