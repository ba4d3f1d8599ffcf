import type { Preview } from '../events.ts';
import { preview } from '../execute/preview.ts';
import { isLocked } from '../release/lock.ts';
import type { DeployOptions, ReconcileOptions } from './options.ts';
import { planRun } from './planning.ts';
import { inSession } from './session.ts';

/** What `deploy` would do. It never writes, and needs only the right to read. */
export function plan(options: DeployOptions): Promise<Preview> {
  return previewRun({ ...options, mode: 'deploy' });
}

export function previewRun(options: ReconcileOptions): Promise<Preview> {
  return inSession(options, async (session) => {
    const standing = await session.open();
    const { plan: planned } = await planRun(session, standing, { isPreview: true });
    const { record } = standing;
    const busy = isLocked(record) ? [`${record.lock?.holder} is deploying this release, so the plan will change.`] : [];
    for (const message of [...busy, ...planned.warnings]) session.emit({ type: 'warning', message });
    return preview(session, planned, standing.catalog);
  });
}
