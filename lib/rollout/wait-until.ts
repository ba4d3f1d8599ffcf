import type { Surroundings } from '../kinds/kind.ts';
import type { Query } from '../kube/client.ts';
import type { Informer, CachedObject } from '../kube/informer.ts';
import { matchesLabels, type StoredObject } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import type { InformerFactory } from './informer-factory.ts';

/** An object as it is now, with a way to ask about those around it. */
export interface View extends CachedObject, Surroundings {
  /** Whether that time has come. If not, there is another look then, even if nothing has changed. */
  readonly hasCome: (time: number) => boolean;
}

export interface WaitOptions {
  readonly timeoutSeconds: number;
  readonly signal: AbortSignal;
}

/** The events of pods come in bursts, and concern many objects. One look after each burst will do. */
const BURST_MS = 40;

/**
 * Calls `decide` whenever the object, or anything that it asked about, changes, until it returns a result. Gives
 * nothing if the time runs out or the signal aborts. What can be decided from `live` as it is costs no request.
 */
export async function until<Result>(
  informers: InformerFactory,
  live: LiveObject,
  { timeoutSeconds, signal, mayLag }: WaitOptions & Pick<Query, 'mayLag'>,
  decide: (view: View) => Result | undefined,
): Promise<Result | undefined> {
  const deadline = Date.now() + timeoutSeconds * 1000;
  let cached: CachedObject = { object: live.object, isGone: false };
  let own: Informer | undefined;
  for (let isFirstLook = true; ; isFirstLook = false) {
    const consulted = new Set<Informer>();
    let nextLook = deadline;
    const result = decide({
      ...cached,
      hasCome(time) {
        const hasCome = Date.now() >= time;
        if (!hasCome) nextLook = Math.min(nextLook, time);
        return hasCome;
      },
      related: <Related>(...[kind, labels]: Parameters<Surroundings['related']>) => {
        const listed = isFirstLook && mayLag ? informers.listed(kind, live.id.namespace, labels) : undefined;
        const informer = listed ? undefined : informers.matching(kind, live.id.namespace, labels, mayLag);
        if (informer) consulted.add(informer);
        const matching = (listed ?? informer?.objects())?.filter(({ metadata }) =>
          matchesLabels(metadata.labels, labels),
        );
        return matching as (Related & StoredObject)[] | undefined;
      },
    });
    if (result !== undefined || signal.aborted || Date.now() >= deadline) return result;
    own ??= informers.of(live);
    // A feed that others share may know more already.
    if (!isFirstLook) await changeIn(own, live.object.metadata.uid, [...consulted], nextLook, signal);
    cached = own.latest(live.object);
  }
}

function changeIn(
  own: Informer,
  uid: string,
  others: readonly Informer[],
  time: number,
  signal: AbortSignal,
): Promise<void> {
  return new Promise((resolve) => {
    const wakeAt = (when: number): NodeJS.Timeout => setTimeout(wake, Math.min(when - Date.now(), 2 ** 31 - 1));
    const wake = (): void => {
      timers.forEach(clearTimeout);
      signal.removeEventListener('abort', wake);
      own.offChange(onOwnChange);
      for (const informer of others) informer.offChange(onOtherChange);
      setImmediate(resolve);
    };
    const onOwnChange = (changed: string | undefined): void => ((changed ?? uid) === uid ? wake() : undefined);
    const onOtherChange = (changed: string | undefined): void =>
      changed === undefined ? wake() : void (timers[1] ??= wakeAt(Date.now() + BURST_MS));
    const timers = [wakeAt(time)];
    signal.addEventListener('abort', wake);
    own.onChange(onOwnChange);
    for (const informer of others) informer.onChange(onOtherChange);
  });
}

/** How long a look around may wait for its lists. */
const LOOK_SECONDS = 5;

/** What `read` makes of the object, once all that it asks about has been fetched. */
export async function lookAround<Result>(
  informers: InformerFactory,
  live: LiveObject,
  signal: AbortSignal,
  read: (view: View) => Result,
): Promise<Result | undefined> {
  let result: Result | undefined;
  await until(informers, live, { timeoutSeconds: LOOK_SECONDS, signal }, (view) => {
    let isComplete = true;
    const related = <Related>(
      ...question: Parameters<Surroundings['related']>
    ): (Related & StoredObject)[] | undefined => {
      const answer = view.related<Related>(...question);
      isComplete &&= answer !== undefined;
      return answer;
    };
    result = read({ ...view, related });
    return isComplete || undefined;
  });
  return result;
}
