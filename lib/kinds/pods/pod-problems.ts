import { isTerminating } from '../../resource/object.ts';
import { containerTrouble, probeTrouble, type Trouble } from './container-problems.ts';
import { containersOf, hasEnded, isReady, isSidecar, type Pod } from './containers.ts';
import type { BadSign, Health, Surroundings } from '../kind.ts';
import { EVENT, eventsOf, type Event } from './pod-events.ts';
import { conditionOf, trueCondition } from '../status/status.ts';

/** A pod that ends so says something about its node, and nothing about its template. */
const DISRUPTIONS = /^(Evicted|Preempting|Terminated|(Node)?Shutdown|NodeAffinity|NodeLost|OutOf\w+)$/;

/** What keeps a pod from being set up shows only as an event. */
const SETUP_FAILURES = new Map<string | undefined, { type: Trouble['type']; what: string }>([
  ['FailedMount', { type: 'volume', what: "a volume can't be mounted" }],
  ['FailedAttachVolume', { type: 'volume', what: "a volume can't be attached" }],
  ['FailedCreatePodSandBox', { type: 'sandbox', what: "its node can't set up the pod" }],
]);

/** An unfinished rollout, with what these pods show of the reason. */
export function waitingOn(pods: readonly Pod[], progress: string, surroundings: Surroundings): Health {
  const present = pods.filter((pod) => !isTerminating(pod));
  const staying = present.filter((pod) => !hasEnded(pod));
  const unschedulable = staying.map(schedulingTrouble).find(Boolean);
  // A failed pod lingers after it is replaced, so it counts only while no other has got to run.
  const failed = staying.some(({ status }) => status?.phase === 'Running') ? [] : present.filter(hasFailedByItself);
  const failures = failed.flatMap((pod) => troublesOf(pod)).map(({ detail }) => ({ key: 'failed', detail }));
  const detail = unschedulable ? `${progress}; ${unschedulable.detail}` : progress;
  const badSigns = [...staying.flatMap((pod) => badSignsOf(pod, surroundings)), ...failures];
  return { state: 'progressing', detail, badSigns };
}

/** The most telling of what is wrong with a pod. Nothing, if it has succeeded, or is well and is no task. */
export function troublesOf(pod: Pod, events: readonly Event[] = []): Trouble[] {
  const { phase, reason, message } = pod.status ?? {};
  if (phase === 'Succeeded') return [];
  const ofContainers = containerTroubles(pod, events);
  const ending = phase === 'Failed' ? [reason, message].filter(Boolean).join(': ') : '';
  if (ending !== '') return [{ type: 'rejected', detail: ending }, ...ofContainers];
  const isServing = isReady(pod) && pod.spec?.restartPolicy === 'Always';
  if (ofContainers.length > 0 || phase === 'Failed' || isServing) return ofContainers;
  const probes = containersOf(pod).flatMap((container) => probeTrouble(pod, container) ?? []);
  if (probes.length > 0) return probes;
  return [schedulingTrouble(pod) ?? setupTrouble(pod, events) ?? gateTrouble(pod) ?? slowness(pod)];
}

/** Other troubles are often just slowness: an autoscaler may take minutes to add a node, for one. */
export function badSignsOf(pod: Pod, surroundings: Surroundings): BadSign[] {
  // Events cost a watch, so they are asked for only once the status shows that something is wrong.
  if (containerTroubles(pod, []).length === 0) return [];
  const troubles = containerTroubles(pod, eventsOf(pod, surroundings)).filter(({ type }) => type !== 'pulling');
  const awaitsEvents = surroundings.related(EVENT, {}) === undefined && !surroundings.isHidden?.(EVENT);
  return troubles.map(({ type, detail, container, crashes }) => ({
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

function containerTroubles(pod: Pod, events: readonly Event[]): Trouble[] {
  return containersOf(pod).flatMap((container) => containerTrouble(pod, container, events) ?? []);
}

function schedulingTrouble(pod: Pod): Trouble | undefined {
  const { status, message } = conditionOf(pod, 'PodScheduled') ?? {};
  return status === 'False' ? { type: 'unschedulable', detail: `a pod can't be scheduled: ${message}` } : undefined;
}

function setupTrouble(pod: Pod, events: readonly Event[]): Trouble | undefined {
  const last = events.at(-1);
  const failure = SETUP_FAILURES.get(last?.reason);
  if (failure === undefined || containersOf(pod).some(({ state }) => !state?.waiting)) return undefined;
  // After two minutes the kubelet adds an event that only lists the volumes.
  const named = events.findLast(({ message }) => message?.startsWith('MountVolume.'));
  const { message = '' } = (last?.reason === 'FailedMount' ? named : undefined) ?? last ?? {};
  return { type: failure.type, detail: `${failure.what}: ${message.trim()}` };
}

function gateTrouble(pod: Pod): Trouble | undefined {
  const gate = pod.spec?.readinessGates?.find(({ conditionType }) => !trueCondition(pod, conditionType));
  if (gate === undefined || !trueCondition(pod, 'ContainersReady')) return undefined;
  return { type: 'gate', detail: `a pod waits for its readiness gate ${gate.conditionType}` };
}

function slowness(pod: Pod): Trouble {
  const running = containersOf(pod).find(({ name, state }) => state?.running && !isSidecar(pod, name))?.name;
  if (running === undefined) return { type: 'pending', detail: 'its containers have not started' };
  return { type: 'running', detail: `container ${running} is still running`, container: running };
}
