import { preview } from '../diff/preview.ts';
import type { Preview } from '../events.ts';
import type { Policy } from '../plan/types.ts';
import { isLocked } from '../release/record.ts';
import { validateDeletions } from '../validate/deletions.ts';
import { planRelease } from './plan-release.ts';
import { loadAndConnect, type ReleaseOptions } from './run-release.ts';
import { validateRecord } from './take-lock.ts';

/** Loads, connects and plans as a deploy does. In place of applying the plan, it describes it. */
export function previewRelease(options: ReleaseOptions, policy: Policy): Promise<Preview> {
  return loadAndConnect(options, policy, async (release, manifests) => {
    const plan = await planRelease(release, manifests, await release.prefetcher.readReleaseState());
    // A deploy finds out about these when it gets to them. A preview has to ask.
    const unchecked = await Promise.all([validateRecord(release, plan), validateDeletions(release, plan)]);
    const { record, validation } = plan;
    if (isLocked(record)) release.warn(`${record.lock?.holder} is deploying this release, so the plan will change.`);
    for (const warning of plan.warnings) release.warn(warning);
    const described = await preview(release.client, plan, validation.results);
    return {
      ...described,
      unchecked: [...plan.unchecked, ...validation.unchecked, ...unchecked.flat(), ...plan.listErrors],
    };
  });
}
