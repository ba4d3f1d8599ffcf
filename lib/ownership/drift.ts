import { abridged } from '../util/text.ts';
import { withoutPaths, type PrintedPath } from '../resource/field-paths.ts';
import { sha256, toJson } from '../util/json.ts';
import { valueAt, withValueAt, type FieldSet, type StoredObject } from '../resource/object.ts';
import { settingsOf } from '../resource/annotations.ts';
import {
  describeField,
  fieldPath,
  fieldsOfDavit,
  isDavits,
  leavesOf,
  unionOf,
  withoutFields,
  writesConfiguration,
  type FieldPath,
} from './managed-fields.ts';
import { additionsByHand, reorderedLists, type HandEdit } from './hand-edits.ts';
import { outlineOf } from './outline.ts';

const COUNT = fieldPath('spec', 'replicas');

/**
 * Stands for which fields of an object davit owns, and says nothing about their values. Whoever edits or removes a
 * field takes it from davit, so this shows drift where the templates are not at hand.
 */
export function fingerprintOf(object: StoredObject, { isAutoscaled }: { isAutoscaled: boolean }): string {
  const owned = unignoredFieldsOfDavit(object);
  return hashOf(isAutoscaled ? withValueAt(owned, COUNT, undefined) : owned);
}

function ignoredFieldsOf({ metadata }: StoredObject): readonly PrintedPath[] {
  return settingsOf(metadata.annotations).ignoredFields ?? [];
}

function unignoredFieldsOfDavit(object: StoredObject): FieldSet {
  return withoutFields(fieldsOfDavit(object), ignoredFieldsOf(object), object);
}

function hashOf(owned: FieldSet): string {
  return sha256(toJson(owned)).slice(0, 8);
}

/** What a deploy of the same template would undo, and who did it, as far as the server remembers. */
export function driftOf(object: StoredObject, fingerprint: string): string | undefined {
  const ignored = ignoredFieldsOf(object);
  const [reordered] = reorderedLists(withoutPaths(outlineOf(object), ignored), object);
  return (
    editsSince(fingerprint, object) ??
    describeEdit('edited', additionsByHand(object, 'pod-template', ignored)) ??
    (reordered && `the order of ${reordered} was changed`)
  );
}

/** What people have added outside the pod template. A deploy leaves that alone, as it may be the only copy. */
export function additionsTo(object: StoredObject): string | undefined {
  const { editors, fields } = additionsByHand(object, 'elsewhere', ignoredFieldsOf(object));
  const outline = outlineOf(object);
  const isTemplates = (path: FieldPath): boolean =>
    valueAt(outline, ...path.map((step) => step.slice(2))) !== undefined;
  return describeEdit('added', { editors, fields: fields.filter((path) => !isTemplates(path)) });
}

function describeEdit(verb: string, { editors, fields }: HandEdit): string | undefined {
  if (fields.length === 0) return undefined;
  return `${verb} by ${editors.join(' and ')}: ${abridged(fields.map(describeField), 3)}`;
}

function editsSince(fingerprint: string, object: StoredObject): string | undefined {
  const entries = object.metadata.managedFields ?? [];
  // An autoscaler may have come since the deploy, and the next one would leave the count to it.
  const isScaled = entries.some(
    ({ manager, subresource }) => manager === 'kube-controller-manager' && subresource === 'scale',
  );
  const owned = unignoredFieldsOfDavit(object);
  const readings = [owned, withValueAt(owned, COUNT, undefined), ...(isScaled ? [withValueAt(owned, COUNT, {})] : [])];
  if (readings.some((reading) => hashOf(reading) === fingerprint)) return undefined;
  if (!entries.some(isDavits))
    return 'its managedFields were lost, as in a restore. The next deploy compares it afresh';
  const written =
    entries
      .filter(isDavits)
      .map(({ time = '' }) => time)
      .sort()
      .at(-1) ?? '';
  const edits = entries.filter(
    (entry) =>
      !isDavits(entry) &&
      (entry.subresource === 'scale' || writesConfiguration(entry)) &&
      (entry.time ?? written) >= written,
  );
  const editors = [...new Set(edits.map(({ manager }) => manager))];
  const fields = edits.length === 0 ? [] : leavesOf(unionOf(edits));
  return describeEdit('edited', { editors, fields }) ?? 'a field was removed';
}
