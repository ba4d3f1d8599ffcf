import type { V1Pod } from '@kubernetes/client-node';
import type { StoredObject } from '../resource/object.ts';
import { containersOf, isRunningMainContainers, isReady, specOf, type Pod } from './pods/containers.ts';
import {
  defineKind,
  failed,
  PHASE,
  ready,
  type Health,
  type HealthContext,
  type Kind,
  type ClusterReader,
  type TaskState,
} from './kind.ts';
import { problemsOf, rolloutInProgress } from './pods/pod-problems.ts';

const shared = {
  timeoutSeconds: 600,
  mutableFields: /^spec\.((initC|c)ontainers\[[^\]]*\]\.image$|activeDeadlineSeconds|tolerations)/,
  podTemplatePath: [],
  pods: (object: StoredObject) => [object],
};

/** A bare Pod that runs to completion, such as a migration. */
export const taskPod: Kind<V1Pod> = defineKind<V1Pod>({
  ...shared,
  phase: PHASE.tasks,
  method: 'replace-force',
  blocksLaterPhases: true,
  task: { runsEveryDeploy: true, state },
  health: (object, context) => (object.status?.phase === 'Succeeded' ? ready('completed') : unready(object, context)),
});

/** A bare Pod with `restartPolicy: Always`. */
export const servicePod = defineKind<V1Pod>({
  ...shared,
  health: (object, context) =>
    isReady(object) && !runsOldImage(object, context) ? ready('ready') : unready(object, context),
});

/**
 * Checks whether a container still runs the image from before the write. A Pod's image can be changed in place, and the
 * Pod stays Ready until the kubelet has restarted the container.
 */
function runsOldImage(object: Pod, { initial, previous }: HealthContext): boolean {
  // The status may report any tag of the image, so look for a restart instead of comparing it with the spec.
  const runOf = (pod: Pod, container: string): string => {
    const { containerID, restartCount, image } = containersOf(pod).find(({ name }) => name === container) ?? {};
    return [containerID, restartCount, image].join(' ');
  };
  return (object.spec?.containers ?? []).some(
    ({ name, image }) =>
      previous && specOf(previous, name)?.image !== image && runOf(object, name) === runOf(initial, name),
  );
}

function unready(object: Pod, reader: ClusterReader): Health {
  const { phase = 'Pending' } = object.status ?? {};
  if (phase !== 'Failed') return rolloutInProgress([object], phase.toLowerCase(), reader);
  const details = problemsOf(object).map(({ detail }) => detail);
  return failed(details.length > 0 ? details.join(': ') : 'it failed');
}

function state(object: V1Pod & StoredObject): TaskState {
  if (object.status?.phase === 'Succeeded') return 'succeeded';
  if (object.status?.phase === 'Failed') return 'failed';
  return isRunningMainContainers(object) ? 'running' : 'idle';
}
