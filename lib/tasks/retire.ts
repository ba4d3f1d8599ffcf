import { setTimeout as sleep } from 'node:timers/promises';
import { InputError } from '../errors.ts';
import type { Outcome } from '../events.ts';
import type { RetireOptions, ReconcileOptions } from './options.ts';
import { reconcile } from './reconcile.ts';
import { inSession } from './session.ts';

/** Carries out the input's Retirements, and nothing else. Between two tries it holds no lock. */
export async function retire({ everySeconds, ...rest }: RetireOptions): Promise<Outcome> {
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
