import type { V1Service } from '@kubernetes/client-node';
import {
  type Fields,
  isTerminating,
  type KubeObject,
  type Labels,
  matchesLabels,
  type StoredObject,
  valueAt,
  withValueAt,
} from '../resource/object.ts';
import { defineKind, type Health, type HealthContext, progressing, ready, unverified } from './kind.ts';
import { hasEnded, type Pod, POD } from './pods/containers.ts';

export const service = defineKind<V1Service>({
  timeoutSeconds: 420,
  podSelector: ({ spec }) => spec?.selector ?? {},
  advice:
    "Check its selector, or a LoadBalancer's events. If it needs no pods, set davit.dev/skip-endpoint-validation.",
  withoutAllocationsOf: withoutAddressesOf,
  health({ spec, status }, context) {
    if (spec?.type === 'LoadBalancer') {
      const [address] = status?.loadBalancer?.ingress ?? [];
      return address ? ready(`at ${address.hostname ?? address.ip}`) : progressing('its load balancer has no address');
    }
    const selector = spec?.selector ?? {};
    const needsPods = spec?.type !== 'ExternalName' && Object.keys(selector).length > 0;
    return needsPods && !context.settings.skipEndpointValidation
      ? selectorHealth(selector, context)
      : ready('needs no pods');
  },
});

function selectorHealth(selector: Labels, { related, podLabels, isForbidden }: HealthContext): Health {
  // The selected workload has its own verdict, which covers whether its pods start and whether it should have any.
  if (podLabels.incoming.some((labels) => matchesLabels(labels, selector))) return ready('selects a deployed workload');
  const stays = (labels: Labels | undefined): boolean => !podLabels.outgoing.some((old) => matchesLabels(labels, old));
  const pods = related<Pod>(POD, selector);
  if (isForbidden(POD)) return unverified("its pods can't be listed");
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
  if (isIdle) return ready('selects a workload of 0 replicas');
  const matchesOutgoing = podLabels.outgoing.some((labels) => matchesLabels(labels, selector));
  return progressing(`its selector matches no pods${matchesOutgoing ? ', other than ones this deploy removes' : ''}`);
}

/**
 * Returns `body` without the cluster IPs and node ports of `live`. A replacement Service may request them, but they
 * stay allocated until the old Service is deleted.
 */
function withoutAddressesOf(live: StoredObject, body: KubeObject): KubeObject {
  const portsOf = (object: KubeObject): Fields[] => (valueAt(object, 'spec', 'ports') ?? []) as Fields[];
  if (!Array.isArray(portsOf(body))) return body;
  const held = new Set(portsOf(live).map(({ nodePort }) => nodePort));
  const ports = portsOf(body).map((port) => (held.has(port?.nodePort) ? { ...port, nodePort: undefined } : port));
  const isHeld = (field: string): boolean =>
    String(valueAt(body, 'spec', field)) === String(valueAt(live, 'spec', field)) &&
    valueAt(live, 'spec', 'clusterIP') !== 'None';
  return ['clusterIP', 'clusterIPs', 'healthCheckNodePort']
    .filter(isHeld)
    .reduce(
      (rest, field) => withValueAt(rest, ['spec', field], undefined),
      withValueAt(body, ['spec', 'ports'], ports),
    );
}
