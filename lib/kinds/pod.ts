import type { V1Pod } from '@kubernetes/client-node';
import type { StoredObject } from '../resource/object.ts';
import { containersOf, describeExit, isRunning, waitingOn, type Pod } from './containers.ts';
import { defineKind, failed, PHASE, ready, type Health, type Kind, type TaskState } from './kind.ts';
import { trueCondition } from './status.ts';

const shared = { timeoutSeconds: 600, podTemplatePath: [] };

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
    return trueCondition(object, 'Ready') && !isOutdated ? ready('ready') : unready(object);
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
  const { phase = 'Pending', reason, message } = object.status ?? {};
  if (phase !== 'Failed') return waitingOn([object], phase.toLowerCase());
  const exits = containersOf(object).flatMap(({ name, state: { terminated } = {} }) =>
    terminated?.exitCode ? [describeExit(name, terminated)] : [],
  );
  return failed([reason, message, ...exits].filter(Boolean).join(': ') || 'it failed');
}

function state(object: V1Pod & StoredObject): TaskState {
  if (object.status?.phase === 'Succeeded') return 'succeeded';
  if (object.status?.phase === 'Failed') return 'failed';
  // Between an init container's end and the next one's start, none is running.
  const isBetweenContainers = containersOf(object).some((container) => container.state?.terminated?.exitCode === 0);
  return isRunning(object) || isBetweenContainers ? 'running' : 'idle';
}
