import type { Diagnosis, Verdict } from '../events.ts';
import { hasHealth, rulesOf } from '../kinds/index.ts';
import type { Health } from '../kinds/kind.ts';
import { taskPod } from '../kinds/pod.ts';
import { STEADY_SECONDS } from '../kinds/pods/crashes.ts';
import { Witness } from './diagnosis/witness.ts';
import { graceTracker } from './grace.ts';
import { healthIn } from './health.ts';
import { PodLogs } from './logs/pod-logs.ts';
import type { Assessment, Observer, Subject } from './observer.ts';
import { settler, settleSecondsOf } from './settle.ts';
import { until, type View } from './wait-until.ts';

export interface Conclusion {
  readonly verdict: Verdict;
  readonly detail: string;
  /** The object went wrong, or was going wrong when the wait ended. */
  readonly isTroubled?: boolean;
  /** What was seen of pods that may be gone by now. */
  readonly witnessed?: Promise<Diagnosis | undefined>;
}

/** How long an operator gets to publish a first status. */
const SILENCE_MS = 5000;

/** Watches an object until it is ready, has failed, or its time is up. */
export async function awaitVerdict(observer: Observer, subject: Subject, signal: AbortSignal): Promise<Conclusion> {
  if (!hasHealth(subject.id, subject.settings)) return { verdict: 'ready', detail: '' };
  const { timeoutSeconds, wasWritten, object } = subject;
  const logs = rulesOf(object) === taskPod && wasWritten ? new PodLogs(observer, subject) : undefined;
  const witness = Witness.isNeededFor(subject) ? new Witness(observer, subject, signal) : undefined;
  const [settle, weigh] = [settler(observer, subject), healthEvaluator(observer, subject)];
  let latest: Assessment | undefined;
  // A workload is ready by its own status. A late look at its pods only delays a bad sign, until the watch catches up.
  const mayLag = rulesOf(object).pods !== undefined;
  const live = { id: subject.id, api: subject.api, object: subject.current ?? object };
  const deadline = Date.now() + timeoutSeconds * 1000;
  // A workload that is up within its timeout gets the time to settle on top of it.
  const overtime = Math.max(settleSecondsOf(object, observer), STEADY_SECONDS) + 1;
  let conclusion: Conclusion | undefined;
  try {
    const waitOptions = { timeoutSeconds: timeoutSeconds + overtime, signal, mayLag };
    conclusion = await until(observer.informers, live, waitOptions, (view) => {
      if (!view.isGone) logs?.follow(view.object);
      witness?.look(view);
      latest = settle(healthIn(view, subject, observer), view);
      if (latest.awaitsPods) return undefined;
      if (latest.blocker) observer.removeBlocker?.(subject.id, latest.blocker);
      const isLate = !latest.isUp && view.hasCome(deadline);
      return weigh(latest, view) ?? (isLate ? timedOut(timeoutSeconds, latest) : undefined);
    });
    if (conclusion && conclusion.verdict !== 'timed-out') await logs?.drain(deadline, signal);
  } finally {
    logs?.stop();
  }
  if (!conclusion && signal.aborted)
    return { verdict: 'unfinished', detail: gistOf(latest), isTroubled: !!latest?.badSigns?.length };
  conclusion ??= timedOut(timeoutSeconds, latest);
  const isTroubled = ['failed', 'timed-out'].includes(conclusion.verdict);
  return { ...conclusion, isTroubled, witnessed: witness?.diagnosis };
}

export function gistOf(health: Health | undefined): string {
  return health?.badSigns?.[0]?.detail ?? health?.detail ?? 'not checked';
}

function timedOut(seconds: number, health: Health | undefined): Conclusion {
  return { verdict: 'timed-out', detail: `after ${seconds}s: ${gistOf(health)}` };
}

/** Makes the function that reports each new health, and turns it into a conclusion once it is final or has lasted. */
function healthEvaluator(observer: Observer, subject: Subject): (health: Health, view: View) => Conclusion | undefined {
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
      const hasLasted = view.hasCome(start + Math.min(SILENCE_MS, timeoutSeconds * 1000));
      return hasLasted ? { verdict: 'unverified', detail } : undefined;
    }
    const fatal = badSigns.find((sign) => isFatal(sign, view));
    if (fatal) return { verdict: 'failed', detail: fatal.detail };
    const isOverdue = settings.timeoutSeconds === undefined && view.hasCome(start + limitSeconds * 1000);
    return isOverdue ? timedOut(limitSeconds, health) : undefined;
  };
}
