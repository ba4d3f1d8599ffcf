import type { V1Container } from '@kubernetes/client-node';
import { isRunning, type Life, type Pod } from './life.ts';

export type ContainerState = {
  waiting?: { reason: string; message?: string };
  running?: { startedAt: string };
  terminated?: { exitCode: number; reason: string; startedAt: string; finishedAt: string };
};

export function podStatus(pod: Pod, life: Life, podIP: string) {
  const { initContainers = [], containers } = pod.spec;
  const initialized = initContainers.length === 0 || isCreated(life);
  const phase = phaseOf(life);
  const unready =
    life.stage.name === 'ended'
      ? { reason: phase === 'Succeeded' ? 'PodCompleted' : 'PodFailed', message: null }
      : { reason: 'ContainersNotReady', message: `containers with unready status: [${names(containers)}]` };
  const uninitialized = {
    reason: 'ContainersNotInitialized',
    message: `containers with incomplete status: [${names(initContainers)}]`,
  };

  function condition(type: string, holds: boolean, since: number, whyNot: object = {}) {
    // In a patch, null removes the reason of an earlier failure.
    const why = holds ? { reason: null, message: null } : whyNot;
    return { type, status: holds ? 'True' : 'False', lastTransitionTime: timestamp(since), ...why };
  }

  return {
    phase,
    startTime: timestamp(life.scheduledAt),
    hostIP: '127.0.0.1',
    ...(isCreated(life) && { podIP, podIPs: [{ ip: podIP }] }),
    conditions: [
      condition('PodScheduled', true, life.scheduledAt),
      condition('Initialized', initialized, life.scheduledAt, uninitialized),
      condition('ContainersReady', life.stage.name === 'ready', life.changedAt, unready),
      condition('Ready', life.stage.name === 'ready', life.changedAt, unready),
    ],
    initContainerStatuses: initContainers.map((container) => initContainerStatus(container, life)),
    containerStatuses: containers.map((container) => regularContainerStatus(pod, container, life)),
  };
}

export type PodStatus = ReturnType<typeof podStatus>;

function phaseOf({ stage, startedAt }: Life): string {
  if (stage.name === 'ended') return stage.exitCode === 0 ? 'Succeeded' : 'Failed';
  return startedAt === undefined ? 'Pending' : 'Running';
}

function isCreated({ stage }: Life): boolean {
  return stage.name !== 'creating' && stage.name !== 'missing-volume';
}

function regularContainerStatus(pod: Pod, container: V1Container, life: Life) {
  const { lastExit } = life;
  return {
    ...containerStatus(container, regularState(pod, container, life)),
    ready: life.stage.name === 'ready',
    started: isRunning(life),
    restartCount: life.restarts,
    lastState: lastExit ? terminated(lastExit.exitCode, lastExit.at, lastExit.at) : {},
  };
}

function initContainerStatus(container: V1Container, life: Life) {
  if (!isCreated(life)) return containerStatus(container, { waiting: { reason: 'PodInitializing' } });
  const isLiveSidecar = container.restartPolicy === 'Always' && life.stage.name !== 'ended';
  const state = isLiveSidecar ? running(life.scheduledAt) : terminated(0, life.scheduledAt, life.scheduledAt);
  return { ...containerStatus(container, state), ready: true, started: isLiveSidecar };
}

function containerStatus({ name, image }: V1Container, state: ContainerState) {
  const lastState: ContainerState = {};
  return { name, image, imageID: '', state, lastState, restartCount: 0, ready: false, started: false };
}

function regularState(pod: Pod, { name, image }: V1Container, life: Life): ContainerState {
  const { stage, startedAt = life.changedAt } = life;
  switch (stage.name) {
    case 'creating':
    case 'missing-volume':
      return { waiting: { reason: pod.spec.initContainers?.length ? 'PodInitializing' : 'ContainerCreating' } };
    case 'missing-env':
      return { waiting: { reason: 'CreateContainerConfigError', message: stage.message } };
    case 'pull-failed':
      return { waiting: { reason: 'ErrImagePull', message: `failed to pull and unpack image "${image}": not found` } };
    case 'pull-backoff':
      return { waiting: { reason: 'ImagePullBackOff', message: `Back-off pulling image "${image}"` } };
    case 'crash-loop': {
      const message = `back-off 10s restarting failed container=${name} pod=${pod.metadata.name}`;
      return { waiting: { reason: 'CrashLoopBackOff', message } };
    }
    case 'ended':
      return terminated(stage.exitCode, startedAt, life.changedAt);
    default:
      return running(startedAt);
  }
}

function running(since: number): ContainerState {
  return { running: { startedAt: timestamp(since) } };
}

function terminated(exitCode: number, from: number, to: number): ContainerState {
  const reason = exitCode === 0 ? 'Completed' : 'Error';
  return { terminated: { exitCode, reason, startedAt: timestamp(from), finishedAt: timestamp(to) } };
}

function names(containers: V1Container[]): string {
  return containers.map(({ name }) => name).join(' ');
}

export function timestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}
