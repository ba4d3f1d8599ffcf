import { ClusterError } from '../../errors.ts';
import type { Policy, Step } from '../../plan/types.ts';
import { configurationOf, ownershipBefore, undoingPatch, unrestoredFields } from './reverse-patch.ts';
import type { Written } from './guards.ts';
import { kindKey } from '../../resource/identity.ts';
import { DIGEST_ANNOTATION } from '../../resource/ownership-marks.ts';
import { isTerminating, mergeDeep, valueAt, type StoredObject } from '../../resource/object.ts';
import type { Live } from '../../resource/resource.ts';
import { stuckPods } from '../../rollout/outdated-pods.ts';
import { applyStep } from '../../write/apply.ts';
import { retryingConflicts } from '../../kube/retry-on-conflict.ts';
import { recreate } from '../apply/recreate.ts';
import { removePods } from '../prune/delete.ts';
import type { Run } from '../context.ts';

export interface Restoration extends Written {
  readonly before: StoredObject;
}

/** Puts back the configuration that an object had, and gives the object as it is then. */
export async function restore(run: Run, restoration: Restoration, policy: Policy): Promise<StoredObject> {
  const { step, before, after, current: found } = restoration;
  const isStatefulSet = kindKey(step.id) === 'StatefulSet.apps';
  const failedRevision = isStatefulSet && valueAt(found, 'status', 'updateRevision');
  const isSameObject = after?.metadata.uid === before.metadata.uid && !isTerminating(after);
  const restored = isSameObject
    ? await patchBack(run, step, before, after)
    : await createAgain(run, restoration, policy);
  const object = await retryingConflicts(async (isRetry) => {
    const current = isRetry ? await existing(run, step, restored) : restored;
    const { resourceVersion } = current.metadata;
    // With its digest and its fields both back, the next deploy would take it for unchanged.
    const annotations = unrestoredFields(before, current).length > 0 ? { [DIGEST_ANNOTATION]: null } : undefined;
    run.checkMayWrite();
    return run.cluster.patch(step, {
      metadata: { resourceVersion, annotations, managedFields: ownershipBefore(before, current) },
    });
  });
  if (failedRevision) await unblock(run, { ...step, object }, step.timeoutSeconds, failedRevision);
  return object;
}

function patchBack(run: Run, step: Step, before: StoredObject, after: StoredObject): Promise<StoredObject> {
  return retryingConflicts(async () => {
    const current = await existing(run, step, after);
    const patch = undoingPatch(step, before, after, current);
    if (patch === undefined) throw new ClusterError('someone else has changed it since the deploy');
    run.checkMayWrite();
    return run.cluster.patch(
      step,
      mergeDeep(patch, { metadata: { resourceVersion: current.metadata.resourceVersion } }),
    );
  });
}

function createAgain(run: Run, { step, before, after }: Restoration, policy: Policy): Promise<StoredObject> {
  const body = configurationOf(before);
  const create = async (): Promise<StoredObject> => {
    run.checkMayWrite();
    return applyStep(run.cluster, { ...step, body });
  };
  return after ? recreate(run, { step: { ...step, body }, old: after, policy, create }) : create();
}

async function existing({ cluster }: Run, step: Step, known: StoredObject): Promise<StoredObject> {
  const current = await cluster.get(step);
  if (current?.metadata.uid === known.metadata.uid && !isTerminating(current)) return current;
  throw new ClusterError('someone has deleted it since the deploy');
}

/** Its controller waits for ever for a pod of the failed revision to become ready, and only then replaces it. */
async function unblock(run: Run, set: Live, timeoutSeconds: number, revision: unknown): Promise<void> {
  const pods = await stuckPods(run.feeds, set, revision, { timeoutSeconds, signal: run.signal });
  run.checkMayWrite();
  await removePods(run, pods);
}
