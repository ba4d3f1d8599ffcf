import type { Outcome } from '../events.ts';
import type { GateOptions } from '../pipeline/gates.ts';
import type { ManifestSource, Release } from '../pipeline/release.ts';
import { loadAndConnect, planAndApply } from '../pipeline/run-release.ts';
import { QueuePlace } from '../release/queue.ts';
import { retry, TRY_AGAIN } from '../util/retry.ts';
import type { RetireOptions } from './options.ts';
import { parseOptions, policyFrom } from './resolve-options.ts';

/** Carries out the input's Retirements, and nothing else. */
export async function retire(given: RetireOptions): Promise<Outcome> {
  const options = parseOptions('retire', given);
  return loadAndConnect(options, policyFrom(options, { mode: 'retire' }), (release, source) =>
    retireUntilDone(release, source, options),
  );
}

/** With `everySeconds`, tries again while a target is waiting. It holds no lock between two tries. */
export function retireUntilDone(
  release: Release,
  source: ManifestSource,
  options: GateOptions & { readonly everySeconds?: number },
): Promise<Outcome> {
  const { everySeconds = 0 } = options;
  return retry({ delayMs: everySeconds * 1000, signal: release.signal }, async () => {
    // Each try is a run of its own to the others that want the lock.
    const queue = new QueuePlace(release.client, release.policy.release, Date.now());
    const outcome = await planAndApply({ ...release, queue }, source, options);
    const isWaiting = outcome.status === 'succeeded' && outcome.removals.some(({ fate }) => fate === 'waiting');
    return isWaiting && everySeconds > 0 ? TRY_AGAIN : outcome;
  });
}
