import type { BadSign } from '../kinds/kind.ts';
import type { Observer, WatchedObject } from './observer.ts';
import type { View } from './wait-until.ts';

export const DEFAULT_GRACE_SECONDS = 30;
/** The first crash plus three failed restarts, which the kubelet attempts about 1, 14 and 41 s after it. */
const FATAL_CRASHES = 4;
/** How soon to check again while another object of the run may still create a missing ConfigMap or Secret. */
const RECHECK_MS = 500;
/** How long to wait for a pod's events before reporting its bad sign without them. */
const EVENTS_WAIT_MS = 3000;

/** Returns a function that emits each new bad sign, and checks whether the sign's grace period is over. */
export function graceTracker(
  { emit, failureGraceSeconds }: Observer,
  { id, mayStillGetConfig }: WatchedObject,
): (sign: BadSign, view: View) => boolean {
  // Entries are never removed, because a crashing container looks healthy for a moment after each restart.
  const fatalAt = new Map<string, number>();
  const counts = new Map<string, number | undefined>();
  const reported = new Set<string>();
  let eventsDueAt: number | undefined;
  return ({ key, detail, isFinal, lacksConfiguration, crashes, awaitsEvents }, { isTimeReached }) => {
    if (awaitsEvents) {
      eventsDueAt ??= Date.now() + EVENTS_WAIT_MS;
      if (!isTimeReached(eventsDueAt)) return false;
    }
    if (!reported.has(detail)) emit({ type: 'bad-sign', id, detail });
    reported.add(detail);
    if (lacksConfiguration && mayStillGetConfig?.()) return isTimeReached(Date.now() + RECHECK_MS);
    const graceSeconds = isFinal ? 0 : (failureGraceSeconds ?? DEFAULT_GRACE_SECONDS);
    const time = fatalAt.getOrInsert(key, Date.now() + graceSeconds * 1000);

    const { count = Infinity, recoveredAt } = crashes ?? {};
    // A container killed by a probe is restarted at once and always looks running, so only its count shows the crash.
    const hasCrashedAgain = count > (counts.get(key) ?? count);
    counts.set(key, count);
    const mayHaveRecovered = recoveredAt !== undefined && !hasCrashedAgain;
    const hasRestartsLeft = failureGraceSeconds === undefined && count < FATAL_CRASHES;
    return !mayHaveRecovered && !hasRestartsLeft && isTimeReached(time);
  };
}
