import type { ObjectResult, Outcome } from '../events.ts';
import type { Settings } from '../resource/annotations.ts';
import type { StoredObject } from '../resource/object.ts';
import type { Reference } from '../resource/resource.ts';
import { Feeds, type FeedSources } from '../rollout/informer-factory.ts';
import type { Observer, Strictness } from '../rollout/observer.ts';
import type { Connection } from '../session.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { outcomeOf } from './outcome.ts';
import { blockerRemover } from './prune/delete.ts';
import { NOT_WAITED_FOR, Verdicts } from './result-tracker.ts';

/** One write outside any release, such as a restart. */
export interface Errand extends Reference, Pick<ObjectResult, 'action'> {
  readonly settings: Settings;
  readonly timeoutSeconds: number;
  /** The object before the write, unless it is new. */
  readonly found?: StoredObject;
  readonly write: (run: Connection & Observer) => Promise<StoredObject>;
}

interface Watching extends Omit<FeedSources, 'cluster'>, Strictness {
  readonly verifyResult: boolean;
}

/** Makes the writes side by side, and gives their verdicts. */
export async function runErrands(
  connection: Connection,
  errands: readonly Errand[],
  watching: Watching,
): Promise<Outcome> {
  const { cluster, emit, signal } = connection;
  const feeds = new Feeds({ ...watching, cluster });
  const removeBlocker = blockerRemover(connection);
  const run = { ...connection, ...watching, feeds, removeBlocker, podLabelsIn: () => ({ incoming: [], outgoing: [] }) };
  const verdicts = new Verdicts(run);
  const entries = errands.map((errand) => ({ ...errand, source: '' }));
  emit({ type: 'stage', stage: 'main-phases', objects: errands.length });
  try {
    await mapConcurrently(entries, async (entry) => {
      if (verdicts.signal.aborted) return;
      try {
        const object = await entry.write(run);
        emit({ type: 'written', id: entry.id, action: entry.action, note: undefined });
        if (watching.verifyResult) verdicts.watch({ ...entry, written: true }, { ...entry, object, wasWritten: true });
        else verdicts.conclude({ ...entry, written: true }, NOT_WAITED_FOR);
      } catch (error) {
        await verdicts.fail({ ...entry, written: false }, error);
      }
    });
    emit({ type: 'stage', stage: 'verify' });
    return outcomeOf({ objects: await verdicts.collect(entries), removals: [], problems: [] }, signal);
  } finally {
    feeds.stop();
  }
}
