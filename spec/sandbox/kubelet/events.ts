import type { Life, Pod } from './life.ts';
import { timestamp } from './status.ts';

/** The Warning that a real kubelet records for a pod in this stage, if any. */
export function warningEvent(pod: Pod, life: Life): object | undefined {
  const warning = describeTrouble(pod, life);
  if (!warning) return undefined;
  const { name, namespace, uid } = pod.metadata;
  return {
    metadata: { generateName: `${name}-` },
    involvedObject: { apiVersion: 'v1', kind: 'Pod', name, namespace, uid },
    type: 'Warning',
    ...warning,
    source: { component: 'kubelet', host: pod.spec.nodeName },
    count: 1,
    firstTimestamp: timestamp(life.changedAt),
    lastTimestamp: timestamp(life.changedAt),
  };
}

function describeTrouble(pod: Pod, { stage }: Life): { reason: string; message: string } | undefined {
  const { name, image } = pod.spec.containers[0]!;
  switch (stage.name) {
    case 'missing-volume':
      return { reason: 'FailedMount', message: stage.message };
    case 'missing-env':
      return { reason: 'Failed', message: `Error: ${stage.message}` };
    case 'pull-failed':
      return { reason: 'Failed', message: `Failed to pull image "${image}": not found` };
    case 'crash-loop':
      return { reason: 'BackOff', message: `Back-off restarting failed container ${name} in pod ${pod.metadata.name}` };
    case 'unready':
      return { reason: 'Unhealthy', message: 'Readiness probe failed: connection refused' };
    default:
      return undefined;
  }
}
