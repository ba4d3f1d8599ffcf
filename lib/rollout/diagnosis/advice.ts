import type { Trouble } from '../../kinds/pods/container-problems.ts';

export const ADVICE: Readonly<Record<Trouble['type'], string>> = {
  pull: "Check the image's name and tag, that it has been pushed, and the pod's imagePullSecrets.",
  pulling: 'Check that the node can reach the registry. If the image is only large, raise davit.dev/timeout.',
  'image-name': "Correct the image's name.",
  signature: "Sign the image as the node's policy requires.",
  configuration: 'Add the ConfigMap, Secret or key that is missing, or mark the reference optional.',
  user: 'Set runAsUser to a number other than 0, or give the image such a USER.',
  start: "Check the container's command, mounts and securityContext.",
  hook: "Fix the container's lifecycle.postStart hook.",
  crash: "Fix what its log shows, or check the container's command and environment.",
  exit: 'Keep the program running in the foreground, or make it a Job if it is meant to end.',
  memory: "Raise the container's memory limit, or make it use less.",
  'probe-kill': "Check that probe's port and path. If the program starts slowly, give it a longer startupProbe.",
  rejected: "Check the pod's activeDeadlineSeconds, resources and securityContext against that reason.",
  unschedulable: 'Check its resource requests, nodeSelector, affinity, tolerations and claims, or add a node.',
  volume: "Create the volume's ConfigMap, Secret or other source, or check its claim and its storage driver.",
  sandbox: "Check the node's network plugin and the pod's runtimeClassName.",
  probe: "Check the probe's port and path, and that the program listens there in time.",
  gate: "Check the controller that sets that condition, which is often a load balancer's.",
  pending: 'Check that the ConfigMaps, Secrets and claims that it mounts exist, and that its node is well.',
  running: 'Read its log for what it is waiting for.',
};
