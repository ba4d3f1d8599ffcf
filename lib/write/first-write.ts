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
 * Makes the write by which an object joins the release, on condition that it is still absent, or still `seen`. Each
 * release has a lock of its own, so another may be creating or adopting the same object at this very moment.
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
    // If it is a member by now, the conflict was with this run's own write, repeated after its answer was lost.
    return write(isMember({ ...step, object: current }, policy.release) ? undefined : current.metadata.resourceVersion);
  });
}

/** Throws if the object has got an owner since the plan was made. `--adopt` can't have meant a release that came later. */
export function refuseIfTaken(step: Step, current: StoredObject, { release, adopt }: Policy): void {
  const live = { ...step, object: current };
  const rival = otherManagerOf(live, release);
  if (rival === undefined || rival === (step.live && otherManagerOf({ ...step, object: step.live }, release))) return;
  if (adopt && releaseOf(live) === undefined) return;
  throw new ClusterError(`${rival} has taken it during this deploy. Only one of the two can have it in its templates.`);
}

export function withResourceVersion(body: KubeObject, resourceVersion: string | undefined): KubeObject {
  return withValueAt(body, ['metadata', 'resourceVersion'], resourceVersion);
}
