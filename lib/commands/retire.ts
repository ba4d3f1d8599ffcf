import { setTimeout as sleep } from 'node:timers/promises';
import { InputError } from '../errors.ts';
import type { Outcome } from '../events.ts';
import { checkedOptions } from './validate-options.ts';
import type { RetireOptions, ReconcileOptions } from './options.ts';
import { reconcile } from '../pipeline/run-release.ts';
import { inSession } from '../pipeline/session.ts';

/** Carries out the input's Retirements, and nothing else. Between two tries it holds no lock. */
export async function retire(given: RetireOptions): Promise<Outcome> {
  const { everySeconds, ...rest } = checkedOptions('retire', given);
  if (everySeconds !== undefined && !(everySeconds >= 1 && everySeconds <= 86_400)) {
    throw new InputError('--every must be from 1s to 24h.');
  }
  const options: ReconcileOptions = { ...rest, mode: 'retire', prune: true };
  return inSession(options, async (session) => {
    const { signal } = session;
    for (;;) {
      const outcome = await reconcile(session, options);
      const isWaiting = outcome.status === 'succeeded' && outcome.removals.some(({ fate }) => fate === 'waiting');
      if (everySeconds === undefined || !isWaiting) return outcome;
      await sleep(everySeconds * 1000, undefined, { signal }).catch(() => signal.throwIfAborted());
    }
  });
}
