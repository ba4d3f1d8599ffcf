import { ClusterError } from '../../errors.ts';
import { whyNotRecreate } from '../../plan/apply/action.ts';
import type { Policy, Step } from '../../plan/types.ts';
import { nameOf } from '../../resource/identity.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { retry, TRY_AGAIN } from '../../util/retry.ts';
import { applyStep } from '../../write/apply.ts';
import type { ExecutionContext } from '../context.ts';
import { remove, reread } from '../prune/delete.ts';

/** How long a stopped run waits to finish a replacement: twice a pod's default termination grace period. */
const FINISHING_SECONDS = 60;
/** A stopped run has to poll, because its watches have ended. */
const POLL_MS = 250;

interface Replacement {
  readonly step: Step;
  readonly old: StoredObject;
  readonly policy: Policy;
  readonly create: () => Promise<StoredObject>;
}

/** Deletes an object, and creates `step.body` in its place. */
export async function recreate(
  context: ExecutionContext,
  { step, old, policy, create }: Replacement,
): Promise<StoredObject> {
  const loss = await context.checkCascade({ ...step, object: old });
  if (loss) throw new ClusterError(`it was not replaced, because ${loss}`);
  let mayBeDeleted = false;
  const checkBeforeDelete = (current: LiveObject): string | undefined => {
    const reason = whyNotRecreate(step, current, policy);
    mayBeDeleted = reason === undefined;
    return reason;
  };
  try {
    // Use foreground deletion, so that the old object's pods are gone before the new object is created.
    const deletion = { timeoutSeconds: step.timeoutSeconds, propagation: 'Foreground', checkBeforeDelete } as const;
    const reason = await remove(context, { ...step, object: old }, deletion);
    if (reason) throw new ClusterError(`it was not replaced, because ${reason}`);
    return await create();
  } catch (error) {
    if (!mayBeDeleted) throw error;
    // Finish the replacement only if the user stopped the run, and never start a task then. A lost lock aborts the
    // signal too, but with a ClusterError.
    const isStopped = error === context.signal.reason && !(error instanceof ClusterError);
    if (isStopped && !step.isTask) {
      const replacement = await finishReplacing(context, step, old).catch(() => undefined);
      if (replacement === 'untouched') throw error;
      if (replacement) return replacement;
    }
    const message = `${nameOf(step.id)} may have been deleted, and was not recreated. Deploy again to create it.`;
    context.emit({ type: 'warning', message });
    throw error;
  }
}

/**
 * Creates the new object after the run was stopped, since stopping between the delete and the create would cause an
 * outage. Returns 'untouched' if the old object was never deleted, and undefined if it is not gone in time.
 */
async function finishReplacing(
  context: ExecutionContext,
  step: Step,
  old: StoredObject,
): Promise<StoredObject | 'untouched' | undefined> {
  const deadline = Date.now() + Math.min(step.timeoutSeconds, FINISHING_SECONDS) * 1000;
  return retry<StoredObject | 'untouched' | undefined>({ delayMs: POLL_MS }, async () => {
    const live = await reread(context, { ...step, object: old });
    if (live === undefined) return applyStep(context.client, step);
    if (!isTerminating(live.object)) return 'untouched';
    context.emit({
      type: 'warning',
      message: `${nameOf(step.id)} is already being deleted. Waiting to recreate it before stopping.`,
    });
    return Date.now() < deadline ? TRY_AGAIN : undefined;
  });
}
