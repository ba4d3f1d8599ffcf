import type { ObjectResult, Outcome } from '../events.ts';
import type { Settings } from '../resource/annotations.ts';
import type { StoredObject } from '../resource/object.ts';
import type { Reference } from '../resource/resource.ts';
import { InformerFactory, type InformerSources } from '../rollout/informer-factory.ts';
import type { Observer, PodCheckOptions } from '../rollout/observer.ts';
import type { Session } from '../session.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { outcomeOf } from './outcome.ts';
import { blockerRemover } from './prune/delete.ts';
import { NOT_WAITED_FOR, ResultTracker } from './result-tracker.ts';

/** One write outside any release, such as a restart. */
export interface StandaloneWrite extends Reference, Pick<ObjectResult, 'action'> {
  readonly settings: Settings;
  readonly timeoutSeconds: number;
  /** The object before the write, unless it is new. */
  readonly found?: StoredObject;
  readonly write: (context: Session & Observer) => Promise<StoredObject>;
}

interface VerifyOptions extends Omit<InformerSources, 'client'>, PodCheckOptions {
  readonly verifyResult: boolean;
}

/** Makes the writes concurrently, verifies them, and returns the outcome. */
export async function runStandaloneWrites(
  session: Session,
  writes: readonly StandaloneWrite[],
  options: VerifyOptions,
): Promise<Outcome> {
  const { client, emit, signal } = session;
  const informers = new InformerFactory({ ...options, client });
  const removeBlocker = blockerRemover(session);
  const context = {
    ...session,
    ...options,
    informers,
    removeBlocker,
    podLabelsIn: () => ({ incoming: [], outgoing: [] }),
  };
  const verdicts = new ResultTracker(context);
  const entries = writes.map((write) => ({ ...write, source: '' }));
  emit({ type: 'stage', stage: 'main-phases', objects: writes.length });
  try {
    await mapConcurrently(entries, async (entry) => {
      if (verdicts.signal.aborted) return;
      try {
        const object = await entry.write(context);
        emit({ type: 'written', id: entry.id, action: entry.action, note: undefined });
        if (options.verifyResult) verdicts.watch({ ...entry, written: true }, { ...entry, object, wasWritten: true });
        else verdicts.conclude({ ...entry, written: true }, NOT_WAITED_FOR);
      } catch (error) {
        await verdicts.fail({ ...entry, written: false }, error);
      }
    });
    emit({ type: 'stage', stage: 'verify' });
    return outcomeOf({ objects: await verdicts.collect(entries), removals: [], problems: [] }, signal);
  } finally {
    informers.stop();
  }
}
