import { isCustom, rulesOf } from '../kinds/index.ts';
import { referencesOf } from '../kinds/references.ts';
import { kindKey, nameOf } from '../resource/identity.ts';
import { valueAt, type KubeObject, type StoredObject } from '../resource/object.ts';
import { stakesOfDeleting } from './guarded.ts';
import { keepMarkOf } from './keep-marks.ts';
import type { Plan, Step } from './plan.ts';
import { REPLICAS } from './steps.ts';

/** What can refuse a restore, or keep the restored from becoming healthy. Those are undone first. */
const CONSTRAINTS =
  /^(ResourceQuota|LimitRange|NetworkPolicy\.networking\.k8s\.io|HorizontalPodAutoscaler\.autoscaling|\w+\.admissionregistration\.k8s\.io)$/;

/** One write, as a rollback finds it. */
export interface Written {
  readonly step: Step;
  /** Absent if the write created the object. */
  readonly before: StoredObject | undefined;
  /** What the write made of it. */
  readonly after: StoredObject | undefined;
  /** Absent if it is gone. */
  readonly current: StoredObject | undefined;
}

export function isConstraint({ step }: Written): boolean {
  return CONSTRAINTS.test(kindKey(step.id));
}

/** Why each of these writes must stay as it is, if it must. */
export function objectionsToUndoing(writes: readonly Written[], { removals }: Plan): Map<Written, string | undefined> {
  const successors = new Set(removals.flatMap(({ retirement }) => retirement?.successorList?.api ?? []).map(kindKey));
  const own = new Map(writes.map((write) => [write, objectionTo(write, successors)]));
  const staying = writes.filter((write) => own.get(write) && !write.step.isTask).map(({ step }) => step);
  const users = new Map(
    staying.flatMap(({ id, body }) => needsOf(body).map((used) => [`${id.namespace} ${used}`, id])),
  );
  const forOthers = ({ id }: Step): string | undefined => {
    const user = users.get(`${id.namespace} ${nameOf(id)}`);
    return user && `${nameOf(user)}, which stays as it is, uses it`;
  };
  return new Map(writes.map((write) => [write, own.get(write) ?? forOthers(write.step)]));
}

function objectionTo({ step, before, current }: Written, successorKinds: ReadonlySet<string>): string | undefined {
  const versions = [before, current].filter((object) => object !== undefined);
  if (step.isTask || versions.some((object) => rulesOf(object).task)) return "what a task has done can't be undone";
  const isGuarded = versions.some((object) => stakesOfDeleting({ ...step, object }));
  if (isGuarded || (before && current && dropsClaims(before, current)))
    return `a ${step.id.kind} that may hold data is never rolled back`;
  if (before || !current) return undefined;
  // The old and the new object of a migration often stand for one thing outside the cluster.
  if (successorKinds.has(kindKey(step.id))) return "it may be a Retirement's successor";
  if (isCustom(step.id) && current.metadata.finalizers?.length)
    return 'its finalizer may delete something outside the cluster';
  const mark = keepMarkOf(current.metadata);
  return mark && `it is marked ${mark}`;
}

function dropsClaims(before: StoredObject, current: StoredObject): boolean {
  const policies = [before, current].map((set) =>
    valueAt(set, 'spec', 'persistentVolumeClaimRetentionPolicy', 'whenScaled'),
  );
  return policies.includes('Delete') && Number(valueAt(before, ...REPLICAS)) < Number(valueAt(current, ...REPLICAS));
}

function needsOf(workload: KubeObject): string[] {
  const service = valueAt(workload, 'spec', 'serviceName');
  return [...referencesOf(workload), ...(typeof service === 'string' ? [`Service/${service}`] : [])];
}
