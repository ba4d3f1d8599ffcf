import { summarizeNames } from '../util/text.ts';
import { withoutPaths, type PrintedPath } from '../resource/field-paths.ts';
import { sha256, toJson } from '../util/json.ts';
import { valueAt, withValueAt, type FieldSet, type StoredObject } from '../resource/object.ts';
import { settingsOf } from '../resource/annotations.ts';
import {
  describeField,
  fieldPath,
  fieldsOfDavit,
  isDavitEntry,
  leavesOf,
  unionOf,
  withoutFields,
  writesConfiguration,
  type FieldPath,
} from './managed-fields.ts';
import { additionsByHand, reorderedLists, type HandEdit } from './hand-edits.ts';
import { outlineOf } from './outline.ts';

const REPLICAS_PATH = fieldPath('spec', 'replicas');

/**
 * Returns a hash of which fields davit owns, without their values. Editing or removing a field takes its ownership from
 * davit, so the hash detects drift even when the templates are not available.
 */
export function fingerprintOf(object: StoredObject, { isAutoscaled }: { isAutoscaled: boolean }): string {
  const owned = unignoredFieldsOfDavit(object);
  return hashOf(isAutoscaled ? withValueAt(owned, REPLICAS_PATH, undefined) : owned);
}

/**
 * Describes the changes that redeploying the same template would undo, and who made them. Undefined if there are none.
 */
export function driftOf(object: StoredObject, fingerprint: string): string | undefined {
  const ignored = ignoredFieldsOf(object);
  const [reordered] = reorderedLists(withoutPaths(outlineOf(object), ignored), object);
  return (
    editsSince(fingerprint, object) ??
    describeEdit('edited', additionsByHand(object, 'pod-template', ignored)) ??
    (reordered && `the order of ${reordered} was changed`)
  );
}

/** Describes fields added by hand outside the pod template. A deploy keeps them, since they may be the only copy. */
export function describeHandAdditions(object: StoredObject): string | undefined {
  const { editors, fields } = additionsByHand(object, 'elsewhere', ignoredFieldsOf(object));
  const outline = outlineOf(object);
  const isInTemplate = (path: FieldPath): boolean =>
    valueAt(outline, ...path.map((step) => step.slice(2))) !== undefined;
  return describeEdit('added', { editors, fields: fields.filter((path) => !isInTemplate(path)) });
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

function describeEdit(verb: string, { editors, fields }: HandEdit): string | undefined {
  if (fields.length === 0) return undefined;
  return `${verb} by ${editors.join(' and ')}: ${summarizeNames(fields.map(describeField), 3)}`;
}

/**
 * Describes the edits that made the object's fingerprint differ from the recorded one. Undefined if it still matches.
 */
function editsSince(fingerprint: string, object: StoredObject): string | undefined {
  const entries = object.metadata.managedFields ?? [];
  // An autoscaler may have been added since the deploy, in which case the next deploy would leave the replicas to it.
  const isScaled = entries.some(
    ({ manager, subresource }) => manager === 'kube-controller-manager' && subresource === 'scale',
  );
  const owned = unignoredFieldsOfDavit(object);
  const variants = [
    owned,
    withValueAt(owned, REPLICAS_PATH, undefined),
    ...(isScaled ? [withValueAt(owned, REPLICAS_PATH, {})] : []),
  ];
  if (variants.some((variant) => hashOf(variant) === fingerprint)) return undefined;
  if (!entries.some(isDavitEntry))
    return 'its managedFields were lost, as in a restore. The next deploy compares it with its template';
  const lastWriteTime =
    entries
      .filter(isDavitEntry)
      .map(({ time = '' }) => time)
      .sort()
      .at(-1) ?? '';
  const edits = entries.filter(
    (entry) =>
      !isDavitEntry(entry) &&
      (entry.subresource === 'scale' || writesConfiguration(entry)) &&
      (entry.time ?? lastWriteTime) >= lastWriteTime,
  );
  const editors = [...new Set(edits.map(({ manager }) => manager))];
  const fields = edits.length === 0 ? [] : leavesOf(unionOf(edits));
  return describeEdit('edited', { editors, fields }) ?? 'a field was removed';
}
