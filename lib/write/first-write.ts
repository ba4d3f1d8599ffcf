import { ClusterError } from '../errors.ts';
import type { Client } from '../kube/client.ts';
import { otherManagerOf } from '../plan/apply/action.ts';
import type { Policy, Step } from '../plan/types.ts';
import { isMember, releaseOf } from '../resource/ownership-marks.ts';
import { withValueAt, type KubeObject, type StoredObject } from '../resource/object.ts';
import { retryingConflicts } from '../kube/retry-on-conflict.ts';

/** No object has this resourceVersion, so an apply with it conflicts if the object exists, and creates it if not. */
export const ONLY_IF_ABSENT = '1';

/**
 * Makes the write that adds an object to the release, provided that the object is still absent, or unchanged from
 * `seen`. Each release has its own lock, so another may be creating or adopting the same object at the same time.
 */
export function writeUnlessTaken(
  client: Client,
  { step, seen, policy }: { step: Step; seen: StoredObject | undefined; policy: Policy },
  write: (resourceVersion: string | undefined) => Promise<StoredObject>,
): Promise<StoredObject> {
  return retryingConflicts(async (isRetry) => {
    const current = isRetry ? await client.get(step, { metadataOnly: true }) : seen;
    if (current === undefined) return write(ONLY_IF_ABSENT);
    refuseIfTaken(step, current, policy);
    // If it is already a member, the conflict was with this run's own write, retried after a lost response.
    return write(isMember({ ...step, object: current }, policy.release) ? undefined : current.metadata.resourceVersion);
  });
}

/** Throws if another release or tool has taken the object since planning. --adopt overrides this only for a tool. */
export function refuseIfTaken(step: Step, current: StoredObject, { release, adopt }: Policy): void {
  const live = { ...step, object: current };
  const otherManager = otherManagerOf(live, release);
  if (
    otherManager === undefined ||
    otherManager === (step.live && otherManagerOf({ ...step, object: step.live }, release))
  )
    return;
  if (adopt && releaseOf(live) === undefined) return;
  throw new ClusterError(
    `${otherManager} has taken it during this deploy. Remove it from the templates of one of the two.`,
  );
}

export function withResourceVersion(body: KubeObject, resourceVersion: string | undefined): KubeObject {
  return withValueAt(body, ['metadata', 'resourceVersion'], resourceVersion);
}
