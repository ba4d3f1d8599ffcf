import type { Verdict } from '../events.ts';
import { hasHealth, rulesOf } from '../kinds/index.ts';
import { progressing, type BadSign, type Health } from '../kinds/kind.ts';
import { taskPod } from '../kinds/pod.ts';
import { isCrash } from '../kinds/troubles.ts';
import { healthIn } from './health.ts';
import { PodLogs } from './logs.ts';
import type { Observer, Subject } from './observer.ts';
import { until, type View } from './until.ts';

export interface Conclusion {
  readonly verdict: Verdict;
  readonly detail: string;
  /** The object went wrong, or was going wrong when the wait ended. */
  readonly isTroubled?: boolean;
}

/** How long an operator gets to publish a first status. */
const SILENCE_MS = 5000;
const EXCUSE_MS = 500;
/** A container without a readiness probe is ready for a moment after each crash. */
const STEADY_SECONDS = 10;

/** Watches an object until it is ready, has failed, or its time is up. */
export async function awaitVerdict(observer: Observer, subject: Subject, signal: AbortSignal): Promise<Conclusion> {
  if (!hasHealth(subject.id, subject.settings)) return { verdict: 'ready', detail: '' };
  const { timeoutSeconds, wasWritten, object } = subject;
  const logs = rulesOf(object) === taskPod && wasWritten ? new PodLogs(observer, subject) : undefined;
  const weigh = weigher(observer, subject);
  let latest: Health | undefined;
  // A workload is ready by its own status. A late look at its pods only delays a bad sign, until the watch catches up.
  const mayLag = rulesOf(object).pods !== undefined;
  const live = { id: subject.id, api: subject.api, object: subject.current ?? object };
  const deadline = Date.now() + timeoutSeconds * 1000;
  let conclusion: Conclusion | undefined;
  try {
    conclusion = await until(observer.feeds, live, { timeoutSeconds, signal, mayLag }, (view) => {
      if (!view.isGone) logs?.follow(view.object);
      return weigh((latest = healthIn(view, subject, observer)), view);
    });
    if (conclusion) await logs?.drain(deadline, signal);
  } finally {
    logs?.stop();
  }
  if (conclusion) return { ...conclusion, isTroubled: ['failed', 'timed-out'].includes(conclusion.verdict) };
  if (signal.aborted) return { verdict: 'unfinished', detail: gistOf(latest), isTroubled: !!latest?.badSigns?.length };
  return { ...timedOut(timeoutSeconds, latest), isTroubled: true };
}

export function gistOf(health: Health | undefined): string {
  return health?.badSigns?.[0]?.detail ?? health?.detail ?? 'not checked';
}

function timedOut(seconds: number, health: Health | undefined): Conclusion {
  return { verdict: 'timed-out', detail: `after ${seconds}s: ${gistOf(health)}` };
}

/** Makes the function that reports each new health, and turns it into a conclusion once it is final or has lasted. */
function weigher(observer: Observer, subject: Subject): (health: Health, view: View) => Conclusion | undefined {
  const { id, timeoutSeconds, settings } = subject;
  const start = Date.now();
  const isFatal = signKeeper(observer, subject);
  const steadied = steadiness(observer, subject, start);
  let progress = '';
  return (seen, view) => {
    const health = steadied(seen, view);
    const { state, detail, badSigns = [], limitSeconds = Infinity } = health;
    if (state !== 'progressing' && state !== 'silent') return { verdict: state, detail };
    const badSign = badSigns[0] && observer.redact(badSigns[0].detail);
    if (`${detail} ${badSign}` !== progress) observer.emit({ type: 'progress', id, detail, badSign });
    progress = `${detail} ${badSign}`;
    if (state === 'silent') {
      const hasLasted = view.hasCome(start + Math.min(SILENCE_MS, timeoutSeconds * 1000));
      return hasLasted ? { verdict: 'unverified', detail } : undefined;
    }
    const fatal = badSigns.find((sign) => isFatal(sign, view));
    if (fatal) return { verdict: 'failed', detail: fatal.detail };
    const isOverdue = settings.timeoutSeconds === undefined && view.hasCome(start + limitSeconds * 1000);
    return isOverdue ? timedOut(limitSeconds, health) : undefined;
  };
}

/** Makes the function that holds back `ready` after a crash, until it has lasted. */
function steadiness(
  { failureGraceSeconds }: Observer,
  { object, timeoutSeconds }: Subject,
  start: number,
): (health: Health, view: View) => Health {
  let hasCrashed = false;
  let steadyAt: number | undefined;
  return (health, { hasCome }) => {
    hasCrashed ||= !rulesOf(object).task && !!health.badSigns?.some(isCrash);
    if (health.state !== 'ready') steadyAt = undefined;
    if (health.state !== 'ready' || !hasCrashed) return health;
    steadyAt ??= Date.now() + Math.min(STEADY_SECONDS, failureGraceSeconds) * 1000;
    return hasCome(Math.min(steadyAt, start + timeoutSeconds * 1000)) ? health : progressing('up again after a crash');
  };
}

/** Makes the function that reports a bad sign when it is new, and says whether it has outlasted its grace. */
function signKeeper(
  { emit, failureGraceSeconds }: Observer,
  { id, mayBeProvidedFor }: Subject,
): (sign: BadSign, view: View) => boolean {
  // A sign is never forgotten, since a crashing container looks well for a moment after each restart.
  const fatalAt = new Map<string, number>();
  const reported = new Set<string>();
  return ({ key, detail, isFinal, lacksConfiguration }, { hasCome }) => {
    if (!reported.has(detail)) emit({ type: 'bad-sign', id, detail });
    reported.add(detail);
    if (lacksConfiguration && mayBeProvidedFor?.()) return hasCome(Date.now() + EXCUSE_MS);
    const time = fatalAt.get(key) ?? Date.now() + (isFinal ? 0 : failureGraceSeconds * 1000);
    fatalAt.set(key, time);
    return hasCome(time);
  };
}
