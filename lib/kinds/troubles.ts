import type { V1ContainerStateTerminated, V1ContainerStatus, V1Probe } from '@kubernetes/client-node';
import { isTerminating } from '../resource/object.ts';
import { containersOf, hasEnded, isReady, type Pod } from './containers.ts';
import type { BadSign, Health } from './kind.ts';
import { conditionOf } from './status.ts';

/** Why a pod is not ready, or has failed. Pods with one cause have the same `detail`. */
export interface Trouble {
  readonly type:
    | 'pull'
    | 'image-name'
    | 'configuration'
    | 'start'
    | 'crash'
    | 'memory'
    | 'rejected'
    | 'unschedulable'
    | 'probe'
    | 'pending'
    | 'running';
  readonly detail: string;
  readonly container?: string;
}

const WAITING_REASONS = new Map<string, Trouble['type']>([
  ['ErrImagePull', 'pull'],
  ['ImagePullBackOff', 'pull'],
  ['InvalidImageName', 'image-name'],
  ['ErrImageNeverPull', 'pull'],
  ['CreateContainerConfigError', 'configuration'],
  ['CreateContainerError', 'start'],
  ['RunContainerError', 'start'],
]);

/** A pod that ends so says something about its node, and nothing about its template. */
const DISRUPTIONS = /^(Evicted|Preempting|Terminated|(Node)?Shutdown|NodeAffinity|NodeLost|OutOf\w+)$/;

/** An unfinished rollout, with what these pods show of the reason. */
export function waitingOn(pods: readonly Pod[], progress: string): Health {
  const present = pods.filter((pod) => !isTerminating(pod));
  const staying = present.filter((pod) => !hasEnded(pod));
  const unschedulable = staying.map(schedulingTrouble).find(Boolean);
  // A failed pod lingers after it is replaced, so it counts only while no other has got to run.
  const failed = staying.some(({ status }) => status?.phase === 'Running') ? [] : present.filter(hasFailedByItself);
  const failures = failed.flatMap(troublesOf).map(({ detail }) => ({ key: 'failed', detail }));
  const detail = unschedulable ? `${progress}; ${unschedulable.detail}` : progress;
  return { state: 'progressing', detail, badSigns: [...staying.flatMap(badSignsOf), ...failures] };
}

/** The most telling of what is wrong with a pod. Nothing, if it has succeeded, or is ready and is no task. */
export function troublesOf(pod: Pod): Trouble[] {
  const { phase, reason, message } = pod.status ?? {};
  if (phase === 'Succeeded' || (isReady(pod) && pod.spec?.restartPolicy === 'Always')) return [];
  const ofContainers = containerTroubles(pod);
  const ending = phase === 'Failed' ? [reason, message].filter(Boolean).join(': ') : '';
  if (ending !== '') return [{ type: 'rejected', detail: ending }, ...ofContainers];
  if (ofContainers.length > 0 || phase === 'Failed') return ofContainers;
  const probes = containersOf(pod).flatMap((container) => probeTrouble(pod, container) ?? []);
  return probes.length > 0 ? probes : [schedulingTrouble(pod) ?? slowness(pod)];
}

function hasFailedByItself({ status }: Pod): boolean {
  return status?.phase === 'Failed' && !DISRUPTIONS.test(status.reason ?? '');
}

/** Other troubles are often just slowness: an autoscaler may take minutes to add a node, for one. */
function badSignsOf(pod: Pod): BadSign[] {
  return containerTroubles(pod).map(({ type, detail, container }) => ({
    key: `${pod.metadata.uid}/${container}/${type === 'memory' ? 'crash' : type}`,
    detail,
    isFinal: type === 'image-name',
    lacksConfiguration: type === 'configuration',
  }));
}

export function isCrash({ key }: BadSign): boolean {
  return key.endsWith('/crash');
}

function containerTroubles(pod: Pod): Trouble[] {
  return containersOf(pod).flatMap((container) => containerTrouble(container) ?? []);
}

function containerTrouble({ name, image, state, lastState }: V1ContainerStatus): Trouble | undefined {
  const trouble = (type: Trouble['type'], what: string): Trouble => ({
    type,
    detail: `container ${name} ${what}`,
    container: name,
  });
  const { reason = '', message = reason } = state?.waiting ?? {};
  const type = WAITING_REASONS.get(reason);
  if (type === 'pull' || type === 'image-name') return trouble(type, `can't pull ${image}: ${message}`);
  if (type) return trouble(type, `can't start: ${message}`);

  const isLooping = reason === 'CrashLoopBackOff';
  const exit = isLooping ? lastState?.terminated : state?.terminated;
  if (!isLooping && !exit?.exitCode) return undefined;
  const what = [exit && describeExit(exit), isLooping && 'keeps crashing'].filter(Boolean).join(', and ');
  return trouble(exit?.reason === 'OOMKilled' ? 'memory' : 'crash', what);
}

function describeExit({ exitCode, reason = 'Error', message }: V1ContainerStateTerminated): string {
  // Any other message is the program's own text, which belongs with its logs.
  const isRuntimes = ['StartError', 'ContainerCannotRun'].includes(reason) && message;
  const cause = reason === 'Error' || reason === 'Completed' ? '' : ` (${isRuntimes ? message.trim() : reason})`;
  return `exited with code ${exitCode}${cause}`;
}

function schedulingTrouble(pod: Pod): Trouble | undefined {
  const { status, message } = conditionOf(pod, 'PodScheduled') ?? {};
  return status === 'False' ? { type: 'unschedulable', detail: `a pod can't be scheduled: ${message}` } : undefined;
}

function probeTrouble({ spec }: Pod, { name, state, ready, started }: V1ContainerStatus): Trouble | undefined {
  const container = spec?.containers.find((each) => each.name === name);
  if (container === undefined || !state?.running || ready) return undefined;
  const { startupProbe, readinessProbe } = container;
  const [kind, probe] = startupProbe && !started ? ['startup', startupProbe] : ['readiness', readinessProbe];
  const what = probe ? `fails its ${kind} probe (${describeProbe(probe)})` : 'runs, but is not ready';
  return { type: 'probe', detail: `container ${name} ${what}`, container: name };
}

function describeProbe({ httpGet, tcpSocket, grpc, exec }: V1Probe): string {
  if (httpGet) return `GET ${httpGet.path ?? '/'} on port ${httpGet.port}`;
  if (tcpSocket) return `TCP port ${tcpSocket.port}`;
  // A probe's arguments often hold a password.
  return grpc ? `gRPC port ${grpc.port}` : `the command ${exec?.command?.[0]}`;
}

function slowness(pod: Pod): Trouble {
  const running = containersOf(pod).find(({ state }) => state?.running)?.name;
  if (running === undefined) return { type: 'pending', detail: 'its containers have not started' };
  return { type: 'running', detail: `container ${running} is still running`, container: running };
}
