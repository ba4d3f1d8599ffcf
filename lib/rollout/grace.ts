import type { BadSign } from '../kinds/kind.ts';
import type { Observer, Subject } from './observer.ts';
import type { View } from './wait-until.ts';

export const DEFAULT_GRACE_SECONDS = 30;
/** The first crash, and the kubelet's restarts about 1, 14 and 41 s after it. */
const FATAL_CRASHES = 4;
const EXCUSE_MS = 500;
const EVENTS_WAIT_MS = 3000;

/** Makes the function that reports a bad sign when it is new, and says whether it has outlasted its grace. */
export function graceTracker(
  { emit, failureGraceSeconds }: Observer,
  { id, mayBeProvidedFor }: Subject,
): (sign: BadSign, view: View) => boolean {
  // A sign is never forgotten, since a crashing container looks well for a moment after each restart.
  const fatalAt = new Map<string, number>();
  const counts = new Map<string, number | undefined>();
  const reported = new Set<string>();
  let eventsDueAt: number | undefined;
  return ({ key, detail, isFinal, lacksConfiguration, crashes, awaitsEvents }, { hasCome }) => {
    if (awaitsEvents && !hasCome((eventsDueAt ??= Date.now() + EVENTS_WAIT_MS))) return false;
    if (!reported.has(detail)) emit({ type: 'bad-sign', id, detail });
    reported.add(detail);
    if (lacksConfiguration && mayBeProvidedFor?.()) return hasCome(Date.now() + EXCUSE_MS);
    const time = fatalAt.get(key) ?? Date.now() + (isFinal ? 0 : (failureGraceSeconds ?? DEFAULT_GRACE_SECONDS) * 1000);
    fatalAt.set(key, time);

    const { count = Infinity, provenAt } = crashes ?? {};
    // A container that a probe kills goes from running to running, so only its count shows the crash.
    const hasCrashedAgain = count > (counts.get(key) ?? count);
    counts.set(key, count);
    const mayHaveRecovered = provenAt !== undefined && !hasCrashedAgain;
    const hasRestartsLeft = failureGraceSeconds === undefined && count < FATAL_CRASHES;
    return !mayHaveRecovered && !hasRestartsLeft && hasCome(time);
  };
}
