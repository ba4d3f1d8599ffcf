import { ClusterError } from '../../errors.ts';
import { hasStatus } from '../../kube/api-error.ts';
import { isImmutableFieldError } from '../../kube/explain-api-error.ts';
import { retryingConflicts } from '../../kube/retry-on-conflict.ts';
import { needsMerge } from '../../ownership/exact-object.ts';
import { transferPatch } from '../../ownership/transfer.ts';
import { ownMetadataPatch } from '../../plan/apply/action.ts';
import { possiblePrerequisites } from '../../plan/apply/prerequisites.ts';
import { withReplicasOf } from '../../plan/apply/steps.ts';
import { prunedBy } from '../../plan/prune/prune-first.ts';
import type { Plan, Step } from '../../plan/types.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import { applyStep } from '../../write/apply.ts';
import { dryRun } from '../../write/dry-run.ts';
import { refuseIfTaken, writeUnlessTaken } from '../../write/first-write.ts';
import { put } from '../../write/replace.ts';
import { retryingAdmission, type RetryPolicy } from '../../write/retry-admission.ts';
import type { ExecutionContext } from '../context.ts';
import { reread } from '../prune/delete.ts';
import { recreate } from './recreate.ts';
import { createOnce, isShortTtlJob } from './short-ttl-job.ts';

/** Returns a function that writes one step of this plan, and returns the object as the server stored it. */
export function writer(context: ExecutionContext, plan: Plan): (step: Step) => Promise<StoredObject> {
  const { client } = context;
  const { policy } = plan;
  const early = prunedBy(Infinity, plan.removals);
  const retryPolicy = {
    prerequisites: possiblePrerequisites([...plan.hooks, ...plan.steps]),
    waitsForWebhooks: true,
    signal: context.signal,
  };

  const retryPolicyFor = ({ id, phase }: Step): RetryPolicy => ({
    ...retryPolicy,
    prunedFirst: prunedBy(phase, early),
    freeSecretQuota: id.namespace === policy.release.namespace ? context.freeSecretQuota : undefined,
  });
  const send = <Result>(step: Step, request: () => Promise<Result>): Promise<Result> =>
    retryingAdmission(step, retryPolicyFor(step), () => {
      context.checkMayWrite();
      return request();
    });

  const create = async (step: Step): Promise<StoredObject> => {
    const stored = await writeUnlessTaken(client, { step, seen: undefined, policy }, (resourceVersion) =>
      send(step, () =>
        isShortTtlJob(step) ? createOnce(context, step, resourceVersion) : applyStep(client, step, { resourceVersion }),
      ),
    );
    if (!step.settings.ignoredFields) return stored;
    return (await transferOwnership(step, stored)) ?? stored;
  };

  /** Transfers field ownership in managedFields, if the step needs that. Returns the object as it is afterwards. */
  const transferOwnership = (step: Step, object: StoredObject): Promise<StoredObject | undefined> =>
    retryingConflicts(async (isRetry) => {
      const current = isRetry ? (await reread(context, { ...step, object }))?.object : object;
      if (current) refuseIfTaken(step, current, policy);
      const patch = current && transferPatch(step, current);
      return patch ? send(step, () => client.patch(step, { metadata: patch })) : current;
    });

  const replace = async (step: Step, old: StoredObject): Promise<StoredObject> => {
    if (context.isDeferred(step)) await send(step, () => dryRun(client, step));
    return recreate(context, { step, old, policy, create: () => create(step) });
  };

  const write = async (step: Step): Promise<StoredObject> => {
    const { live } = step;
    if (live === undefined) return create(step);
    if (step.write === 'recreate') return replace(step, live);
    const seen = await transferOwnership(step, live);
    const check = (current: StoredObject): void => refuseIfTaken(step, current, policy);
    if (step.write === 'put') return send(step, () => put(client, step, { check }));
    const update = (resourceVersion?: string): Promise<StoredObject> =>
      step.write === 'metadata'
        ? send(step, () => client.patch(step, { metadata: { ...ownMetadataPatch(step.body, live), resourceVersion } }))
        : send(step, () =>
            applyStep(client, step, { resourceVersion, merges: seen !== undefined && needsMerge(step, seen) }),
          );
    const written = step.action === 'adopt' ? writeUnlessTaken(client, { step, seen, policy }, update) : update();
    return written.catch((error: unknown) => {
      const mustRecreate = step.write === 'apply-or-recreate' && hasStatus(error, 422) && isImmutableFieldError(error);
      if (!mustRecreate) throw error;
      return replace(step.isAutoscaled ? { ...step, body: withReplicasOf(live, step.body) } : step, live);
    });
  };

  return async (step) => {
    const stored = await write(step);
    // The server accepts writes to a terminating object, so a successful write doesn't mean that it will stay.
    if (isTerminating(stored)) throw new ClusterError('someone deleted it during the deploy');
    return stored;
  };
}
