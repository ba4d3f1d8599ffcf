import type { Restart } from './restart-select.ts';
import { FIELD_MANAGER } from '../resource/ownership-marks.ts';
import { withValueAt } from '../resource/object.ts';
import { outdatedPods } from '../rollout/outdated-pods.ts';
import type { Errand } from '../execute/standalone-writes.ts';
import { removePods } from '../execute/prune/delete.ts';

const RESTARTED_AT = ['spec', 'template', 'metadata', 'annotations', 'kubectl.kubernetes.io/restartedAt'];
/** Were the stamp davit's own, the next deploy would remove it, and so restart the pods again. */
const RESTARTER = { fieldManager: `${FIELD_MANAGER}-restart` };

export function restartErrand(restart: Restart): Errand {
  const { id, api, timeoutSeconds, deletesPods } = restart;
  // To the millisecond, so that two restarts in one second are two.
  const patch = withValueAt({ metadata: { uid: restart.object.metadata.uid } }, RESTARTED_AT, new Date().toISOString());
  return {
    ...restart,
    action: 'restart',
    found: restart.object,
    async write(run) {
      const object = await run.cluster.patch(restart, patch, RESTARTER);
      const patience = { timeoutSeconds, signal: run.signal };
      if (deletesPods) await removePods(run, await outdatedPods(run.feeds, { id, api, object }, patience));
      return object;
    },
  };
}
