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
  health: (object) => (trueCondition(object, 'Ready') && runsItsImages(object) ? ready('ready') : unready(object)),
});

/** A Pod's image can be changed in place, and it stays Ready until the kubelet acts. Statuses spell images in full. */
function runsItsImages(object: Pod): boolean {
  const observed = object.status?.observedGeneration;
  if (observed !== undefined) return observed >= (object.metadata.generation ?? 0);
  const running = containersOf(object).map(({ image }) => image);
  const isRun = (image = ''): boolean => image.includes('@') || running.some((name) => name.includes(image));
  return object.spec?.containers.every(({ image }) => isRun(image)) ?? true;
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
