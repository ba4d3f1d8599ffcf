// Objects whose containers really run: each is a shell script in BusyBox.
import { object, pods, workload } from '../../support/objects.ts';
import { imageNamed } from '../images.ts';

const PORT = 8080;

export const LISTEN = `httpd -p ${PORT} -h /www`;
/** A shell that is a container's first process ignores SIGTERM unless it has a trap. */
export const STAY_UP = 'trap "exit 0" TERM; sleep 86400 & wait';
export const SERVE = `${LISTEN}; ${STAY_UP}`;
export const CRASH = 'echo "no database"; exit 3';

export const httpProbe = (path, more = {}) => ({
  httpGet: { path, port: PORT },
  periodSeconds: 1,
  timeoutSeconds: 5,
  ...more,
});
export const PROBED = { readinessProbe: httpProbe('/') };

export const running = (script, more = {}) => ({
  name: 'app',
  image: imageNamed('app:1'),
  command: ['sh', '-c', script],
  ...more,
});

/** The script of a pod's first container. */
export const scriptOf = (pod) => pod.spec.containers[0].command.at(-1);

/** A container that is healthy, and has a readiness probe that says so. */
export const serving = (more = {}) => running(SERVE, { ...PROBED, ...more });
export const sidecar = (script) => running(script, { name: 'proxy', restartPolicy: 'Always' });
export const withoutExecutable = () => running('', { command: ['/no/such/program'] });

/** A container that crashes in its first `count` runs, and then runs `script`. */
export const crashingAtFirst = (count, script, more = {}) =>
  running(`echo >>/scratch/runs; if [ $(wc -l </scratch/runs) -le ${count} ]; then ${CRASH}; fi; ${script}`, {
    volumeMounts: [{ name: 'scratch', mountPath: '/scratch' }],
    ...more,
  });
/** The volume in which `crashingAtFirst` counts its runs. */
export const SCRATCH = { volumes: [{ name: 'scratch', emptyDir: {} }] };

export const podSpec = (containers, more = {}) => ({
  containers: [containers].flat(),
  automountServiceAccountToken: false,
  terminationGracePeriodSeconds: 1,
  ...more,
});

const workloadOf =
  (kind) =>
  (name, containers, pod = {}, spec = {}) =>
    workload(kind, name, pods({ spec: podSpec(containers, pod) }), { spec });

export const deployment = workloadOf('Deployment');
export const statefulSet = workloadOf('StatefulSet');
export const daemonSet = workloadOf('DaemonSet');

export const barePod = (name, containers, pod = {}) =>
  object('v1', 'Pod', name, { metadata: { labels: { app: name } }, spec: podSpec(containers, pod) });

export const taskPod = (name, containers, pod = {}) => barePod(name, containers, { restartPolicy: 'Never', ...pod });

export function job(name, containers, pod = {}, spec = {}) {
  const template = {
    metadata: { labels: { app: name } },
    spec: podSpec(containers, { restartPolicy: 'Never', ...pod }),
  };
  return object('batch/v1', 'Job', name, { spec: { template, ...spec } });
}
