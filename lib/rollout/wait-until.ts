import type { ClusterReader } from '../kinds/kind.ts';
import type { Query } from '../kube/client.ts';
import type { CachedObject, Informer } from '../kube/informer.ts';
import type { GroupKind } from '../resource/identity.ts';
import { type Labels, matchesLabels, type StoredObject } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import type { InformerFactory } from './informer-factory.ts';

/** The latest version of an object, with access to related objects. */
export interface View extends CachedObject, ClusterReader {
  /** Checks whether that time has been reached. If not, schedules another check for then, even if nothing changes. */
  readonly isTimeReached: (time: number) => boolean;
}

export interface WaitOptions {
  readonly timeoutSeconds: number;
  readonly signal: AbortSignal;
}

/** Changes to related objects come in bursts and affect many waiters, so they are batched for this long. */
const BURST_MS = 40;

/** How long `readWithRelated` waits for its lists. */
const LIST_TIMEOUT_SECONDS = 5;

/**
 * Calls `decide` whenever the object, or any related object that it read, changes, until it returns a result. Returns
 * undefined on timeout or abort. Makes no request if `decide` needs only `live`.
 */
export async function waitUntil<Result>(
  informers: InformerFactory,
  live: LiveObject,
  { timeoutSeconds, signal, allowStale }: WaitOptions & Pick<Query, 'allowStale'>,
  decide: (view: View) => Result | undefined,
): Promise<Result | undefined> {
  const deadline = Date.now() + timeoutSeconds * 1000;
  let cached: CachedObject = { object: live.object, isGone: false };
  let own: Informer | undefined;
  for (let isFirstCheck = true; ; isFirstCheck = false) {
    const consulted = new Set<Informer>();
    let nextCheck = deadline;
    const result = decide({
      ...cached,
      isTimeReached(time) {
        const isTimeReached = Date.now() >= time;
        if (!isTimeReached) nextCheck = Math.min(nextCheck, time);
        return isTimeReached;
      },
      related: <Related>(kind: GroupKind, labels: Labels) => {
        const listed = isFirstCheck && allowStale ? informers.listed(kind, live.id.namespace, labels) : undefined;
        const informer = listed ? undefined : informers.matching(kind, live.id.namespace, labels, allowStale);
        if (informer) consulted.add(informer);
        const matching = (listed ?? informer?.objects())?.filter(({ metadata }) =>
          matchesLabels(metadata.labels, labels),
        );
        return matching as (Related & StoredObject)[] | undefined;
      },
    });
    if (result !== undefined || signal.aborted || Date.now() >= deadline) return result;
    own ??= informers.of(live);
    // Don't wait after the first check: a shared informer may already have a newer version.
    if (!isFirstCheck) await nextChange(own, live.object.metadata.uid, [...consulted], nextCheck, signal);
    cached = own.latest(live.object);
  }
}

/**
 * Returns the result of `read`, once all the related objects that it asks for have been fetched or the wait times out.
 */
export async function readWithRelated<Result>(
  informers: InformerFactory,
  live: LiveObject,
  signal: AbortSignal,
  read: (view: View) => Result,
): Promise<Result | undefined> {
  let result: Result | undefined;
  await waitUntil(informers, live, { timeoutSeconds: LIST_TIMEOUT_SECONDS, signal }, (view) => {
    let isComplete = true;
    const related = <Related>(kind: GroupKind, labels: Labels): (Related & StoredObject)[] | undefined => {
      const objects = view.related<Related>(kind, labels);
      isComplete &&= objects !== undefined;
      return objects;
    };
    result = read({ ...view, related });
    return isComplete ? true : undefined;
  });
  return result;
}

/** Resolves when the object with `uid` or anything in `others` changes, at `time`, or when the signal aborts. */
function nextChange(
  own: Informer,
  uid: string,
  others: readonly Informer[],
  time: number,
  signal: AbortSignal,
): Promise<void> {
  return new Promise((resolve) => {
    const wakeAt = (when: number): NodeJS.Timeout => setTimeout(wake, Math.min(when - Date.now(), 2 ** 31 - 1));
    const wake = (): void => {
      clearTimeout(timer);
      clearTimeout(burstTimer);
      signal.removeEventListener('abort', wake);
      own.offChange(onOwnChange);
      for (const informer of others) informer.offChange(onOtherChange);
      setImmediate(resolve);
    };
    const onOwnChange = (changedUid: string | undefined): void => {
      if (changedUid === undefined || changedUid === uid) wake();
    };
    const onOtherChange = (changedUid: string | undefined): void => {
      if (changedUid === undefined) wake();
      else burstTimer ??= wakeAt(Date.now() + BURST_MS);
    };
    const timer = wakeAt(time);
    let burstTimer: NodeJS.Timeout | undefined;
    signal.addEventListener('abort', wake);
    own.onChange(onOwnChange);
    for (const informer of others) informer.onChange(onOtherChange);
  });
}
