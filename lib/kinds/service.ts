import type { V1Service } from '@kubernetes/client-node';
import { matchesLabels } from '../resource/object.ts';
import { hasEnded, POD, type Pod } from './containers.ts';
import { defineKind, progressing, ready } from './kind.ts';

export const service = defineKind<V1Service>({
  timeoutSeconds: 420,
  podSelector: ({ spec }) => spec?.selector ?? {},
  health({ spec, status }, { settings, related, deployedPodLabels }) {
    if (spec?.type === 'LoadBalancer') {
      const [address] = status?.loadBalancer?.ingress ?? [];
      return address ? ready(`at ${address.hostname ?? address.ip}`) : progressing('its load balancer has no address');
    }
    const selector = spec?.selector ?? {};
    if (spec?.type === 'ExternalName' || Object.keys(selector).length === 0 || settings.skipEndpointValidation) {
      return ready('needs no pods');
    }
    // That workload's own verdict says whether the pods come up, and knows whether there should be any.
    if (deployedPodLabels.some((labels) => matchesLabels(labels, selector)))
      return ready('selects a deployed workload');
    const selectsPods = related<Pod>(POD, selector)?.some((pod) => !hasEnded(pod) && !pod.metadata.deletionTimestamp);
    return selectsPods ? ready('selects pods') : progressing('its selector matches no pod');
  },
});
