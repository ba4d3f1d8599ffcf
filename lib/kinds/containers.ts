import type { V1ContainerStateTerminated, V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { isTerminating, type StoredObject } from '../resource/object.ts';
import type { BadSign, Health } from './kind.ts';
import { conditionOf } from './status.ts';

export type Pod = Pick<V1Pod, 'spec' | 'status'> & StoredObject;

export const POD = { group: '', kind: 'Pod' } as const;

const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
const START_FAILURES = ['CreateContainerConfigError', 'CreateContainerError', 'RunContainerError'];

export function containersOf({ status }: Pod): V1ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function hasEnded({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

export function isRunning(pod: Pod): boolean {
  return !hasEnded(pod) && containersOf(pod).some(({ state }) => state?.running);
}

export function describeExit(container: string, { exitCode, reason }: V1ContainerStateTerminated): string {
  const cause = reason === undefined || reason === 'Error' || reason === 'Completed' ? '' : ` (${reason})`;
  return `container ${container} exited with code ${exitCode}${cause}`;
}

/** An unfinished rollout, with what these pods show of the reason. */
export function waitingOn(pods: readonly Pod[], progress: string): Health {
  const staying = pods.filter((pod) => !isTerminating(pod) && !hasEnded(pod));
  const unschedulable = staying.map((pod) => conditionOf(pod, 'PodScheduled')).find((c) => c?.status === 'False');
  // Being unschedulable is no bad sign: an autoscaler may take minutes to add a node.
  const detail = unschedulable ? `${progress}; a pod can't be scheduled: ${unschedulable.message}` : progress;
  return { state: 'progressing', detail, badSigns: staying.flatMap(badSignsOf) };
}

function badSignsOf(pod: Pod): BadSign[] {
  return containersOf(pod).flatMap((container) => {
    const [type, detail] = troubleOf(container) ?? [];
    return detail === undefined ? [] : [{ key: `${pod.metadata.uid}/${container.name}/${type}`, detail }];
  });
}

function troubleOf({ name, image, state, lastState }: V1ContainerStatus): [type: string, detail: string] | undefined {
  const { reason = '', message = reason } = state?.waiting ?? {};
  if (PULL_FAILURES.includes(reason)) return ['pull', `container ${name} can't pull ${image}: ${message}`];
  if (START_FAILURES.includes(reason)) return ['start', `container ${name} can't start: ${message}`];
  const exit = reason === 'CrashLoopBackOff' ? lastState?.terminated : undefined;
  if (exit) return ['crash', `${describeExit(name, exit)}, and keeps crashing`];
  if (reason === 'CrashLoopBackOff') return ['crash', `container ${name} keeps crashing`];
  return state?.terminated?.exitCode ? ['crash', describeExit(name, state.terminated)] : undefined;
}
