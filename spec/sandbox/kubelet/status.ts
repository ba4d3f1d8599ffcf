import type { V1Container } from '@kubernetes/client-node';
import { annotation } from './behaviours.ts';
import { isRunning } from './life.ts';
import type { Life, PastRun, Pod } from './types.ts';

export type ContainerState = {
  waiting?: { reason: string; message?: string };
  running?: { startedAt: string };
  terminated?: { exitCode: number; reason: string; message?: string; startedAt: string; finishedAt: string };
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

function phaseOf({ stage, started }: Life): string {
  if (stage.name === 'ended') return stage.run.exitCode === 0 ? 'Succeeded' : 'Failed';
  return started === undefined ? 'Pending' : 'Running';
}

function isCreated({ stage }: Life): boolean {
  return stage.name !== 'creating' && stage.name !== 'missing-volume';
}

function regularContainerStatus(pod: Pod, container: V1Container, life: Life) {
  const { stage } = life;
  // The run that has just ended is the `state` for the first half of a back-off, and the `lastState` for the second.
  const lastRun = stage.name === 'crash-loop' ? stage.run : life.lastRun;
  return {
    ...containerStatus(container, regularState(pod, container, life)),
    image: annotation(pod, 'status-image') ?? container.image,
    ready: stage.name === 'ready',
    started: isRunning(life),
    restartCount: life.restarts,
    lastState: lastRun ? terminated(lastRun) : {},
  };
}

function initContainerStatus(container: V1Container, life: Life) {
  if (!isCreated(life)) return containerStatus(container, { waiting: { reason: 'PodInitializing' } });
  const { stage, scheduledAt: startedAt } = life;
  if (container.restartPolicy !== 'Always')
    return {
      ...containerStatus(container, terminated({ exitCode: 0, startedAt, finishedAt: startedAt })),
      ready: true,
    };
  if (stage.name === 'stopping-sidecars' || stage.name === 'ended')
    return containerStatus(container, terminated({ exitCode: 143, startedAt, finishedAt: stage.run.finishedAt }));
  return { ...containerStatus(container, running(startedAt)), ready: true, started: true };
}

function containerStatus({ name, image }: V1Container, state: ContainerState) {
  const lastState: ContainerState = {};
  return { name, image, imageID: '', state, lastState, restartCount: 0, ready: false, started: false };
}

function regularState(pod: Pod, { name, image }: V1Container, life: Life): ContainerState {
  const { stage, started } = life;
  const creating = { waiting: { reason: pod.spec.initContainers?.length ? 'PodInitializing' : 'ContainerCreating' } };
  const pullBackOff = { waiting: { reason: 'ImagePullBackOff', message: `Back-off pulling image "${image}"` } };
  switch (stage.name) {
    case 'creating':
    case 'missing-volume':
      return creating;
    case 'pulling':
      return stage.hasFailedBefore ? pullBackOff : creating;
    case 'missing-env':
      return { waiting: { reason: 'CreateContainerConfigError', message: stage.message } };
    case 'pull-failed':
      return { waiting: { reason: 'ErrImagePull', message: `failed to pull and unpack image "${image}": not found` } };
    case 'pull-backoff':
      return pullBackOff;
    case 'crash-loop': {
      const message = `back-off 10s restarting failed container=${name} pod=${pod.metadata.name}`;
      return { waiting: { reason: 'CrashLoopBackOff', message } };
    }
    case 'exited':
      return stage.run.cause === 'hook' ? { waiting: { reason: 'PostStartHookError' } } : terminated(stage.run);
    case 'stopping-sidecars':
    case 'ended':
      return terminated(stage.run);
    default:
      return running(started?.at ?? life.changedAt);
  }
}

function running(since: number): ContainerState {
  return { running: { startedAt: timestamp(since) } };
}

function terminated({ exitCode, cause, message, startedAt, finishedAt }: PastRun): ContainerState {
  const reason = cause === 'start' ? 'StartError' : exitCode === 0 ? 'Completed' : 'Error';
  const times = { startedAt: timestamp(cause === 'start' ? 0 : startedAt), finishedAt: timestamp(finishedAt) };
  return { terminated: { exitCode, reason, message, ...times } };
}

function names(containers: V1Container[]): string {
  return containers.map(({ name }) => name).join(' ');
}

export function timestamp(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}
