import type { ObjectResult } from '../../events.ts';
import { taskStateOf } from '../../kinds/index.ts';
import { fieldPath, fieldsOfDavit, hasField } from '../../ownership/managed-fields.ts';
import { identityKey, kindKey } from '../../resource/identity.ts';
import { type KubeObject, filterLabelsAndAnnotations, type StoredObject, valueAt } from '../../resource/object.ts';
import { digestOf, SPEC_DIGEST_ANNOTATION, withAnnotation, withoutMarks } from '../../resource/ownership-marks.ts';
import type { FinishedJob, FinishedJobs, Resource } from '../../resource/resource.ts';
import { sha256, toJson } from '../../util/json.ts';
import type { Plan, Step } from '../types.ts';

// A Job runs once for each version of its spec, unless it fails or is annotated replace-force.

function runsOncePerSpec({ id, settings, isGenerated }: Resource): boolean {
  return kindKey(id) === 'Job.batch' && settings.method !== 'replace-force' && !isGenerated;
}

function specDigestOf({ body }: Resource): string {
  return sha256(toJson(body.spec)).slice(0, 32);
}

export function withSpecDigest(resource: Resource): KubeObject {
  const { body } = resource;
  return runsOncePerSpec(resource) ? withAnnotation(body, SPEC_DIGEST_ANNOTATION, specDigestOf(resource)) : body;
}

export function isJobWithSameSpec(resource: Resource, live: StoredObject): boolean {
  if (!runsOncePerSpec(resource)) return false;
  const digest = live.metadata.annotations?.[SPEC_DIGEST_ANNOTATION];
  if (digest !== undefined) return digest === specDigestOf(resource);
  // Without that annotation, the whole template's digest tells: the last template had this spec and the live marks.
  const owned = fieldsOfDavit(live);
  const marks = filterLabelsAndAnnotations(live.metadata, (key, _value, field) =>
    hasField(owned, fieldPath('metadata', field, key)),
  );
  const last = withoutMarks({ ...resource.body, metadata: { ...resource.body.metadata, ...marks } });
  return sha256(toJson(last)) === digestOf(live);
}

/** Without a TTL, a Job that is gone was deleted by someone who wants it to run again. */
function isRemembered(resource: Resource): boolean {
  return runsOncePerSpec(resource) && valueAt(resource.body, 'spec', 'ttlSecondsAfterFinished') !== undefined;
}

export function earlierRunOf(resource: Resource, finished: FinishedJobs): FinishedJob | undefined {
  const run = isRemembered(resource) ? finished[identityKey(resource.id)] : undefined;
  return run?.spec === specDigestOf(resource) ? run : undefined;
}

/** What the record is to say after a run with these verdicts, or before one, with none. */
export function finishedJobsAfter(
  recorded: FinishedJobs,
  { steps, policy }: Plan,
  verdicts: readonly ObjectResult[] = [],
): FinishedJobs {
  const resultOf = new Map(verdicts.map((result) => [identityKey(result.id), result]));
  const runOf = (step: Step): FinishedJob | undefined => {
    const { verdict, written = false } = resultOf.get(identityKey(step.id)) ?? {};
    const state = step.live && !(written && step.write !== 'apply') ? taskStateOf(step.live) : undefined;
    const isSameJob = step.action === 'none' || (step.action === 'update' && step.write === 'apply');
    const spec = specDigestOf(step);
    if (step.earlierRun) return step.earlierRun;
    if (verdict === 'ready' || (isSameJob && state === 'succeeded')) return { spec, hasSucceeded: true };
    if (verdict === 'failed' || state === 'failed') return undefined;
    const isLeftToRun = verdict === 'unverified' && valueAt(step.body, 'spec', 'suspend') !== true;
    // A run that has not got as far as this Job leaves what is known of the earlier one.
    return isLeftToRun && written
      ? { spec, hasSucceeded: false }
      : written
        ? undefined
        : recorded[identityKey(step.id)];
  };
  // Only a deploy of all the templates shows that a Job has left them.
  const isWhole =
    policy.mode === 'deploy' && policy.prune && !policy.selectorAsFilter && Object.keys(policy.selector).length === 0;
  const runs = new Map(isWhole || policy.mode === 'teardown' ? [] : Object.entries(recorded));
  for (const step of steps.filter(isRemembered)) {
    const run = runOf(step);
    if (run) runs.set(identityKey(step.id), run);
    else runs.delete(identityKey(step.id));
  }
  return Object.fromEntries(runs);
}
