import { ClusterError } from '../../errors.ts';
import { objectionToRecreating } from '../../plan/apply/action.ts';
import type { Policy, Step } from '../../plan/types.ts';
import { nameOf } from '../../resource/identity.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { retry, TRY_AGAIN } from '../../util/retry.ts';
import { applyStep } from '../../write/apply.ts';
import type { ExecutionContext } from '../context.ts';
import { remove, reread } from '../prune/delete.ts';

/** Twice the time that a pod gets to end, by default. */
const FINISHING_SECONDS = 60;
/** A run's watches end when it is stopped. */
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
    const objection = objectionToRecreating(step, current, policy);
    mayBeDeleted = objection === undefined;
    return objection;
  };
  try {
    // In the foreground, since the successor must not meet the old one's pods.
    const deletion = { timeoutSeconds: step.timeoutSeconds, propagation: 'Foreground', checkBeforeDelete } as const;
    const objection = await remove(context, { ...step, object: old }, deletion);
    if (objection) throw new ClusterError(`it was not replaced, because ${objection}`);
    return await create();
  } catch (error) {
    if (!mayBeDeleted) throw error;
    // A lost lock aborts the run too, with a ClusterError. And whoever stops a run wants no task to start.
    const isStopped = error === context.signal.reason && !(error instanceof ClusterError);
    const successor = isStopped && !step.isTask && (await finish(context, step, old).catch(() => undefined));
    if (successor === 'untouched') throw error;
    if (successor) return successor;
    const message = `${nameOf(step.id)} may be deleted, and its successor is not created. Deploy again to create it.`;
    context.emit({ type: 'warning', message });
    throw error;
  }
}

/** To stop between the two halves would turn a cancelled job into an outage. */
async function finish(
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
      message: `${nameOf(step.id)} is being deleted, so its successor is still created.`,
    });
    return Date.now() < deadline ? TRY_AGAIN : undefined;
  });
}
