import type { V1ContainerStateTerminated, V1ContainerStatus, V1Probe } from '@kubernetes/client-node';
import { specOf, type Pod } from './containers.ts';
import { crashOf, type Crash } from './crashes.ts';
import type { Crashes } from '../kind.ts';
import { lastPullStep, killReasonOf, type Event } from './pod-events.ts';

/** A reason why a pod is not ready or has failed. Pods with the same cause have the same `detail`. */
export interface PodProblem {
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
  /** Present if the container has run and terminated. */
  readonly crashes?: Crashes;
}

/** A problem of one container. `what` completes a sentence that starts with "container NAME". */
type ContainerProblem = Pick<PodProblem, 'type'> & { readonly what: string };

const WAITING_REASONS = new Map<string, PodProblem['type']>([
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

/** The kubelet's message is omitted, because it quotes the hook's command and output, which may contain secrets. */
const FAILED_HOOK: ContainerProblem = { type: 'hook', what: 'was killed because its postStart hook failed' };

/** Returns the problem of a container that can't be pulled, can't start, or crashes. */
export function containerProblem(
  pod: Pod,
  status: V1ContainerStatus,
  events: readonly Event[],
): PodProblem | undefined {
  const waiting = waitingProblem(pod, status, events);
  const crash = waiting ? undefined : crashOf(pod, status);
  const problem = waiting ?? (crash && crashProblem(crash, pod, status, events));
  if (problem === undefined) return undefined;
  // The kubelet restarts a container after a failed hook as it does after a crash.
  const crashes = crash ?? (problem === FAILED_HOOK ? { count: status.restartCount + 1 } : undefined);
  return {
    ...toPodProblem(status, problem),
    crashes: crashes && { count: crashes.count, recoveredAt: crash?.recoveredAt },
  };
}

/** Returns the problem of a container that is running, but fails its startup or readiness probe. */
export function probeProblem(pod: Pod, status: V1ContainerStatus): PodProblem | undefined {
  const { name, state, ready, started } = status;
  const { startupProbe, readinessProbe } = specOf(pod, name) ?? {};
  const [kind, probe] = startupProbe && !started ? ['startup', startupProbe] : ['readiness', readinessProbe];
  if (!state?.running || ready || !probe) return undefined;
  return toPodProblem(status, { type: 'probe', what: `fails its ${kind} probe (${describeProbe(probe)})` });
}

function toPodProblem({ name }: V1ContainerStatus, { type, what }: ContainerProblem): PodProblem {
  return { type, detail: `container ${name} ${what}`, container: name };
}

/** Returns the reason why a waiting container has not started, other than a crash back-off. */
function waitingProblem(pod: Pod, status: V1ContainerStatus, events: readonly Event[]): ContainerProblem | undefined {
  if (status.state?.waiting === undefined) return undefined;
  const { reason = '', message = reason } = status.state.waiting;
  // Prefer the spec, because the status may report a different tag of the same image.
  const image = specOf(pod, status.name)?.image ?? status.image;
  const type = WAITING_REASONS.get(reason);
  const mayBePulling = type === 'pull' || (type === undefined && reason !== 'CrashLoopBackOff');
  const step = lastPullStep(events, status.name);
  if (type === 'pull' && step === 'Pulled') return { type: 'pulling', what: `has just pulled ${image}` };
  if (mayBePulling && step === 'Pulling') return { type: 'pulling', what: `is still pulling ${image}` };
  if (type === 'pull' || type === 'image-name' || type === 'signature')
    return { type, what: `can't pull ${image}: ${message}` };
  if (type === 'hook') return FAILED_HOOK;
  if (type === undefined) return undefined;
  return { type: type === 'configuration' ? configurationErrorIn(message) : type, what: `can't start: ${message}` };
}

/** Classifies a `CreateContainerConfigError` by its message. The kubelet uses that reason for unrelated problems. */
function configurationErrorIn(message: string): PodProblem['type'] {
  if (/runAsNonRoot|non-root/.test(message)) return 'user';
  return /configmap|secret/i.test(message) ? 'configuration' : 'start';
}

function crashProblem(
  crash: Crash,
  pod: Pod,
  { name, state }: V1ContainerStatus,
  events: readonly Event[],
): ContainerProblem {
  const { exit, count = 1 } = crash;
  // Only these messages come from the runtime. Any other is the program's own output, and is treated like its logs.
  if (exit?.reason === 'StartError' || exit?.reason === 'ContainerCannotRun')
    return { type: 'start', what: `can't start: ${exit.message?.trim() ?? exit.reason}` };
  const killReason = exit?.reason === 'OOMKilled' ? undefined : killReasonOf(events, name, exit);
  if (killReason === 'postStart') return FAILED_HOOK;
  if (killReason) {
    const probe = specOf(pod, name)?.[`${killReason}Probe`];
    return {
      type: 'probe-kill',
      what: `was killed for failing its ${killReason} probe${probe ? ` (${describeProbe(probe)})` : ''}`,
    };
  }
  const isLooping = count > 1 || state?.waiting !== undefined;
  const what = [exit && describeExit(exit), isLooping && 'keeps crashing'].filter(Boolean).join(', and ');
  if (exit?.reason === 'OOMKilled') return { type: 'memory', what };
  return { type: exit?.exitCode === 0 ? 'exit' : 'crash', what };
}

function describeExit({ exitCode, reason = 'Error' }: V1ContainerStateTerminated): string {
  return `exited with code ${exitCode}${reason === 'Error' || reason === 'Completed' ? '' : ` (${reason})`}`;
}

function describeProbe({ httpGet, tcpSocket, grpc, exec }: V1Probe): string {
  if (httpGet) return `GET ${httpGet.path ?? '/'} on port ${httpGet.port}`;
  if (tcpSocket) return `TCP port ${tcpSocket.port}`;
  // Omit the command's arguments, which often contain a password.
  return grpc ? `gRPC port ${grpc.port}` : `the command ${exec?.command?.[0]}`;
}
