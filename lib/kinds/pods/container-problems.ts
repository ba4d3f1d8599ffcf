import type { V1ContainerStateTerminated, V1ContainerStatus, V1Probe } from '@kubernetes/client-node';
import { specOf, type Pod } from './containers.ts';
import { crashOf, type Crash } from './crashes.ts';
import type { Crashes } from '../kind.ts';
import { lastPullStep, killerOf, type Event } from './pod-events.ts';

/** Why a pod is not ready, or has failed. Pods with one cause have the same `detail`. */
export interface Trouble {
  readonly type:
    | 'pull'
    | 'pulling'
    | 'image-name'
    | 'signature'
    | 'configuration'
    | 'user'
    | 'start'
    | 'hook'
    | 'crash'
    | 'exit'
    | 'memory'
    | 'probe-kill'
    | 'rejected'
    | 'unschedulable'
    | 'volume'
    | 'sandbox'
    | 'probe'
    | 'gate'
    | 'pending'
    | 'running';
  readonly detail: string;
  readonly container?: string;
  /** Present if the container has run and ended. */
  readonly crashes?: Crashes;
}

type Finding = Pick<Trouble, 'type'> & { readonly what: string };

const WAITING_REASONS = new Map<string, Trouble['type']>([
  ['ErrImagePull', 'pull'],
  ['ImagePullBackOff', 'pull'],
  ['ErrImageNeverPull', 'pull'],
  ['ImageInspectError', 'pull'],
  ['RegistryUnavailable', 'pull'],
  ['SignatureValidationFailed', 'signature'],
  ['InvalidImageName', 'image-name'],
  ['CreateContainerConfigError', 'configuration'],
  ['CreateContainerError', 'start'],
  ['RunContainerError', 'start'],
  ['PreCreateHookError', 'start'],
  ['PreStartHookError', 'start'],
  ['PostStartHookError', 'hook'],
]);

/** The hook's own message is left out, since it quotes the command and what that printed. */
const FAILED_HOOK: Finding = { type: 'hook', what: 'was killed because its postStart hook failed' };

/** What is wrong with a container that can't be pulled, can't start, or crashes. */
export function containerTrouble(pod: Pod, status: V1ContainerStatus, events: readonly Event[]): Trouble | undefined {
  const obstacle = obstacleTo(pod, status, events);
  const crash = obstacle ? undefined : crashOf(pod, status);
  const finding = obstacle ?? (crash && causeOf(crash, pod, status, events));
  if (finding === undefined) return undefined;
  // The kubelet restarts a container after a failed hook as it does after a crash.
  const crashes = crash ?? (finding === FAILED_HOOK ? { count: status.restartCount + 1 } : undefined);
  return { ...troubleOf(status, finding), crashes: crashes && { count: crashes.count, provenAt: crash?.provenAt } };
}

/** What is wrong with a container that runs, but is not ready. */
export function probeTrouble(pod: Pod, status: V1ContainerStatus): Trouble | undefined {
  const { name, state, ready, started } = status;
  const { startupProbe, readinessProbe } = specOf(pod, name) ?? {};
  const [kind, probe] = startupProbe && !started ? ['startup', startupProbe] : ['readiness', readinessProbe];
  if (!state?.running || ready || !probe) return undefined;
  return troubleOf(status, { type: 'probe', what: `fails its ${kind} probe (${describeProbe(probe)})` });
}

function troubleOf({ name }: V1ContainerStatus, { type, what }: Finding): Trouble {
  return { type, detail: `container ${name} ${what}`, container: name };
}

function obstacleTo(pod: Pod, status: V1ContainerStatus, events: readonly Event[]): Finding | undefined {
  if (status.state?.waiting === undefined) return undefined;
  const { reason = '', message = reason } = status.state.waiting;
  // The status may name the image by another of its tags.
  const image = specOf(pod, status.name)?.image ?? status.image;
  const type = WAITING_REASONS.get(reason);
  const mayBePulling = type === 'pull' || (type === undefined && reason !== 'CrashLoopBackOff');
  const step = lastPullStep(events, status.name);
  if (type === 'pull' && step === 'Pulled') return { type: 'pulling', what: `has just pulled ${image}` };
  if (mayBePulling && step === 'Pulling') return { type: 'pulling', what: `is still pulling ${image}` };
  if (type === 'pull' || type === 'image-name' || type === 'signature')
    return { type, what: `can't pull ${image}: ${message}` };
  if (type === 'hook') return FAILED_HOOK;
  return (
    type && { type: type === 'configuration' ? configurationErrorIn(message) : type, what: `can't start: ${message}` }
  );
}

/** The kubelet gives one reason, `CreateContainerConfigError`, to faults that have different cures. */
function configurationErrorIn(message: string): Trouble['type'] {
  if (/runAsNonRoot|non-root/.test(message)) return 'user';
  return /configmap|secret/i.test(message) ? 'configuration' : 'start';
}

function causeOf(crash: Crash, pod: Pod, { name, state }: V1ContainerStatus, events: readonly Event[]): Finding {
  const { exit, count = 1 } = crash;
  // Any other message is the program's own text, which belongs with its logs.
  if (exit?.reason === 'StartError' || exit?.reason === 'ContainerCannotRun')
    return { type: 'start', what: `can't start: ${exit.message?.trim() ?? exit.reason}` };
  const killer = exit?.reason === 'OOMKilled' ? undefined : killerOf(events, name, exit);
  if (killer === 'postStart') return FAILED_HOOK;
  if (killer) {
    const probe = specOf(pod, name)?.[`${killer}Probe`];
    return {
      type: 'probe-kill',
      what: `was killed for failing its ${killer} probe${probe ? ` (${describeProbe(probe)})` : ''}`,
    };
  }
  const isLooping = count > 1 || state?.waiting !== undefined;
  const what = [exit && describeExit(exit), isLooping && 'keeps crashing'].filter(Boolean).join(', and ');
  return { type: exit?.reason === 'OOMKilled' ? 'memory' : exit?.exitCode === 0 ? 'exit' : 'crash', what };
}

function describeExit({ exitCode, reason = 'Error' }: V1ContainerStateTerminated): string {
  return `exited with code ${exitCode}${reason === 'Error' || reason === 'Completed' ? '' : ` (${reason})`}`;
}

function describeProbe({ httpGet, tcpSocket, grpc, exec }: V1Probe): string {
  if (httpGet) return `GET ${httpGet.path ?? '/'} on port ${httpGet.port}`;
  if (tcpSocket) return `TCP port ${tcpSocket.port}`;
  // A probe's arguments often hold a password.
  return grpc ? `gRPC port ${grpc.port}` : `the command ${exec?.command?.[0]}`;
}
