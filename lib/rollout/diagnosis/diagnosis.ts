import { ClusterError } from '../../errors.ts';
import type { Diagnosis, PodCause } from '../../events.ts';
import { rulesOf } from '../../kinds/index.ts';
import type { PodProblem } from '../../kinds/pods/container-problems.ts';
import { containersOf, type Pod } from '../../kinds/pods/containers.ts';
import { type Event, eventsOf, lastSeen } from '../../kinds/pods/pod-events.ts';
import { problemsOf } from '../../kinds/pods/pod-problems.ts';
import type { Client } from '../../kube/client.ts';
import { coreApi } from '../../resource/identity.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import { FIELD_MANAGER } from '../../resource/ownership-marks.ts';
import { type LiveObject, liveObject } from '../../resource/resource.ts';
import { groupBy } from '../../util/group-by.ts';
import { ignoringForbidden, DISABLING_VARIABLES } from '../health.ts';
import { redactorForPod } from '../logs/pod-secrets.ts';
import type { Observer } from '../observer.ts';
import { readWithRelated } from '../wait-until.ts';

const MAX_CAUSES = 3;
const LOG_LINES = 25;
const MAX_LINE_LENGTH = 2000;

const ADVICE: Readonly<Record<PodProblem['type'], string>> = {
  pull: "Check the image's name and tag, that it has been pushed, and the pod's imagePullSecrets.",
  pulling: 'Check that the node can reach the registry. If the image is only large, raise davit.dev/timeout.',
  'image-name': "Correct the image's name.",
  signature: "Sign the image as the node's policy requires.",
  configuration: 'Add the ConfigMap, Secret or key that is missing, or mark the reference optional.',
  user: 'Set runAsUser to a number other than 0, or build the image with a numeric USER other than 0.',
  start: "Check the container's command, mounts and securityContext.",
  hook: "Fix the container's lifecycle.postStart hook.",
  crash: "Fix what its log shows, or check the container's command and environment.",
  exit: 'Keep the program running in the foreground, or make it a Job if it is meant to end.',
  memory: "Raise the container's memory limit, or make it use less.",
  'probe-kill': "Check that probe's port and path. If the program starts slowly, give it a longer startupProbe.",
  rejected: "Check whether the pod's activeDeadlineSeconds, resources or securityContext explain that reason.",
  unschedulable:
    'Check its resource requests, nodeSelector, affinity, tolerations and PersistentVolumeClaims, or add a node.',
  volume:
    "Create the volume's ConfigMap, Secret or other source, or check its PersistentVolumeClaim and storage driver.",
  sandbox: "Check the node's network plugin and the pod's runtimeClassName.",
  probe: "Check the probe's port and path, and that the program listens there in time.",
  gate: "Check the controller that sets that condition, which is often a load balancer's.",
  pending:
    'Check that the ConfigMaps, Secrets and PersistentVolumeClaims that it mounts exist, and that its node is healthy.',
  running: 'Read its log to see what it is waiting for.',
};

const MAX_EVENTS = 5;
const ROUTINE = /^(Started|Created|Scheduled|Pulling|Pulled|Successful\w+|ScalingReplicaSet|AddedInterface)$/;
/** Allows for clock skew, which can date an event slightly before the write that caused it. */
const LEEWAY_MS = 5000;

/** Runs a request for logs or events. If it fails or is disabled, records the omission and returns undefined. */
type Fetch = <Part>(what: keyof typeof DISABLING_VARIABLES, request: () => Promise<Part>) => Promise<Part | undefined>;
type ProblemInPod = PodProblem & { readonly pod: Pod };

/**
 * Collects the pod problems, events and logs that explain why an object is unhealthy. Whatever can't be fetched is
 * omitted, and doesn't affect the verdict. If `pods` is given, they are diagnosed without waiting for a list, because
 * they may be about to be deleted.
 */
export async function diagnose(
  observer: Observer,
  live: LiveObject,
  signal: AbortSignal,
  pods?: readonly Pod[],
): Promise<Diagnosis> {
  const omissions = new Set<string>();
  const fetch: Fetch = async (what, request) => {
    try {
      if (process.env[DISABLING_VARIABLES[what]] === undefined) return await request();
      omissions.add(`No ${what}, because ${DISABLING_VARIABLES[what]} is set.`);
    } catch (error) {
      if (!(error instanceof ClusterError)) throw error;
      omissions.add(`No ${what}: ${error.message}`);
    }
    return undefined;
  };

  const groups = groupByCause(
    pods?.flatMap((pod) => problemsInPod(pod, [])) ?? (await currentProblems(observer, live, signal)),
  );
  const [events = [], causes] = await Promise.all([
    // A bare Pod's events are reported with its cause instead.
    live.id.kind === 'Pod'
      ? []
      : fetch('events', () => eventsAbout(observer.client, live.object, writtenAt(live.object))),
    Promise.all(groups.map(([first, ...others]) => causeOf(observer, first, others.length + 1, fetch))),
  ]);
  const advice =
    groups.length > 0 ? groups.map(([{ type }]) => ADVICE[type]) : [rulesOf(live.object).advice ?? []].flat();
  return { events, causes, advice: [...new Set(advice)], omissions: [...omissions] };
}

