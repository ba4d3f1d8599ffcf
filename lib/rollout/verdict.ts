import type { Diagnosis, Verdict } from '../events.ts';
import { hasHealth, rulesOf } from '../kinds/index.ts';
import type { Health } from '../kinds/kind.ts';
import { taskPod } from '../kinds/pod.ts';
import { MIN_UPTIME_SECONDS } from '../kinds/pods/crashes.ts';
import { CrashRecorder } from './diagnosis/crash-recorder.ts';
import { graceTracker } from './grace.ts';
import { healthIn } from './health.ts';
import { PodLogs } from './logs/pod-logs.ts';
import type { Assessment, Observer, WatchedObject } from './observer.ts';
import { settleTracker, settleSecondsOf } from './settle.ts';
import { waitUntil, type View } from './wait-until.ts';

export interface VerdictResult {
  readonly verdict: Verdict;
  readonly detail: string;
  /** The object failed or timed out, or had a bad sign when the wait was aborted. */
  readonly needsDiagnosis?: boolean;
  /** A diagnosis made during the wait, of pods that may have been deleted since. */
  readonly earlyDiagnosis?: Promise<Diagnosis | undefined>;
}

/** How long an operator gets to publish a first status before its object is unverified. */
const SILENCE_MS = 5000;

/** Watches an object until it is ready, fails or times out. */
export async function awaitVerdict(
  observer: Observer,
  subject: WatchedObject,
  signal: AbortSignal,
): Promise<VerdictResult> {
  if (!hasHealth(subject.id, subject.settings)) return { verdict: 'ready', detail: '' };
  const { timeoutSeconds, wasWritten, object } = subject;
  const logs = rulesOf(object) === taskPod && wasWritten ? new PodLogs(observer, subject) : undefined;
  const crashRecorder = CrashRecorder.isNeededFor(subject) ? new CrashRecorder(observer, subject, signal) : undefined;
  const settle = settleTracker(observer, subject);
  const evaluate = healthEvaluator(observer, subject);
  let latest: Assessment | undefined;
  // A workload's readiness comes from its own status, so a stale pod list only delays a bad sign until the watch
  // catches up.
  const allowStale = rulesOf(object).pods !== undefined;
  const live = { id: subject.id, api: subject.api, object: subject.current ?? object };
  const deadline = Date.now() + timeoutSeconds * 1000;
  // A workload that becomes ready within its timeout gets extra time to settle.
  const extraSeconds = Math.max(settleSecondsOf(object, observer), MIN_UPTIME_SECONDS) + 1;
  let conclusion: VerdictResult | undefined;
  try {
    const waitOptions = { timeoutSeconds: timeoutSeconds + extraSeconds, signal, allowStale };
    conclusion = await waitUntil(observer.informers, live, waitOptions, (view) => {
      if (!view.isGone) logs?.follow(view.object);
      crashRecorder?.recordCrashes(view);
      latest = settle(healthIn(view, subject, observer), view);
      if (latest.awaitsPods) return undefined;
      if (latest.blocker) observer.removeBlocker?.(subject.id, latest.blocker);
      const isLate = !latest.isUp && view.isTimeReached(deadline);
      return evaluate(latest, view) ?? (isLate ? timedOut(timeoutSeconds, latest) : undefined);
    });
    if (conclusion && conclusion.verdict !== 'timed-out') await logs?.drain(deadline, signal);
  } finally {
    logs?.stop();
  }
  if (!conclusion && signal.aborted) {
    return {
      verdict: 'unfinished',
      detail: summarizeHealth(latest),
      needsDiagnosis: Boolean(latest?.badSigns?.length),
    };
  }
  conclusion ??= timedOut(timeoutSeconds, latest);
  const { unreachableSeconds } = observer.client.transport;
  // What was last seen of the object is out of date, and a diagnosis could read nothing.
  if (conclusion.verdict === 'timed-out' && unreachableSeconds > 0)
    return { verdict: 'timed-out', detail: `the cluster has been unreachable for ${unreachableSeconds}s` };
  const needsDiagnosis = ['failed', 'timed-out'].includes(conclusion.verdict);
  return { ...conclusion, needsDiagnosis, earlyDiagnosis: crashRecorder?.diagnosis };
}

export function summarizeHealth(health: Health | undefined): string {
  return health?.badSigns?.[0]?.detail ?? health?.detail ?? 'not checked';
}

function timedOut(seconds: number, health: Health | undefined): VerdictResult {
  return { verdict: 'timed-out', detail: `after ${seconds}s: ${summarizeHealth(health)}` };
}

/**
 * Returns a function that emits progress events, and turns a health into a result once it is final or has lasted too
 * long.
 */
function healthEvaluator(
  observer: Observer,
  subject: WatchedObject,
): (health: Health, view: View) => VerdictResult | undefined {
  const { id, timeoutSeconds, settings } = subject;
  const start = Date.now();
  const isFatal = graceTracker(observer, subject);
  let progress = '';
  return (health, view) => {
    const { state, detail, badSigns = [], limitSeconds = Infinity } = health;
    if (state !== 'progressing' && state !== 'silent') return { verdict: state, detail };
    const badSign = badSigns[0]?.detail;
    if (`${detail} ${badSign}` !== progress) observer.emit({ type: 'progress', id, detail, badSign });
    progress = `${detail} ${badSign}`;
    if (state === 'silent') {
      const hasLasted = view.isTimeReached(start + Math.min(SILENCE_MS, timeoutSeconds * 1000));
      return hasLasted ? { verdict: 'unverified', detail } : undefined;
    }
    const fatal = badSigns.find((sign) => isFatal(sign, view));
    if (fatal) return { verdict: 'failed', detail: fatal.detail };
    const isOverdue = settings.timeoutSeconds === undefined && view.isTimeReached(start + limitSeconds * 1000);
    return isOverdue ? timedOut(limitSeconds, health) : undefined;
  };
}
