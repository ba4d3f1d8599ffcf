import type { V1Service } from '@kubernetes/client-node';
import { isTerminating, matchesLabels } from '../resource/object.ts';
import { hasEnded, POD, type Pod } from './containers.ts';
import { defineKind, progressing, ready } from './kind.ts';

export const service = defineKind<V1Service>({
  timeoutSeconds: 420,
  podSelector: ({ spec }) => spec?.selector ?? {},
  health({ spec, status }, { settings, related, podLabels }) {
    if (spec?.type === 'LoadBalancer') {
      const [address] = status?.loadBalancer?.ingress ?? [];
      return address ? ready(`at ${address.hostname ?? address.ip}`) : progressing('its load balancer has no address');
    }
    const selector = spec?.selector ?? {};
    if (spec?.type === 'ExternalName' || Object.keys(selector).length === 0 || settings.skipEndpointValidation) {
      return ready('needs no pods');
    }
    // That workload's own verdict says whether the pods come up, and knows whether there should be any.
    if (podLabels.incoming.some((labels) => matchesLabels(labels, selector)))
      return ready('selects a deployed workload');
    const isStaying = (pod: Pod): boolean =>
      !hasEnded(pod) &&
      !isTerminating(pod) &&
      !podLabels.outgoing.some((labels) => matchesLabels(pod.metadata.labels, labels));
    return related<Pod>(POD, selector)?.some(isStaying)
      ? ready('selects pods')
      : progressing('its selector matches no pod that stays');
  },
});
