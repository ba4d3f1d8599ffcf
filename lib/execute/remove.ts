import { liveObject, type Live } from '../resource/resource.ts';
import { untilAtRest, untilGone } from '../rollout/waits.ts';
import { retryingConflicts } from './conflicts.ts';
import type { Run } from './run.ts';

export interface Deletion<Objection> {
  readonly timeoutSeconds: number;
  readonly propagation: 'Background' | 'Foreground';
  /** Has the last word, on the very version of the object that would be deleted. */
  readonly objectTo: (current: Live) => Objection | undefined;
}

/**
 * The one place where davit deletes. It waits for a running task to end, deletes only the version that was judged,
 * and waits until the object is gone. Gives the objection, if there was one.
 */
export function remove<Objection>(
  run: Run,
  target: Live,
  deletion: Deletion<Objection>,
): Promise<Objection | undefined> {
  const patience = { timeoutSeconds: deletion.timeoutSeconds, signal: run.signal };
  return retryingConflicts(async (isRetry) => {
    const live = isRetry ? await reread(run, target) : target;
    if (live === undefined) return undefined;
    const current = await untilAtRest(run.feeds, live, patience, run.emit);
    const objection = deletion.objectTo(current);
    if (objection !== undefined) return objection;
    run.checkMayWrite();
    const isUnderWay = current.object.metadata.deletionTimestamp !== undefined;
    const remains = isUnderWay ? current.object : await run.cluster.delete(current, deletion.propagation);
    if (remains) await untilGone(run.feeds, { ...current, object: remains }, patience);
    return undefined;
  });
}

/** The object as it is now, or nothing if it is gone, whether or not another has taken its name. */
export async function reread({ cluster }: Run, live: Live): Promise<Live | undefined> {
  const object = await cluster.get(live);
  return object?.metadata.uid === live.object.metadata.uid ? liveObject(live.api, object) : undefined;
}
