import { ClusterError } from '../../errors.ts';
import type { Policy, Step } from '../../plan/types.ts';
import { configurationOf, restoredManagedFields, reversePatch, unrestoredFields } from './reverse-patch.ts';
import type { Written } from './guards.ts';
import { kindKey } from '../../resource/identity.ts';
import { DIGEST_ANNOTATION } from '../../resource/ownership-marks.ts';
import { isTerminating, mergeDeep, valueAt, type StoredObject } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { stuckPods } from '../../rollout/outdated-pods.ts';
import { applyStep } from '../../write/apply.ts';
import { retryingConflicts } from '../../kube/retry-on-conflict.ts';
import { recreate } from '../apply/recreate.ts';
import { removePods } from '../prune/delete.ts';
import type { ExecutionContext } from '../context.ts';

export interface Restoration extends Written {
  readonly before: StoredObject;
}

/** Restores the configuration and field ownership that an object had before the write, and returns the result. */
export async function restore(
  context: ExecutionContext,
  restoration: Restoration,
  policy: Policy,
): Promise<StoredObject> {
  const { step, before, after, current: found } = restoration;
  const isStatefulSet = kindKey(step.id) === 'StatefulSet.apps';
  const failedRevision = isStatefulSet ? valueAt(found, 'status', 'updateRevision') : undefined;
  const isSameObject = after?.metadata.uid === before.metadata.uid && !isTerminating(after);
  const restored = isSameObject
    ? await patchBack(context, step, before, after)
    : await createAgain(context, restoration, policy);
  const object = await retryingConflicts(async (isRetry) => {
    const current = isRetry ? await readExisting(context, step, restored) : restored;
    const { resourceVersion } = current.metadata;
    // If a field could not be restored, remove the digest, or the next deploy would take the object for unchanged.
    const annotations = unrestoredFields(before, current).length > 0 ? { [DIGEST_ANNOTATION]: null } : undefined;
    context.checkMayWrite();
    return context.client.patch(step, {
      metadata: { resourceVersion, annotations, managedFields: restoredManagedFields(before, current) },
    });
  });
  if (failedRevision) await deleteStuckPods(context, { ...step, object }, step.timeoutSeconds, failedRevision);
  return object;
}

function patchBack(
  context: ExecutionContext,
  step: Step,
  before: StoredObject,
  after: StoredObject,
): Promise<StoredObject> {
  return retryingConflicts(async () => {
    const current = await readExisting(context, step, after);
    const patch = reversePatch(step, before, after, current);
    if (patch === undefined) throw new ClusterError('someone else has changed it since the deploy');
    context.checkMayWrite();
    return context.client.patch(
      step,
      mergeDeep(patch, { metadata: { resourceVersion: current.metadata.resourceVersion } }),
    );
  });
}

function createAgain(
  context: ExecutionContext,
  { step, before, after }: Restoration,
  policy: Policy,
): Promise<StoredObject> {
  const body = configurationOf(before);
  const create = async (): Promise<StoredObject> => {
    context.checkMayWrite();
    return applyStep(context.client, { ...step, body });
  };
  return after ? recreate(context, { step: { ...step, body }, old: after, policy, create }) : create();
}

/** Reads the object again, and throws if it has been deleted or is terminating. */
async function readExisting({ client }: ExecutionContext, step: Step, known: StoredObject): Promise<StoredObject> {
  const current = await client.get(step);
  if (current?.metadata.uid === known.metadata.uid && !isTerminating(current)) return current;
  throw new ClusterError('someone has deleted it since the deploy');
}

/**
 * Deletes a StatefulSet's stuck pods of the failed revision. Its controller would wait forever for them to become ready
 * before replacing them.
 */
async function deleteStuckPods(
  context: ExecutionContext,
  set: LiveObject,
  timeoutSeconds: number,
  revision: unknown,
): Promise<void> {
  const pods = await stuckPods(context.informers, set, revision, { timeoutSeconds, signal: context.signal });
  context.checkMayWrite();
  await removePods(context, pods);
}
