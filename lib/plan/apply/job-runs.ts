import type { ObjectResult } from '../../events.ts';
import { taskStateOf } from '../../kinds/index.ts';
import { fieldPath, fieldsOfDavit, hasField } from '../../ownership/managed-fields.ts';
import { identityKey, kindKey } from '../../resource/identity.ts';
import { filterLabelsAndAnnotations, type KubeObject, type StoredObject, valueAt } from '../../resource/object.ts';
import {
  digestOf,
  SPEC_DIGEST_ANNOTATION,
  withAnnotation,
  withoutOwnershipMarks,
} from '../../resource/ownership-marks.ts';
import type { FinishedJob, FinishedJobs, Resource } from '../../resource/resource.ts';
import { sha256, toJson } from '../../util/json.ts';
import { hasFilter } from '../desired/filter.ts';
import type { Plan, Step } from '../types.ts';

// A Job runs once for each version of its spec, unless it fails or is annotated replace-force.

export function withSpecDigest(resource: Resource): KubeObject {
  const { body } = resource;
  return runsOncePerSpec(resource) ? withAnnotation(body, SPEC_DIGEST_ANNOTATION, specDigestOf(resource)) : body;
}

/** Checks whether the live Job was created from the same spec, and so must not run again. */
export function isJobWithSameSpec(resource: Resource, live: StoredObject): boolean {
  if (!runsOncePerSpec(resource)) return false;
  const digest = live.metadata.annotations?.[SPEC_DIGEST_ANNOTATION];
  if (digest !== undefined) return digest === specDigestOf(resource);
  // Without that annotation, use the whole template's digest: rebuild the last template from this spec and the live
  // labels and annotations, and compare.
  const owned = fieldsOfDavit(live);
  const ownedMetadata = filterLabelsAndAnnotations(live.metadata, (key, _value, field) =>
    hasField(owned, fieldPath('metadata', field, key)),
  );
  const last = withoutOwnershipMarks({ ...resource.body, metadata: { ...resource.body.metadata, ...ownedMetadata } });
  return sha256(toJson(last)) === digestOf(live);
}

/** Returns the recorded run of this Job, if it had the same spec. */
export function earlierRunOf(resource: Resource, finished: FinishedJobs): FinishedJob | undefined {
  const run = isTrackedInRecord(resource) ? finished[identityKey(resource.id)] : undefined;
  return run?.spec === specDigestOf(resource) ? run : undefined;
}

/** Returns the finished Jobs to store in the record, given a run's verdicts. Before the run, `verdicts` is empty. */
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
    // The run did not reach this Job, so the earlier entry still applies.
    if (!written) return recorded[identityKey(step.id)];
    const isLeftRunning = verdict === 'unverified' && valueAt(step.body, 'spec', 'suspend') !== true;
    return isLeftRunning ? { spec, hasSucceeded: false } : undefined;
  };
  // Only an unfiltered deploy that prunes can show that a Job is no longer in the templates.
  const isFullDeploy =
    policy.mode === 'deploy' &&
    policy.prune &&
    !policy.restores &&
    !hasFilter(policy) &&
    !policy.selectorAsFilter &&
    Object.keys(policy.selector).length === 0;
  const runs = new Map(isFullDeploy || policy.mode === 'teardown' ? [] : Object.entries(recorded));
  for (const step of steps.filter(isTrackedInRecord)) {
    const run = runOf(step);
    if (run) runs.set(identityKey(step.id), run);
    else runs.delete(identityKey(step.id));
  }
  return Object.fromEntries(runs);
}

function runsOncePerSpec({ id, settings, isGenerated }: Resource): boolean {
  return kindKey(id) === 'Job.batch' && settings.method !== 'replace-force' && !isGenerated;
}

function specDigestOf({ body }: Resource): string {
  return sha256(toJson(body.spec)).slice(0, 32);
}

/** Checks whether the record tracks this Job's runs. Without a TTL, a missing Job was deleted so that it runs again. */
function isTrackedInRecord(resource: Resource): boolean {
  return runsOncePerSpec(resource) && valueAt(resource.body, 'spec', 'ttlSecondsAfterFinished') !== undefined;
}
