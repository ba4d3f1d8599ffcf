import { ClusterError } from '../../errors.ts';
import { hasStatus } from '../../kube/api-error.ts';
import { prunedBy } from '../../plan/prune/prune-first.ts';
import { markChanges } from '../../plan/apply/action.ts';
import { needsMerge } from '../../ownership/exact-object.ts';
import { handoverPatch } from '../../ownership/transfer.ts';
import type { Plan, Step } from '../../plan/types.ts';
import { possiblePrerequisites } from '../../plan/apply/prerequisites.ts';
import { withCountOf } from '../../plan/apply/steps.ts';
import { isTerminating, type StoredObject } from '../../resource/object.ts';
import { applyStep } from '../../write/apply.ts';
import { retryingConflicts } from '../../kube/retry-on-conflict.ts';
import { dryRun } from '../../validate/dry-run.ts';
import { refuseIfTaken, writeUnlessTaken } from '../../write/first-write.ts';
import { createOnce, isFleeting } from './short-ttl-job.ts';
import { recreate } from './recreate.ts';
import { isAboutImmutableField } from '../../kube/explain-api-error.ts';
import { reread } from '../prune/delete.ts';
import { put } from '../../write/replace.ts';
import type { Run } from '../context.ts';
import { whileSettling } from '../../write/retry-admission.ts';

/** Makes the function that carries out one step of this plan, and gives the object as the server stored it. */
export function writer(run: Run, plan: Plan): (step: Step) => Promise<StoredObject> {
  const { cluster } = run;
  const { policy } = plan;
  const early = prunedBy(Infinity, plan.removals);
  const excuses = { prerequisites: possiblePrerequisites(plan.steps), waitsForWebhooks: true, signal: run.signal };

  const send = <Result>(step: Step, request: () => Promise<Result>): Promise<Result> =>
    whileSettling(step, { ...excuses, prunedFirst: prunedBy(step.phase, early) }, () => {
      run.checkMayWrite();
      return request();
    });

  const create = async (step: Step): Promise<StoredObject> => {
    const stored = await writeUnlessTaken(cluster, { step, seen: undefined, policy }, (resourceVersion) =>
      send(step, () =>
        isFleeting(step) ? createOnce(run, step, resourceVersion) : applyStep(cluster, step, { resourceVersion }),
      ),
    );
    return (step.settings.ignoredFields && (await handOver(step, stored))) ?? stored;
  };

  /** Gives the object as it is afterwards. */
  const handOver = (step: Step, object: StoredObject): Promise<StoredObject | undefined> =>
    retryingConflicts(async (isRetry) => {
      const current = isRetry ? (await reread(run, { ...step, object }))?.object : object;
      if (current) refuseIfTaken(step, current, policy);
      const patch = current && handoverPatch(step, current);
      return patch ? send(step, () => cluster.patch(step, { metadata: patch })) : current;
    });

  const replace = async (step: Step, old: StoredObject): Promise<StoredObject> => {
    if (step.isDeferred) await send(step, () => dryRun(cluster, step));
    return recreate(run, { step, old, policy, create: () => create(step) });
  };

  const write = async (step: Step): Promise<StoredObject> => {
    const { live } = step;
    if (live === undefined) return create(step);
    if (step.write === 'recreate') return replace(step, live);
    const seen = await handOver(step, live);
    const check = (current: StoredObject): void => refuseIfTaken(step, current, policy);
    if (step.write === 'put') return send(step, () => put(cluster, step, { check }));
    const update = (resourceVersion?: string): Promise<StoredObject> =>
      step.write === 'marks'
        ? send(step, () => cluster.patch(step, { metadata: { ...markChanges(step.body, live), resourceVersion } }))
        : send(step, () =>
            applyStep(cluster, step, { resourceVersion, merges: seen !== undefined && needsMerge(step, seen) }),
          );
    const written = step.action === 'adopt' ? writeUnlessTaken(cluster, { step, seen, policy }, update) : update();
    return written.catch((error: unknown) => {
      const mustRecreate = step.write === 'apply-or-recreate' && hasStatus(error, 422) && isAboutImmutableField(error);
      if (!mustRecreate) throw error;
      return replace(step.isAutoscaled ? { ...step, body: withCountOf(live, step.body) } : step, live);
    });
  };

  return async (step) => {
    const stored = await write(step);
    // The server accepts a write to an object that is on its way out.
    if (isTerminating(stored)) throw new ClusterError('someone deleted it during the deploy');
    return stored;
  };
}
