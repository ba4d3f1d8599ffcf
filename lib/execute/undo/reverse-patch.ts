import { fieldPath, fieldsOfDavit, hasField, isDavitEntry } from '../../ownership/managed-fields.ts';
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

/** Annotations in which controllers keep a counter. They must only increase, so they are never restored. */
const COUNTERS = ['deployment.kubernetes.io/revision', 'deprecated.daemonset.template.generation'];

/** Returns an object without its status and the metadata that the server and controllers maintain. */
export function configurationOf({ status: _status, metadata, ...content }: StoredObject): KubeObject {
  const { name, namespace, finalizers, ownerReferences } = metadata;
  const labelsAndAnnotations = filterLabelsAndAnnotations(metadata, (key) => !COUNTERS.includes(key));
  return { ...content, metadata: { name, namespace, finalizers, ownerReferences, ...labelsAndAnnotations } };
}

/** Returns `before` with the keep marks of `after`. Undoing a deploy never removes a keep mark that it added. */
export function withKeepMarksOf(after: StoredObject | undefined, before: StoredObject): StoredObject {
  const labelsAndAnnotations = Object.entries(keepMarksIn(after?.metadata ?? {})).filter(
    ([, map]) => Object.keys(map).length > 0,
  );
  return mergeDeep<Fields>(before, { metadata: Object.fromEntries(labelsAndAnnotations) }) as StoredObject;
}

/**
 * Returns the merge patch that undoes one write and nothing else. Returns undefined if someone has changed any of the
 * written fields since, because a mix of two versions may not work. `spec.replicas` is the exception: it is independent
 * of the other fields, so it keeps the value that they set.
 */
export function reversePatch(
  step: Step,
  before: StoredObject,
  after: StoredObject,
  current: StoredObject,
): Fields | undefined {
  const [old, written] = [configurationOf(before), configurationOf(after)];
  const change = withValueAt(patchBetween(old, written), REPLICAS, undefined);
  if (!satisfiesPatch(configurationOf(current), change)) return undefined;
  const patch = patchBetween(written, old);
  // If this run handed the replicas to an autoscaler, restore davit's value, whatever the autoscaler has set since.
  const ownedReplicas = step.isAutoscaled && hasField(fieldsOfDavit(before), fieldPath(...REPLICAS));
  if (ownedReplicas) return withReplicasOf(before, patch);
  const isRescaled = valueAt(current, ...REPLICAS) !== valueAt(after, ...REPLICAS);
  return isRescaled ? withValueAt(patch, REPLICAS, undefined) : patch;
}

/** Returns the paths of the fields that davit owned before the run, and that don't have their old values back. */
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

/**
 * Returns the managedFields from before the write, plus the entries of subresources and of new managers. With them, the
 * next deploy, by any tool, treats the object as if this run had not touched it.
 */
export function restoredManagedFields(before: StoredObject, current: StoredObject): ManagedFieldsEntry[] {
  const earlier = before.metadata.managedFields?.filter(({ subresource }) => !subresource) ?? [];
  const isNewOrSubresource = (entry: ManagedFieldsEntry): boolean =>
    !!entry.subresource || !(isDavitEntry(entry) || earlier.some(({ manager }) => manager === entry.manager));
  return [...earlier, ...(current.metadata.managedFields?.filter(isNewOrSubresource) ?? [])];
}
