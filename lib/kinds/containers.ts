import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import type { StoredObject } from '../resource/object.ts';
import { trueCondition } from './status.ts';

export type Pod = Pick<V1Pod, 'spec' | 'status'> & StoredObject;

export const POD = { group: '', kind: 'Pod' } as const;

export function containersOf({ status }: Pod): V1ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function hasEnded({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

export function isRunning(pod: Pod): boolean {
  return !hasEnded(pod) && containersOf(pod).some(({ state }) => state?.running);
}

export function isReady(pod: Pod): boolean {
  return trueCondition(pod, 'Ready') !== undefined;
}
