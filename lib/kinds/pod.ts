import type { V1Pod } from '@kubernetes/client-node';
import type { StoredObject } from '../resource/object.ts';
import { containersOf, isReady, isRunning, type Pod } from './containers.ts';
import { defineKind, failed, PHASE, ready, type Health, type Kind, type TaskState } from './kind.ts';
import { troublesOf, waitingOn } from './troubles.ts';

const shared = { timeoutSeconds: 600, podTemplatePath: [], pods: (object: StoredObject) => [object] };

/** A bare Pod that runs to its end, such as a migration. */
export const taskPod: Kind<V1Pod> = defineKind<V1Pod>({
  ...shared,
  phase: PHASE.tasks,
  method: 'replace-force',
  holdsUpLaterPhases: true,
  task: { runsEveryDeploy: true, state },
  health: (object) => (object.status?.phase === 'Succeeded' ? ready('completed') : unready(object)),
});

/** A bare Pod that restarts `Always`. */
export const servicePod = defineKind<V1Pod>({
  ...shared,
  health(object, { initial, wasWritten }) {
    const isOutdated = wasWritten && runsOldImage(object, initial);
    return isReady(object) && !isOutdated ? ready('ready') : unready(object);
  },
});

/** A Pod's image can be changed in place, and the Pod stays Ready until the kubelet acts. */
function runsOldImage(object: Pod, written: Pod): boolean {
  const imageIn = (pod: Pod, container: string): string | undefined =>
    containersOf(pod).find(({ name }) => name === container)?.image;
  return (object.spec?.containers ?? []).some(({ name, image = '' }) => {
    const running = imageIn(object, name);
    // A status spells the image in full, and may name one that has a digest in any way.
    const isWanted = image.includes('@') || [image, `${image}:latest`].some((tag) => `/${running}`.endsWith(`/${tag}`));
    return running === imageIn(written, name) && !isWanted;
  });
}

function unready(object: Pod): Health {
  const { phase = 'Pending' } = object.status ?? {};
  if (phase !== 'Failed') return waitingOn([object], phase.toLowerCase());
  return failed(
    troublesOf(object)
      .map(({ detail }) => detail)
      .join(': ') || 'it failed',
  );
}

function state(object: V1Pod & StoredObject): TaskState {
  if (object.status?.phase === 'Succeeded') return 'succeeded';
  if (object.status?.phase === 'Failed') return 'failed';
  // Between an init container's end and the next one's start, none is running.
  const isBetweenContainers = containersOf(object).some((container) => container.state?.terminated?.exitCode === 0);
  return isRunning(object) || isBetweenContainers ? 'running' : 'idle';
}
