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
  return rulesOfKind(step.id).constrainsOthers === true;
}

export function lookupForUndo(write: Written): Lookup | undefined {
  const created = createdBy(write);
  return created && dependentsQuery(created);
}

/** The new object that undoing this write would delete. A task is never undone. */
function createdBy({ step, before, current }: Written): LiveObject | undefined {
  return current && !before && !step.isTask ? { ...step, object: current } : undefined;
}

/** Why each of these writes must stay as it is, if it must. */
export function objectionsToUndoing(
  writes: readonly Written[],
  lookupResults: LookupResults,
  { removals }: Plan,
): Map<Written, string | undefined> {
  const successors = new Set(removals.flatMap(({ retirement }) => retirement?.successorList?.api ?? []).map(kindKey));
  const findPreexistingDependent = preexistingDependentFinder(lookupResults);
  const objectionOfItsOwn = (write: Written): string | undefined => {
    const created = createdBy(write);
    const predecessor =
      created && removals.find(({ id, earlyPhase }) => earlyPhase !== undefined && kindKey(id) === kindKey(created.id));
    if (predecessor) return `it has taken the place of ${nameOf(predecessor.id)}, which is pruned`;
    return objectionTo(write, successors) ?? (created && findPreexistingDependent(created));
  };
  const objections = new Map(writes.map((write) => [write, objectionOfItsOwn(write)]));
  const byName = groupBy(writes, ({ step }) => nameOf(step.id));
  const newBindings = writes.filter(({ step, before }) => !before && subjectsOf(step.body).length > 0);
  const neededBy = (reference: ObjectReference): Written[] => [
    ...(byName.get(nameOf(reference)) ?? []).filter(({ step }) => refersTo(reference, step.id)),
    ...newBindings.filter(({ step }) =>
      subjectsOf(step.body).some((subject) => refersTo(reference, { group: '', ...subject })),
    ),
  ];

  // It grows as it is walked, since what stays for another's sake has needs too.
  const staying = writes.filter((write) => objections.get(write) && write.current && !isFinishedTask(write.current));
  for (const { step } of staying) {
    for (const used of referencesOf(step.body).flatMap(neededBy)) {
      // A task has read its configuration by now, and the workloads need the old one back.
      if (objections.get(used) || (step.isTask && used.before)) continue;
      objections.set(used, `${nameOf(step.id)}, which stays as it is, uses it`);
      staying.push(used);
    }
  }
  return objections;
}

function objectionTo(
  { step, before, after, current }: Written,
  successorKinds: ReadonlySet<string>,
): string | undefined {
  const versions = [before, current].filter((object) => object !== undefined);
  if (step.isTask || versions.some((object) => rulesOf(object).task)) return "what a task has done can't be undone";
  const isGuarded = versions.some((object) => dataLossRiskOf({ ...step, object }));
  if (isGuarded || (before && current && rulesOfKind(step.id).losesDataOnRestore?.(before, current)))
    return `a ${step.id.kind} that may hold data is never rolled back`;
  if (before || !current) return undefined;
  // The old and the new object of a migration often stand for one thing outside the cluster.
  if (successorKinds.has(kindKey(step.id))) return "it may be a Retirement's successor";
  if (isCustom(step.id) && current.metadata.finalizers?.length)
    return 'its finalizer may delete something outside the cluster';
  if (isFilledIn(step, after, current)) return 'someone else has changed it since the deploy';
  const mark = keepMarkOf(current.metadata);
  return mark && `it is marked ${mark}`;
}

/** A template may only make the place for data that people or programs put there. */
function isFilledIn({ settings }: Step, after: StoredObject | undefined, current: StoredObject): boolean {
  const fields = settings.ignoreChanges ? ['data', 'binaryData', 'spec'] : ['data', 'binaryData'];
  return (
    after !== undefined &&
    !serviceAccountOfToken(current) &&
    fields.some((field) => !isDeepStrictEqual(after[field], current[field]))
  );
}
