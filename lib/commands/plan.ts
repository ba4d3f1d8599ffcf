import type { Preview } from '../events.ts';
import { preview } from '../diff/preview.ts';
import { validateDeletions } from '../validate/deletions.ts';
import { isLocked } from '../release/record.ts';
import { checkedOptions } from './validate-options.ts';
import type { DeployOptions, ReconcileOptions } from './options.ts';
import { planRun } from '../pipeline/plan-release.ts';
import { inSession } from '../pipeline/session.ts';
import { validateRecord } from '../pipeline/take-lock.ts';

/** What `deploy` would do. It never writes, and needs only the right to read. */
export async function plan(options: DeployOptions): Promise<Preview> {
  return previewRun({ ...checkedOptions('deploy', options), mode: 'deploy' });
}

export function previewRun(options: ReconcileOptions): Promise<Preview> {
  return inSession(options, async (session) => {
    const state = await session.open();
    const { plan: planned } = await planRun(session, state, { isPreview: true });
    const unchecked = await Promise.all([validateRecord(session, planned, state), validateDeletions(session, planned)]);
    const { record } = state;
    const busy = isLocked(record) ? [`${record.lock?.holder} is deploying this release, so the plan will change.`] : [];
    for (const message of [...busy, ...planned.warnings]) session.emit({ type: 'warning', message });
    return preview(session, { ...planned, unchecked: [...planned.unchecked, ...unchecked.flat()] }, state.discovery);
  });
}
