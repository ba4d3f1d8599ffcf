import type { Trouble } from '../kinds/troubles.ts';

export const ADVICE: Readonly<Record<Trouble['type'], string>> = {
  pull: "Check the image's name and tag, that it has been pushed, and the pod's imagePullSecrets.",
  'image-name': "Correct the image's name.",
  configuration: 'Add the ConfigMap, Secret or key that is missing, or mark the reference optional.',
  start: "Check the container's command, mounts and securityContext.",
  crash: "Fix what its log shows, or check the container's command and environment.",
  memory: "Raise the container's memory limit, or make it use less.",
  rejected: "Check the pod's activeDeadlineSeconds, resources and securityContext against that reason.",
  unschedulable: 'Check its resource requests, nodeSelector, affinity, tolerations and claims, or add a node.',
  probe: "Check the probe's port and path, and that the program listens there in time.",
  pending: 'Check that the ConfigMaps, Secrets and claims that it mounts exist, and that its node is well.',
  running: 'Read its log for what it is waiting for.',
};
