import type { V1ContainerStateTerminated, V1ContainerStatus } from '@kubernetes/client-node';
import { hasEnded, isSidecar, type Pod } from './containers.ts';
import type { Crashes } from '../kind.ts';

/** The minimum time that a container must stay up to show that it doesn't crash on startup. */
export const MIN_UPTIME_SECONDS = 10;
/** A container whose previous run lasted longer than this is not in a crash loop. */
const LONG_RUN_SECONDS = 300;
const MAX_MARGIN_SECONDS = 60;
/** A container that has been up for this long is never suspected of being in a crash loop. */
export const MAX_RECOVERY_SECONDS = LONG_RUN_SECONDS + MAX_MARGIN_SECONDS;

export interface Crash extends Crashes {
  /** How its last run ended. */
  readonly exit: V1ContainerStateTerminated | undefined;
}

/** Returns the crash of a container that is down, or that is running again but has not yet been up for long enough. */
export function crashOf(pod: Pod, container: V1ContainerStatus): Crash | undefined {
  const { name, state, lastState } = container;
  const count = restartsOf(pod, container);
  if (state?.waiting?.reason === 'CrashLoopBackOff') return { count: count + 1, exit: lastState?.terminated };
  if (state?.running) {
    const isSuspect = count > 1 || (count > 0 && !container.ready);
    const recoveredAt = isSuspect ? recoveryTime(container) : 0;
    return recoveredAt > Date.now() ? { count, exit: lastState?.terminated, recoveredAt } : undefined;
  }
  // For much of a back-off, the kubelet reports `terminated` rather than `CrashLoopBackOff`.
  const exit = state?.terminated;
  if (exit === undefined || (isSidecar(pod, name) && hasFinishedItsWork(pod))) return undefined;
  if (exit.exitCode === 0 && !isMeantToKeepRunning(pod, name)) return undefined;
  const isRestarted = pod.spec?.restartPolicy !== 'Never' || isSidecar(pod, name);
  return { count: isRestarted ? count + 1 : undefined, exit };
}

/** Returns a container's restart count, minus the restarts caused by changing a bare Pod's image. */
export function restartsOf({ metadata }: Pod, { restartCount }: V1ContainerStatus): number {
  const edits = metadata.ownerReferences?.length ? 0 : (metadata.generation ?? 1) - 1;
  return restartCount > edits ? restartCount - edits : 0;
}

/** Parses a kubelet timestamp into milliseconds. The start time of a container that never ran is 0 (1970). */
export function timeOf(timestamp: Date | string | undefined): number {
  return new Date(timestamp ?? 0).getTime();
}

/** Returns the time at which the current run will have lasted clearly longer than the previous one. */
function recoveryTime({ state, lastState }: V1ContainerStatus): number {
  const exit = lastState?.terminated;
  if (exit === undefined) return 0;
  const started = timeOf(exit.startedAt);
  const lastRun = started > 0 ? Math.max(timeOf(exit.finishedAt) - started, 0) / 1000 : 0;
  if (lastRun > LONG_RUN_SECONDS) return 0;
  const margin = Math.min(lastRun + MIN_UPTIME_SECONDS, MAX_MARGIN_SECONDS);
  return timeOf(state?.running?.startedAt) + (lastRun + margin) * 1000;
}

function isMeantToKeepRunning(pod: Pod, name: string): boolean {
  const isMain = pod.spec?.containers.some((container) => container.name === name) ?? false;
  return isSidecar(pod, name) || (isMain && pod.spec?.restartPolicy === 'Always' && !hasEnded(pod));
}

/** Checks whether the pod's containers are done. The kubelet then stops its sidecars, usually with code 137 or 143. */
function hasFinishedItsWork(pod: Pod): boolean {
  const { restartPolicy = 'Always' } = pod.spec ?? {};
  if (hasEnded(pod)) return true;
  if (restartPolicy === 'Always') return false;
  const { containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
  const isOver = ({ state }: V1ContainerStatus): boolean =>
    restartPolicy === 'Never' ? state?.terminated !== undefined : state?.terminated?.exitCode === 0;
  const failedToInitialize = initContainerStatuses.some(
    (container) => !isSidecar(pod, container.name) && isOver(container) && container.state?.terminated?.exitCode !== 0,
  );
  return failedToInitialize || (containerStatuses.length > 0 && containerStatuses.every(isOver));
}
