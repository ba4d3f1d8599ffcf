import type { Request } from '../api.ts';
import { eventFor } from './events.ts';
import { advance, newLife } from './life.ts';
import type { Life, Pod } from './types.ts';
import { type LoggedPod, writeLog } from './logs.ts';
import { findObstacle } from './obstacles.ts';
import { podStatus } from './status.ts';

type KeptPod = LoggedPod & {
  pod: Pod;
  life: Life;
  ip: string;
  reported?: string;
  timer?: NodeJS.Timeout;
  /** The syncs of one pod run one at a time, so that its statuses arrive in order. */
  lastSync: Promise<void>;
};

export type PodKeeper = {
  update: (pod: Pod) => void;
  forget: (pod: Pod) => void;
  replaceAll: (pods: Pod[]) => void;
  find: (namespace: string, name: string) => LoggedPod | undefined;
};

const RETRY_MS = 500;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function podKeeper(request: Request): PodKeeper {
  const pods = new Map<string, KeptPod>();
  let admitted = 0;

  function update(pod: Pod): void {
    const kept = pods.get(pathOf(pod.metadata)) ?? admit(pod, admitted++);
    kept.pod = pod;
    pods.set(pathOf(pod.metadata), kept);
    syncSoon(request, kept);
  }

  function forget(pod: Pod): void {
    const kept = pods.get(pathOf(pod.metadata));
    if (!kept) return;
    pods.delete(pathOf(pod.metadata));
    kept.gone = true;
    clearTimeout(kept.timer);
    for (const follower of kept.log.followers) follower();
  }

  function replaceAll(listed: Pod[]): void {
    const uids = new Set(listed.map((pod) => pod.metadata.uid));
    for (const { pod } of pods.values()) if (!uids.has(pod.metadata.uid)) forget(pod);
    listed.forEach(update);
  }

  return { update, forget, replaceAll, find: (namespace, name) => pods.get(pathOf({ namespace, name })) };
}

function admit(pod: Pod, serial: number): KeptPod {
  // A pod's IP must not be loopback. 198.18.0.0/15 is reserved for tests, and nothing connects to it.
  const ip = `198.${18 + ((serial >> 15) & 1)}.${(serial >> 7) & 255}.${(serial & 127) + 1}`;
  const log = { source: '', lines: [], followers: new Set<() => void>() };
  return { pod, ip, log, life: newLife(Date.now()), lastSync: Promise.resolve() };
}

function syncSoon(request: Request, kept: KeptPod): void {
  kept.lastSync = kept.lastSync.then(async () => {
    clearTimeout(kept.timer);
    if (kept.gone) return;
    const recheckAt = await sync(request, kept).catch((error: unknown) => {
      console.error(error);
      return Date.now() + RETRY_MS;
    });
    if (recheckAt === undefined) return;
    kept.timer = setTimeout(syncSoon, Math.min(recheckAt - Date.now(), LONGEST_TIMER_MS), request, kept);
  });
}

async function sync(request: Request, kept: KeptPod): Promise<number | undefined> {
  const { pod, life: before } = kept;
  const { uid, namespace, deletionTimestamp, deletionGracePeriodSeconds, finalizers } = pod.metadata;
  const mayStart = before.started === undefined && !deletionTimestamp;
  const obstacle = mayStart ? await findObstacle(request, pod) : undefined;

  const now = Date.now();
  const { life, recheckAt } = advance(pod, before, obstacle, now);
  kept.life = life;
  kept.status = podStatus(pod, life, kept.ip);
  writeLog(kept.log, pod, life, now);
  for (const follower of kept.log.followers) follower();

  // Write the event first, so that a client that reacts to the status can find it.
  const event = eventFor(pod, before, life, now);
  if (event) await request('POST', `/api/v1/namespaces/${namespace}/events`, event);
  // A deleted pod's last status matters only while a finalizer keeps it.
  if (!deletionTimestamp || finalizers?.length) await reportStatus(request, kept);
  if (deletionTimestamp && deletionGracePeriodSeconds !== 0) {
    check(await request('DELETE', pathOf(pod.metadata), { gracePeriodSeconds: 0, preconditions: { uid } }));
  }
  return recheckAt;
}

async function reportStatus(request: Request, kept: KeptPod): Promise<void> {
  const { metadata } = kept.pod;
  // The uid prevents writing the status to a new pod of the same name.
  const patch = JSON.stringify({ metadata: { uid: metadata.uid }, status: kept.status });
  if (patch === kept.reported) return;
  check(await request('PATCH', `${pathOf(metadata)}/status`, patch, 'application/strategic-merge-patch+json'));
  kept.reported = patch;
}

function check({ status, body }: { status: number; body: unknown }): void {
  if (status >= 300 && status !== 404) throw new Error(`The API server answered ${status}: ${JSON.stringify(body)}`);
}

function pathOf({ namespace, name }: { namespace: string; name: string }): string {
  return `/api/v1/namespaces/${namespace}/pods/${name}`;
}
