import { ClusterError } from '../../errors.ts';
import type { Diagnosis, PodCause } from '../../events.ts';
import { rulesOf } from '../../kinds/index.ts';
import type { Trouble } from '../../kinds/pods/container-problems.ts';
import { containersOf, type Pod } from '../../kinds/pods/containers.ts';
import { type Event, eventsOf, lastSeen } from '../../kinds/pods/pod-events.ts';
import { troublesOf } from '../../kinds/pods/pod-problems.ts';
import type { Client } from '../../kube/client.ts';
import { coreApi } from '../../resource/identity.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import { FIELD_MANAGER } from '../../resource/ownership-marks.ts';
import { type LiveObject, liveObject } from '../../resource/resource.ts';
import { groupBy } from '../../util/group-by.ts';
import { asFarAsVisible, SWITCHES } from '../health.ts';
import { redactorForPod } from '../logs/pod-secrets.ts';
import type { Observer } from '../observer.ts';
import { lookAround } from '../wait-until.ts';

const MAX_CAUSES = 3;
const LOG_LINES = 25;
const MAX_LINE_LENGTH = 2000;

type Fetch = <Part>(what: keyof typeof SWITCHES, request: () => Promise<Part>) => Promise<Part | undefined>;
type Case = Trouble & { readonly pod: Pod };

/**
 * Gathers what explains an object's trouble. What can't be had is left out, and changes no verdict. Given `pods`, it
 * explains those at once, since they may be about to go.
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
      if (process.env[SWITCHES[what]] === undefined) return await request();
      omissions.add(`No ${what}, because ${SWITCHES[what]} is set.`);
    } catch (error) {
      if (!(error instanceof ClusterError)) throw error;
      omissions.add(`No ${what}: ${error.message}`);
    }
    return undefined;
  };

  const cases = byCause(pods?.flatMap((pod) => casesIn(pod, [])) ?? (await casesOf(observer, live, signal)));
  const [events = [], causes] = await Promise.all([
    // A bare Pod's events are with its cause.
    live.id.kind === 'Pod'
      ? []
      : fetch('events', () => eventsAbout(observer.client, live.object, writtenAt(live.object))),
    Promise.all(cases.map(([first, ...others]) => causeOf(observer, first, others.length + 1, fetch))),
  ]);
  const advice =
    cases.length > 0 ? cases.map(([{ type }]) => ADVICE[type]) : [rulesOf(live.object).advice ?? []].flat();
  return { events, causes, advice: [...new Set(advice)], omissions: [...omissions] };
}

export function hasLogs({ causes }: Diagnosis): boolean {
  return causes.some(({ logs }) => logs?.lines.length);
}

/** The troubles of this revision's pods. */
async function casesOf(observer: Observer, live: LiveObject, signal: AbortSignal): Promise<Case[]> {
  const rules = rulesOf(live.object);
  const look = lookAround(observer.informers, live, signal, (view) => {
    const { object, isGone } = observer.informers.of(live).latest(live.object);
    const surroundings = asFarAsVisible(view, observer);
    const pods: Pod[] = (isGone ? [] : rules.pods?.(object, surroundings)) ?? [];
    return pods.filter((pod) => troublesOf(pod).length > 0).flatMap((pod) => casesIn(pod, eventsOf(pod, surroundings)));
  });
  return (await look.catch(unlessBug)) ?? [];
}

function casesIn(pod: Pod, events: readonly Event[]): Case[] {
  return isTerminating(pod) ? [] : troublesOf(pod, events).map((trouble) => ({ ...trouble, pod }));
}

function byCause(all: readonly Case[]): [Case, ...Case[]][] {
  // Pods that have yet to get as far as the others explain nothing.
  const telling = all.filter(({ type }) => type !== 'pending' && type !== 'running');
  // The pod that has crashed most often has the most to show.
  const ranked = (telling.length > 0 ? telling : all).toSorted(
    (a, b) => (b.crashes?.count ?? 0) - (a.crashes?.count ?? 0),
  );
  const alike = groupBy(ranked, ({ type, container }) => `${type}/${container}`);
  return [...alike.values()].sort((a, b) => b.length - a.length).slice(0, MAX_CAUSES);
}

function unlessBug(error: unknown): undefined {
  if (!(error instanceof ClusterError)) throw error;
}

async function causeOf(
  observer: Observer,
  { pod, detail, container, crashes }: Case,
  count: number,
  fetch: Fetch,
): Promise<PodCause> {
  const { state, lastState } = containersOf(pod).find(({ name }) => name === container) ?? {};
  const isPrevious = !state?.terminated && (!state?.running || crashes !== undefined);
  const hasRun = container !== undefined && (!isPrevious || lastState?.terminated);
  // A failed probe's event quotes what the probe printed, so the events need the pod's Secrets as much as the logs do.
  const knowsSecrets = redactorForPod(observer, pod);
  const [events = [], lines] = await Promise.all([
    fetch('events', () => knowsSecrets.then(() => eventsAbout(observer.client, pod))),
    hasRun ? fetch('logs', () => knowsSecrets.then(() => lastLines(observer, pod, container, isPrevious))) : undefined,
    knowsSecrets.catch(unlessBug),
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
    // Cut after redacting, or half a secret would be left.
    lines.push(observer.redact(line).slice(0, MAX_LINE_LENGTH));
  }
  return lines;
}

/** By the server's clock. */
function writtenAt({ metadata }: StoredObject): number {
  const own = metadata.managedFields?.filter(({ manager }) => manager.startsWith(FIELD_MANAGER)) ?? [];
  return Math.max(0, ...own.map(({ time = '' }) => Date.parse(time) || 0));
}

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

const MAX_EVENTS = 5;
const ROUTINE = /^(Started|Created|Scheduled|Pulling|Pulled|Successful\w+|ScalingReplicaSet|AddedInterface)$/;
/** For a write that came just after the event that it led to, by the two clocks. */
const LEEWAY_MS = 5000;

/** The latest events about an object that are more than routine, each once, from the time of `since` on. */
export async function eventsAbout(client: Client, { metadata }: StoredObject, since = 0): Promise<string[]> {
  // Those about cluster-scoped objects are kept in `default`.
  const query = { api: coreApi('Event'), namespace: metadata.namespace ?? 'default' };
  const { items } = await client.list({ ...query, fieldSelector: `involvedObject.uid=${metadata.uid}` });
  const telling = (items as Event[]).filter(
    (event) => !ROUTINE.test(event.reason ?? '') && lastSeen(event) >= since - LEEWAY_MS,
  );
  const texts = telling
    .sort((a, b) => lastSeen(a) - lastSeen(b))
    .map(({ reason, message = '' }) => `${reason}: ${message.trim()}`);
  return [...new Set(texts)].slice(-MAX_EVENTS);
}
