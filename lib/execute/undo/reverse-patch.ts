import { fieldPath, fieldsOfDavit, hasField, isDavits } from '../../ownership/managed-fields.ts';
import { REPLICAS, withReplicasOf } from '../../plan/apply/steps.ts';
import type { Step } from '../../plan/types.ts';
import { keepMarksIn } from '../../resource/keep-annotations.ts';
import {
  type Fields,
  type FieldSet,
  isFields,
  type KubeObject,
  type ManagedFieldsEntry,
  filterLabelsAndAnnotations,
  mergeDeep,
  patchBetween,
  satisfiesPatch,
  type StoredObject,
  valueAt,
  withValueAt,
} from '../../resource/object.ts';

/** Counters that controllers keep among the annotations. They only go forward. */
const COUNTERS = ['deployment.kubernetes.io/revision', 'deprecated.daemonset.template.generation'];

/** What people and templates say about an object, without what the server keeps. */
export function configurationOf({ status: _status, metadata, ...content }: StoredObject): KubeObject {
  const { name, namespace, finalizers, ownerReferences } = metadata;
  const marks = filterLabelsAndAnnotations(metadata, (key) => !COUNTERS.includes(key));
  return { ...content, metadata: { name, namespace, finalizers, ownerReferences, ...marks } };
}

/** What to restore. Whoever marked an object as one to keep meant that, whatever else went wrong in that deploy. */
export function withKeepMarksOf(after: StoredObject | undefined, before: StoredObject): StoredObject {
  const marks = Object.entries(keepMarksIn(after?.metadata ?? {})).filter(([, map]) => Object.keys(map).length > 0);
  return mergeDeep<Fields>(before, { metadata: Object.fromEntries(marks) }) as StoredObject;
}

/**
 * The merge patch that takes back one write and nothing else. Nothing, if someone has changed those fields since: half
 * of each version may be no version at all. Only a count stands on its own, and stays as they have set it.
 */
export function undoingPatch(
  step: Step,
  before: StoredObject,
  after: StoredObject,
  current: StoredObject,
): Fields | undefined {
  const [old, written] = [configurationOf(before), configurationOf(after)];
  const change = withValueAt(patchBetween(old, written), REPLICAS, undefined);
  if (!satisfiesPatch(configurationOf(current), change)) return undefined;
  const patch = patchBetween(written, old);
  // An autoscaler that came with this run may have changed the count since.
  const hadOwnCount = step.isAutoscaled && hasField(fieldsOfDavit(before), fieldPath(...REPLICAS));
  if (hadOwnCount) return withReplicasOf(before, patch);
  const isRescaled = valueAt(current, ...REPLICAS) !== valueAt(after, ...REPLICAS);
  return isRescaled ? withValueAt(patch, REPLICAS, undefined) : patch;
}

/** The fields that davit had set, and that someone else has changed during the run. */
export function unrestoredFields(before: StoredObject, restored: StoredObject): string[] {
  const within = (patch: Fields, owned: FieldSet, path: readonly string[]): string[] =>
    Object.entries(patch).flatMap(([key, value]) => {
      const below = owned[`f:${key}`];
      if (value === null || below === undefined) return [];
      return isFields(value) && Object.keys(below).length > 0
        ? within(value, below, [...path, key])
        : [[...path, key].join('.')];
    });
  return within(patchBetween(configurationOf(restored), configurationOf(before)), fieldsOfDavit(before), []);
}

/** Who owned which field before, so that the next deploy, by any tool, finds the object as if it were untouched. */
export function ownershipBefore(before: StoredObject, current: StoredObject): ManagedFieldsEntry[] {
  const earlier = before.metadata.managedFields?.filter(({ subresource }) => !subresource) ?? [];
  const isSince = (entry: ManagedFieldsEntry): boolean =>
    !!entry.subresource || !(isDavits(entry) || earlier.some(({ manager }) => manager === entry.manager));
  return [...earlier, ...(current.metadata.managedFields?.filter(isSince) ?? [])];
}
