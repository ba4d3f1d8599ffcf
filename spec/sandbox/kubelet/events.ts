import type { Life, Pod } from './types.ts';
import { timestamp } from './status.ts';

type Notice = { type?: 'Normal'; reason: string; message: string };

/** Returns the event, if any, that a real kubelet records when a pod changes from `before` to `life`. */
export function eventFor(pod: Pod, before: Life, life: Life, now: number): object | undefined {
  const notice = describeKill(pod, before, life) ?? describeStage(pod, before, life);
  if (!notice) return undefined;
  const { name, namespace, uid } = pod.metadata;
  const fieldPath = notice.reason === 'FailedMount' ? undefined : `spec.containers{${pod.spec.containers[0]!.name}}`;
  return {
    metadata: { generateName: `${name}-` },
    involvedObject: { apiVersion: 'v1', kind: 'Pod', name, namespace, uid, fieldPath },
    type: 'Warning',
    ...notice,
    source: { component: 'kubelet', host: pod.spec.nodeName },
    count: 1,
    firstTimestamp: timestamp(now),
    lastTimestamp: timestamp(now),
  };
}

function describeKill(pod: Pod, before: Life, { restarts, lastRun }: Life): Notice | undefined {
  if (restarts === before.restarts || lastRun?.cause !== 'liveness') return undefined;
  const message = `Container ${pod.spec.containers[0]!.name} failed liveness probe, will be restarted`;
  return { type: 'Normal', reason: 'Killing', message };
}

function describeStage(pod: Pod, before: Life, { stage, restarts }: Life): Notice | undefined {
  if (stage.name === before.stage.name) return undefined;
  const { name, image } = pod.spec.containers[0]!;
  switch (stage.name) {
    case 'missing-volume':
      return { reason: 'FailedMount', message: stage.message };
    case 'missing-env':
      return { reason: 'Failed', message: `Error: ${stage.message}` };
    case 'pulling':
      return { type: 'Normal', reason: 'Pulling', message: `Pulling image "${image}"` };
    case 'pull-failed':
      return { reason: 'Failed', message: `Failed to pull image "${image}": not found` };
    case 'exited':
      if (stage.run.cause === 'hook') return { reason: 'FailedPostStartHook', message: 'PostStartHook failed' };
      // For later occurrences, a real kubelet only increments the count of this event.
      if (restarts !== 1) return undefined;
      return { reason: 'BackOff', message: `Back-off restarting failed container ${name} in pod ${pod.metadata.name}` };
    case 'unready':
      return { reason: 'Unhealthy', message: 'Readiness probe failed: connection refused' };
    default:
      return undefined;
  }
}
