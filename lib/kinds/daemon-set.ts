import type { V1DaemonSet } from '@kubernetes/client-node';
import { waitingOn } from './containers.ts';
import { ready, unverified } from './kind.ts';
import { defineWorkload, podsOf, selectorOf } from './workload.ts';

const TEMPLATE_GENERATION = 'deprecated.daemonset.template.generation';

export const daemonSet = defineWorkload<V1DaemonSet>(
  { strategyPath: ['spec', 'updateStrategy'] },
  (object, context) => {
    const { desiredNumberScheduled: desired = 0, currentNumberScheduled: scheduled = 0 } = object.status ?? {};
    const { updatedNumberScheduled: updated = 0, numberAvailable: available = 0 } = object.status ?? {};
    const progress = `${updated} of ${desired} pods updated, ${available} available`;
    if (updated === desired && available === desired) return ready(progress);
    if (object.spec?.updateStrategy?.type === 'OnDelete' && updated < scheduled) {
      return unverified('its pods are updated only when they are deleted');
    }
    const generation = object.metadata.annotations?.[TEMPLATE_GENERATION] ?? '';
    const labels = { ...selectorOf(object), 'pod-template-generation': generation };
    return waitingOn(podsOf(object, context, labels) ?? [], progress);
  },
);
