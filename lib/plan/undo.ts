import { rulesOf } from '../kinds/index.ts';
import { marksWhere, patchBetween, satisfiesPatch, type Fields, type KubeObject } from '../resource/object.ts';
import type { ManagedFieldsEntry, StoredObject } from '../resource/object.ts';
import type { Live } from '../resource/resource.ts';
import { isDavits } from './fields.ts';
import { stakesOfDeleting } from './guarded.ts';
import { keepMarkOf } from './keep-marks.ts';

/** Counters that controllers keep among the annotations. They only go forward. */
const COUNTERS = ['deployment.kubernetes.io/revision', 'deprecated.daemonset.template.generation'];

/** Why a rollback leaves this object as the deploy wrote it. */
export function objectionToUndoing(live: Live, isNew: boolean): string | undefined {
  const { id, object } = live;
  if (rulesOf(object).task) return "what a task has done can't be undone";
  if (stakesOfDeleting(live)) return `a ${id.kind} that may hold data is never rolled back`;
  const mark = isNew && keepMarkOf(object.metadata);
  return mark ? `it is marked ${mark}` : undefined;
}

/** What people and templates say about an object, without what the server keeps. */
export function configurationOf({ status: _status, metadata, ...content }: StoredObject): KubeObject {
  const { name, namespace, finalizers, ownerReferences } = metadata;
  const marks = marksWhere(metadata, (key) => !COUNTERS.includes(key));
  return { ...content, metadata: { name, namespace, finalizers, ownerReferences, ...marks } };
}

/** The merge patch that takes back one write and nothing else. Nothing, if someone has changed those fields since. */
export function undoingPatch(before: StoredObject, after: StoredObject, current: StoredObject): Fields | undefined {
  const [old, written] = [configurationOf(before), configurationOf(after)];
  return satisfiesPatch(configurationOf(current), patchBetween(old, written)) ? patchBetween(written, old) : undefined;
}

/** Who owned which field before, so that the next deploy, by any tool, finds the object as if it were untouched. */
export function ownershipBefore(before: StoredObject, current: StoredObject): ManagedFieldsEntry[] {
  const earlier = before.metadata.managedFields?.filter(({ subresource }) => !subresource) ?? [];
  const isSince = (entry: ManagedFieldsEntry): boolean =>
    !!entry.subresource || !(isDavits(entry) || earlier.some(({ manager }) => manager === entry.manager));
  return [...earlier, ...(current.metadata.managedFields?.filter(isSince) ?? [])];
}
