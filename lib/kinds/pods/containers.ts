import type { V1Container, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import type { StoredObject } from '../../resource/object.ts';
import { trueCondition } from '../status/status.ts';

export type Pod = Pick<V1Pod, 'spec' | 'status'> & StoredObject;

export const POD = { group: '', kind: 'Pod' } as const;

export function containersOf({ status }: Pod): V1ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function hasEnded({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

export function specOf({ spec }: Pod, name: string): V1Container | undefined {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].find((container) => container.name === name);
}

export function isSidecar({ spec }: Pod, name: string): boolean {
  return spec?.initContainers?.find((container) => container.name === name)?.restartPolicy === 'Always';
}

/**
 * Checks whether a task's pod has a main container that is running or has succeeded, and the pod has not ended. Init
 * containers and sidecars don't count.
 */
export function isRunningMainContainers(pod: Pod): boolean {
  const main = pod.status?.containerStatuses ?? [];
  return !hasEnded(pod) && main.some(({ state }) => state?.running ?? state?.terminated?.exitCode === 0);
}

export function isReady(pod: Pod): boolean {
  return trueCondition(pod, 'Ready') !== undefined;
}
