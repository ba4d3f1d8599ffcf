import { isTerminating } from '../../resource/object.ts';
import { containerProblem, probeProblem, type PodProblem } from './container-problems.ts';
import { containersOf, hasEnded, isReady, isSidecar, type Pod } from './containers.ts';
import type { BadSign, Health, ClusterReader } from '../kind.ts';
import { EVENT, eventsOf, type Event } from './pod-events.ts';
import { conditionOf, trueCondition } from '../status/status.ts';

/** Failure reasons that are caused by the pod's node, not by its template. */
const DISRUPTIONS = /^(Evicted|Preempting|Terminated|(Node)?Shutdown|NodeAffinity|NodeLost|OutOf\w+)$/;

/** Failures to set up a pod, by event reason. They don't appear in the pod's status. */
const SETUP_FAILURES = new Map<string | undefined, { type: PodProblem['type']; what: string }>([
  ['FailedMount', { type: 'volume', what: "a volume can't be mounted" }],
  ['FailedAttachVolume', { type: 'volume', what: "a volume can't be attached" }],
  ['FailedCreatePodSandBox', { type: 'sandbox', what: "its node can't set up the pod" }],
]);

/** Returns the health of an unfinished rollout, including the bad signs and scheduling problems of these pods. */
export function rolloutInProgress(pods: readonly Pod[], progress: string, reader: ClusterReader): Health {
  const present = pods.filter((pod) => !isTerminating(pod));
  const staying = present.filter((pod) => !hasEnded(pod));
  const unschedulable = staying.map(schedulingProblem).find(Boolean);
  // A failed pod remains after it is replaced, so it counts only while no other pod is running.
  const failed = staying.some(({ status }) => status?.phase === 'Running') ? [] : present.filter(hasFailedByItself);
  const failures = failed.flatMap((pod) => problemsOf(pod)).map(({ detail }) => ({ key: 'failed', detail }));
  const detail = unschedulable ? `${progress}; ${unschedulable.detail}` : progress;
  const badSigns = [...staying.flatMap((pod) => badSignsOf(pod, reader)), ...failures];
  return { state: 'progressing', detail, badSigns };
}

/** Returns a pod's most relevant problems. There are none if it has succeeded, or is healthy and not a task. */
export function problemsOf(pod: Pod, events: readonly Event[] = []): PodProblem[] {
  const { phase, reason, message } = pod.status ?? {};
  if (phase === 'Succeeded') return [];
  const ofContainers = containerProblems(pod, events);
  const ending = phase === 'Failed' ? [reason, message].filter(Boolean).join(': ') : '';
  if (ending !== '') return [{ type: 'rejected', detail: ending }, ...ofContainers];
  const isServing = isReady(pod) && pod.spec?.restartPolicy === 'Always';
  if (ofContainers.length > 0 || phase === 'Failed' || isServing) return ofContainers;
  const probes = containersOf(pod).flatMap((container) => probeProblem(pod, container) ?? []);
  if (probes.length > 0) return probes;
  return [schedulingProblem(pod) ?? setupProblem(pod, events) ?? readinessGateProblem(pod) ?? stillInProgress(pod)];
}

/**
 * Returns a pod's container problems as bad signs. Other problems are often just delays: a cluster autoscaler, for
 * example, may take minutes to add a node.
 */
export function badSignsOf(pod: Pod, reader: ClusterReader): BadSign[] {
  // Reading events starts a watch, so do it only once the status shows a problem.
  if (containerProblems(pod, []).length === 0) return [];
  const problems = containerProblems(pod, eventsOf(pod, reader)).filter(({ type }) => type !== 'pulling');
  const awaitsEvents = reader.related(EVENT, {}) === undefined && !reader.isForbidden?.(EVENT);
  return problems.map(({ type, detail, container, crashes }) => ({
    key: `${pod.metadata.uid}/${container}/${crashes && type !== 'start' ? 'crash' : type}`,
    detail,
    isFinal: type === 'image-name',
    lacksConfiguration: type === 'configuration',
    awaitsEvents,
    crashes: type === 'start' ? undefined : crashes,
  }));
}

function hasFailedByItself({ status }: Pod): boolean {
  return status?.phase === 'Failed' && !DISRUPTIONS.test(status.reason ?? '');
}

function containerProblems(pod: Pod, events: readonly Event[]): PodProblem[] {
  return containersOf(pod).flatMap((container) => containerProblem(pod, container, events) ?? []);
}

function schedulingProblem(pod: Pod): PodProblem | undefined {
  const { status, message } = conditionOf(pod, 'PodScheduled') ?? {};
  return status === 'False' ? { type: 'unschedulable', detail: `a pod can't be scheduled: ${message}` } : undefined;
}

function setupProblem(pod: Pod, events: readonly Event[]): PodProblem | undefined {
  const last = events.at(-1);
  const failure = SETUP_FAILURES.get(last?.reason);
  if (failure === undefined || containersOf(pod).some(({ state }) => !state?.waiting)) return undefined;
  // After two minutes the kubelet adds an event that only lists the volumes. Prefer the one that gives the cause.
  const named = events.findLast(({ message }) => message?.startsWith('MountVolume.'));
  const { message = '' } = (last?.reason === 'FailedMount' ? named : undefined) ?? last ?? {};
  return { type: failure.type, detail: `${failure.what}: ${message.trim()}` };
}

function readinessGateProblem(pod: Pod): PodProblem | undefined {
  const gate = pod.spec?.readinessGates?.find(({ conditionType }) => !trueCondition(pod, conditionType));
  if (gate === undefined || !trueCondition(pod, 'ContainersReady')) return undefined;
  return { type: 'gate', detail: `a pod waits for its readiness gate ${gate.conditionType}` };
}

function stillInProgress(pod: Pod): PodProblem {
  const running = containersOf(pod).find(({ name, state }) => state?.running && !isSidecar(pod, name))?.name;
  if (running === undefined) return { type: 'pending', detail: 'its containers have not started' };
  return { type: 'running', detail: `container ${running} is still running`, container: running };
}
