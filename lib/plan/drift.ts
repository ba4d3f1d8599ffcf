import { abridged } from '../resource/abridged.ts';
import { sha256, toJson } from '../resource/json.ts';
import { withValueAt, type FieldSet, type StoredObject } from '../resource/object.ts';
import {
  describeField,
  fieldPath,
  fieldsOfDavit,
  isDavits,
  unionOf,
  writesConfiguration,
  type FieldPath,
} from './fields.ts';

const COUNT = fieldPath('spec', 'replicas');

/**
 * Stands for which fields of an object davit owns, and says nothing about their values. Whoever edits or removes a
 * field takes it from davit, so this shows drift where the templates are not at hand.
 */
export function fingerprintOf(object: StoredObject, { isAutoscaled }: { isAutoscaled: boolean }): string {
  return hashOf(isAutoscaled ? withValueAt(fieldsOfDavit(object), COUNT, undefined) : fieldsOfDavit(object));
}

function hashOf(owned: FieldSet): string {
  return sha256(toJson(owned)).slice(0, 8);
}

/** Who has edited what, as far as the server remembers. Nothing, if the object still has this fingerprint. */
export function driftOf(object: StoredObject, fingerprint: string): string | undefined {
  const entries = object.metadata.managedFields ?? [];
  // An autoscaler may have come since the deploy, and the next one would leave the count to it.
  const isScaled = entries.some(
    ({ manager, subresource }) => manager === 'kube-controller-manager' && subresource === 'scale',
  );
  const owned = fieldsOfDavit(object);
  const readings = [owned, withValueAt(owned, COUNT, undefined), ...(isScaled ? [withValueAt(owned, COUNT, {})] : [])];
  if (readings.some((reading) => hashOf(reading) === fingerprint)) return undefined;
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
  if (edits.length === 0) return 'a field was removed';
  const editors = [...new Set(edits.map(({ manager }) => manager))].join(' and ');
  return `edited by ${editors}: ${abridged(leavesOf(unionOf(edits), []).map(describeField), 3)}`;
}

function leavesOf(set: FieldSet, path: FieldPath): FieldPath[] {
  const children = Object.entries(set).filter(([step]) => /^[fk]:/.test(step));
  return children.length === 0 ? [path] : children.flatMap(([step, child]) => leavesOf(child, [...path, step]));
}