export function hasLogs({ causes }: Diagnosis): boolean {
  return causes.some(({ logs }) => logs?.lines.length);
}

/** Returns the problems of the current revision's pods. */
async function currentProblems(observer: Observer, live: LiveObject, signal: AbortSignal): Promise<ProblemInPod[]> {
  const rules = rulesOf(live.object);
  const problems = readWithRelated(observer.informers, live, signal, (view) => {
    const { object, isGone } = observer.informers.of(live).latest(live.object);
    const reader = ignoringForbidden(view, observer);
    const pods: Pod[] = (isGone ? [] : rules.pods?.(object, reader)) ?? [];
    return pods.filter((pod) => problemsOf(pod).length > 0).flatMap((pod) => problemsInPod(pod, eventsOf(pod, reader)));
  });
  return (await problems.catch(ignoreClusterError)) ?? [];
}

function problemsInPod(pod: Pod, events: readonly Event[]): ProblemInPod[] {
  return isTerminating(pod) ? [] : problemsOf(pod, events).map((problem) => ({ ...problem, pod }));
}

/** Groups the problems by type and container, and returns the largest groups. */
function groupByCause(all: readonly ProblemInPod[]): [ProblemInPod, ...ProblemInPod[]][] {
  // Pods that are merely pending or running explain nothing if other pods have a real problem.
  const relevant = all.filter(({ type }) => type !== 'pending' && type !== 'running');
  // Put the pod that has crashed most often first, because it has the most useful logs and events.
  const ranked = (relevant.length > 0 ? relevant : all).toSorted(
    (a, b) => (b.crashes?.count ?? 0) - (a.crashes?.count ?? 0),
  );
  const alike = groupBy(ranked, ({ type, container }) => `${type}/${container}`);
  return [...alike.values()].sort((a, b) => b.length - a.length).slice(0, MAX_CAUSES);
}

function ignoreClusterError(error: unknown): undefined {
  if (!(error instanceof ClusterError)) throw error;
}

async function causeOf(
  observer: Observer,
  { pod, detail, container, crashes }: ProblemInPod,
  count: number,
  fetch: Fetch,
): Promise<PodCause> {
  const { state, lastState } = containersOf(pod).find(({ name }) => name === container) ?? {};
  const isPrevious = !state?.terminated && (!state?.running || crashes !== undefined);
  const hasRun = container !== undefined && (!isPrevious || lastState?.terminated);
  // A failed probe's event quotes the probe's output, so events must be redacted with the pod's Secrets, like logs.
  const secretsLoaded = redactorForPod(observer, pod);
  const [events = [], lines] = await Promise.all([
    fetch('events', () => secretsLoaded.then(() => eventsAbout(observer.client, pod))),
    hasRun ? fetch('logs', () => secretsLoaded.then(() => lastLines(observer, pod, container, isPrevious))) : undefined,
    secretsLoaded.catch(ignoreClusterError),
  ]);
  return {
    detail,
    count,
    pod: pod.metadata.name,
    events,
    ...(hasRun && lines && { logs: { container, isPrevious, lines } }),
  };
}

async function lastLines(observer: Observer, pod: Pod, container: string, previous: boolean): Promise<string[]> {
  const limit = process.env.KRANE_LOG_LINE_LIMIT ?? '';
  const tailLines = /^\d+$/.test(limit) ? Number(limit) : LOG_LINES;
  const lines: string[] = [];
  for await (const line of observer.client.logLines(liveObject(coreApi('Pod'), pod), {
    container,
    previous,
    tailLines,
  })) {
    // Truncate after redacting, or part of a secret could remain.
    lines.push(observer.redact(line).slice(0, MAX_LINE_LENGTH));
  }
  return lines;
}

/** Returns when davit last wrote the object, by the API server's clock. */
function writtenAt({ metadata }: StoredObject): number {
  const own = metadata.managedFields?.filter(({ manager }) => manager.startsWith(FIELD_MANAGER)) ?? [];
  return Math.max(0, ...own.map(({ time = '' }) => Date.parse(time) || 0));
}

/** Returns the latest distinct events about an object from `since` on, except routine ones. */
async function eventsAbout(client: Client, { metadata }: StoredObject, since = 0): Promise<string[]> {
  // Events about cluster-scoped objects are stored in the `default` namespace.
  const query = { api: coreApi('Event'), namespace: metadata.namespace ?? 'default' };
  const { items } = await client.list({ ...query, fieldSelector: `involvedObject.uid=${metadata.uid}` });
  const relevant = (items as Event[]).filter(
    (event) => !ROUTINE.test(event.reason ?? '') && lastSeen(event) >= since - LEEWAY_MS,
  );
  const texts = relevant
    .sort((a, b) => lastSeen(a) - lastSeen(b))
    .map(({ reason, message = '' }) => `${reason}: ${message.trim()}`);
  return [...new Set(texts)].slice(-MAX_EVENTS);
}
