import type { Outcome } from '../events.ts';
import { loadAndConnect, planAndApply } from '../pipeline/run-release.ts';
import { QueuePlace } from '../release/queue.ts';
import { retry, TRY_AGAIN } from '../util/retry.ts';
import type { RetireOptions } from './options.ts';
import { parseOptions, policyFrom } from './resolve-options.ts';

/** Carries out the input's Retirements, and nothing else. It holds no lock between two tries. */
export async function retire(given: RetireOptions): Promise<Outcome> {
  const options = parseOptions('retire', given);
  const { everySeconds = 0 } = options;
  const policy = policyFrom(options, { mode: 'retire' });
  return loadAndConnect(options, policy, (release, source) =>
    retry({ delayMs: everySeconds * 1000, signal: release.signal }, async () => {
      // Each try is a run of its own to the others that want the lock.
      const queue = new QueuePlace(release.client, policy.release, Date.now());
      const outcome = await planAndApply({ ...release, queue }, source, options);
      const isWaiting = outcome.status === 'succeeded' && outcome.removals.some(({ fate }) => fate === 'waiting');
      return isWaiting && everySeconds > 0 ? TRY_AGAIN : outcome;
    }),
  );
}
