import { isDeepStrictEqual } from 'node:util';
import { dataLossRiskOf, isCustom, isFinishedTask, rulesOf, rulesOfKind } from '../../kinds/index.ts';
import {
  type ObjectReference,
  referencesOf,
  refersTo,
  serviceAccountOfToken,
  subjectsOf,
} from '../../kinds/references.ts';
import type { Lookup, LookupResults } from '../../plan/cluster-state.ts';
import type { Plan, Step } from '../../plan/types.ts';
import { kindKey, nameOf } from '../../resource/identity.ts';
import { keepMarkOf } from '../../resource/keep-annotations.ts';
import type { StoredObject } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { groupBy } from '../../util/group-by.ts';
import { dependentsQuery, preexistingDependentFinder } from './preexisting-dependents.ts';

/** One write of the failed deploy, with the object's state before it, after it, and now. */
export interface Written {
  readonly step: Step;
  /** Undefined if the write created the object. */
  readonly before: StoredObject | undefined;
  /** The object as the write left it. */
  readonly after: StoredObject | undefined;
  /** Undefined if the object no longer exists. */
  readonly current: StoredObject | undefined;
}

/** Checks whether the object can reject or hold back other objects, as a ResourceQuota can. These are undone first. */
export function isConstraint({ step }: Written): boolean {
  return rulesOfKind(step.id).constrainsOthers === true;
}

/** Returns the lookup whose result `reasonsNotToUndo` needs for this write, if it needs one. */
export function lookupForUndo(write: Written): Lookup | undefined {
  const created = createdBy(write);
  return created && dependentsQuery(created);
}

/** Returns the new object that undoing this write would delete, if any. Tasks are never undone. */
function createdBy({ step, before, current }: Written): LiveObject | undefined {
  return current && !before && !step.isTask ? { ...step, object: current } : undefined;
}

/** Maps each write to the reason why it must not be undone, or to undefined if it can be. */
export function reasonsNotToUndo(
  writes: readonly Written[],
  lookupResults: LookupResults,
  { removals }: Plan,
): Map<Written, string | undefined> {
  const successors = new Set(removals.flatMap(({ retirement }) => retirement?.successorList?.api ?? []).map(kindKey));
  const findPreexistingDependent = preexistingDependentFinder(lookupResults);
  const directReason = (write: Written): string | undefined => {
    const created = createdBy(write);
    const predecessor =
      created && removals.find(({ id, earlyPhase }) => earlyPhase !== undefined && kindKey(id) === kindKey(created.id));
    if (predecessor) return `it replaces ${nameOf(predecessor.id)}, which was pruned`;
    return reasonToKeep(write, successors) ?? (created && findPreexistingDependent(created));
  };
  const reasons = new Map(writes.map((write) => [write, directReason(write)]));
  const byName = groupBy(writes, ({ step }) => nameOf(step.id));
  const newBindings = writes.filter(({ step, before }) => !before && subjectsOf(step.body).length > 0);
  const neededBy = (reference: ObjectReference): Written[] => [
    ...(byName.get(nameOf(reference)) ?? []).filter(({ step }) => refersTo(reference, step.id)),
    ...newBindings.filter(({ step }) =>
      subjectsOf(step.body).some((subject) => refersTo(reference, { group: '', ...subject })),
    ),
  ];

  // Keep whatever a kept object refers to. The loop appends to the array, so indirect references are followed too.
  const staying = writes.filter((write) => reasons.get(write) && write.current && !isFinishedTask(write.current));
  for (const { step } of staying) {
    for (const used of referencesOf(step.body).flatMap(neededBy)) {
      // A task has already read its configuration, so that is restored: the workloads need the old values.
      if (reasons.get(used) || (step.isTask && used.before)) continue;
      reasons.set(used, `it is used by ${nameOf(step.id)}, which is not undone`);
      staying.push(used);
    }
  }
  return reasons;
}

/** Returns why a write must not be undone, considering only the object itself. */
function reasonToKeep(
  { step, before, after, current }: Written,
  successorKinds: ReadonlySet<string>,
): string | undefined {
  const versions = [before, current].filter((object) => object !== undefined);
  if (step.isTask || versions.some((object) => rulesOf(object).task)) return "a task's effects can't be undone";
  const mayHoldData = versions.some((object) => dataLossRiskOf({ ...step, object }));
  const losesDataOnRestore = before && current && rulesOfKind(step.id).losesDataOnRestore?.(before, current);
  if (mayHoldData || losesDataOnRestore) return `a ${step.id.kind} that may hold data is never rolled back`;
  if (before || !current) return undefined;
  // In a migration, the old and the new object often manage the same resource outside the cluster.
  if (successorKinds.has(kindKey(step.id))) return "it may be a Retirement's successor";
  if (isCustom(step.id) && current.metadata.finalizers?.length)
    return 'its finalizer may delete something outside the cluster';
  if (isFilledIn(step, after, current)) return 'someone else has changed it since the deploy';
  const mark = keepMarkOf(current.metadata);
  return mark && `it is marked ${mark}`;
}

/** Checks whether someone has changed a new object's data. A template may be a placeholder that others fill in. */
function isFilledIn({ settings }: Step, after: StoredObject | undefined, current: StoredObject): boolean {
  const fields = settings.ignoreChanges ? ['data', 'binaryData', 'spec'] : ['data', 'binaryData'];
  return (
    after !== undefined &&
    !serviceAccountOfToken(current) &&
    fields.some((field) => !isDeepStrictEqual(after[field], current[field]))
  );
}
