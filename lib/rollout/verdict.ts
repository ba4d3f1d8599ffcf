import type { Emit, Verdict } from '../events.ts';
import { rulesOf } from '../kinds/index.ts';
import { failed, type Health, type PodLabels } from '../kinds/kind.ts';
import { taskPod } from '../kinds/pod.ts';
import type { Cluster } from '../kube/cluster.ts';
import { isTerminating } from '../resource/object.ts';
import type { Live } from '../resource/resource.ts';
import type { Settings } from '../resource/settings.ts';
import type { Feeds } from './feeds.ts';
import { PodLogs } from './logs.ts';
import { until, type Patience, type View } from './until.ts';

export interface Conclusion {
  readonly verdict: Verdict;
  readonly detail: string;
}

export interface Subject extends Live, Patience {
  readonly settings: Settings;
  readonly wasWritten: boolean;
}

export interface Observer {
  readonly cluster: Cluster;
  readonly feeds: Feeds;
  readonly emit: Emit;
  readonly failureGraceSeconds: number;
  readonly podLabelsIn: (namespace: string) => PodLabels;
}

/** How long an operator gets to publish a first status. */
const SILENCE_MS = 5000;

/** Watches an object until it is ready, has failed, or its time is up. */
export async function awaitVerdict(observer: Observer, subject: Subject): Promise<Conclusion> {
  const rules = rulesOf(subject.object);
  if (rules.health === undefined) return { verdict: 'ready', detail: '' };
  const logs =
    rules === taskPod && subject.wasWritten ? new PodLogs(observer.cluster, subject, observer.emit) : undefined;
  const weigh = weigher(observer, subject);
  let latest = 'not checked';
  const conclusion = await until(observer.feeds, subject, subject, (view) => {
    if (!view.isGone) logs?.follow(view.object);
    const health = healthOf(view, subject, observer);
    latest = health.badSigns?.[0]?.detail ?? health.detail;
    return weigh(health, view);
  });
  if (conclusion) await logs?.drain();
  logs?.stop();
  if (conclusion) return conclusion;
  if (subject.signal.aborted) return { verdict: 'unfinished', detail: latest };
  return { verdict: 'timed-out', detail: `after ${subject.timeoutSeconds}s: ${latest}` };
}

function healthOf(view: View, { id, api, object: initial, settings, wasWritten }: Subject, observer: Observer): Health {
  const rules = rulesOf(initial);
  const podLabels = observer.podLabelsIn(id.namespace);
  const health = rules.health?.(view.object, { api, settings, initial, wasWritten, podLabels, related: view.related });
  const isDeleted = view.isGone || isTerminating(view.object);
  // A task may be cleaned up the moment it ends, and has then had its verdict.
  const hasEnded = rules.task !== undefined && (health?.state === 'ready' || health?.state === 'failed');
  return health === undefined || (isDeleted && !hasEnded) ? failed('someone deleted it during the deploy') : health;
}

/** Makes the function that reports each new health, and turns it into a conclusion once it is final or has lasted. */
function weigher(
  { emit, failureGraceSeconds }: Observer,
  { id, timeoutSeconds }: Subject,
): (health: Health, view: View) => Conclusion | undefined {
  const silentUntil = Date.now() + Math.min(SILENCE_MS, timeoutSeconds * 1000);
  // A sign is never forgotten, since a crashing container looks well for a moment after each restart.
  const fatalAt = new Map<string, number>();
  const reported = new Set<string>();
  let progress = '';
  return ({ state, detail, badSigns = [] }, { lookAgainAt }) => {
    const now = Date.now();
    if (state === 'silent') {
      lookAgainAt(silentUntil);
      return now >= silentUntil ? { verdict: 'unverified', detail } : undefined;
    }
    if (state !== 'progressing') return { verdict: state, detail };
    if (detail !== progress) emit({ type: 'progress', id, detail: (progress = detail) });
    for (const sign of badSigns) {
      if (!reported.has(sign.detail)) emit({ type: 'bad-sign', id, detail: sign.detail });
      reported.add(sign.detail);
      const time = fatalAt.get(sign.key) ?? now + failureGraceSeconds * 1000;
      fatalAt.set(sign.key, time);
      if (now >= time) return { verdict: 'failed', detail: sign.detail };
      lookAgainAt(time);
    }
    return undefined;
  };
}
