import type { V1Service } from '@kubernetes/client-node';
import { isTerminating, matchesLabels, valueAt, type Labels } from '../resource/object.ts';
import { hasEnded, POD, type Pod } from './pods/containers.ts';
import { defineKind, progressing, ready, unverified, type Health, type HealthContext } from './kind.ts';

export const service = defineKind<V1Service>({
  timeoutSeconds: 420,
  podSelector: ({ spec }) => spec?.selector ?? {},
  advice: "Check its selector, or a LoadBalancer's events. To need no pods, set davit.dev/skip-endpoint-validation.",
  health({ spec, status }, context) {
    if (spec?.type === 'LoadBalancer') {
      const [address] = status?.loadBalancer?.ingress ?? [];
      return address ? ready(`at ${address.hostname ?? address.ip}`) : progressing('its load balancer has no address');
    }
    const selector = spec?.selector ?? {};
    const needsPods = spec?.type !== 'ExternalName' && Object.keys(selector).length > 0;
    return needsPods && !context.settings.skipEndpointValidation
      ? selection(selector, context)
      : ready('needs no pods');
  },
});

function selection(selector: Labels, { related, podLabels, isHidden }: HealthContext): Health {
  // That workload's own verdict says whether the pods come up, and knows whether there should be any.
  if (podLabels.incoming.some((labels) => matchesLabels(labels, selector))) return ready('selects a deployed workload');
  const stays = (labels: Labels | undefined): boolean => !podLabels.outgoing.some((old) => matchesLabels(labels, old));
  const pods = related<Pod>(POD, selector);
  if (isHidden(POD)) return unverified("its pods can't be listed");
  if (pods?.some((pod) => !hasEnded(pod) && !isTerminating(pod) && stays(pod.metadata.labels)))
    return ready('selects pods');

  const lists = pods ? ['Deployment', 'StatefulSet'].map((kind) => related({ group: 'apps', kind }, {})) : [];
  const selected = lists
    .flatMap((list = []) => list)
    .filter((workload) => {
      const labels = valueAt(workload, 'spec', 'template', 'metadata', 'labels') as Labels | undefined;
      return matchesLabels(labels, selector) && stays(labels);
    });
  const isIdle = selected.length > 0 && selected.every((workload) => valueAt(workload, 'spec', 'replicas') === 0);
  return isIdle ? ready('selects a workload of 0 replicas') : progressing('its selector matches no pod that stays');
}
