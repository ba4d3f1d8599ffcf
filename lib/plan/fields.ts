import { isDeepStrictEqual } from 'node:util';
import { isCustom } from '../kinds/index.ts';
import { typeOf } from '../resource/identity.ts';
import { FIELD_MANAGER } from '../resource/marks.ts';
import { isFields, marksWhere, mergeDeep, type FieldSet, type Fields, type KubeObject } from '../resource/object.ts';
import type { ManagedFieldsEntry, Marks, StoredObject } from '../resource/object.ts';

/** The steps to a field in a `FieldSet`. */
export type FieldPath = readonly string[];

/** The server doesn't record who owns these. */
const UNTRACKED_METADATA = ['name', 'namespace'];

export function fieldPath(...keys: readonly string[]): FieldPath {
  return keys.map((key) => `f:${key}`);
}

export function hasField(set: FieldSet | undefined, path: FieldPath): boolean {
  return path.reduce<FieldSet | undefined>((subset, step) => subset?.[step], set) !== undefined;
}

export function isDavits({ manager, subresource }: ManagedFieldsEntry): boolean {
  return manager === FIELD_MANAGER && !subresource;
}

export function unionOf(entries: readonly ManagedFieldsEntry[]): FieldSet {
  return entries.map(({ fieldsV1 = {} }) => fieldsV1).reduce(mergeDeep, {});
}

export function fieldsOfDavit({ metadata }: StoredObject): FieldSet {
  return unionOf(metadata.managedFields?.filter(isDavits) ?? []);
}

/** The labels and annotations that did not come from davit's templates. */
export function marksOfOthers(object: StoredObject): Marks {
  const owned = fieldsOfDavit(object);
  return marksWhere(object.metadata, (key, _value, field) => !hasField(owned, fieldPath('metadata', field, key)));
}

export function ownsSameFields(a: StoredObject, b: StoredObject): boolean {
  return isDeepStrictEqual(fieldsOfDavit(a), fieldsOfDavit(b));
}

/**
 * The fields of `body` that davit doesn't own in `live`. Whoever edits, removes or scales a field takes it from davit,
 * so metadata alone shows drift. It errs towards listing a field: the server doesn't record every empty one.
 */
export function lostFields(body: KubeObject, live: StoredObject): FieldPath[] {
  // What has nothing below it is atomic, or has lost its last member. The server only keeps such an emptied map or
  // list in the set if a PUT added it, or it is a map that no schema describes.
  const wasPut = live.metadata.managedFields?.some((entry) => isDavits(entry) && entry.operation === 'Update');
  const isInDoubt = (value: unknown): boolean => wasPut || (isFields(value) && isCustom(typeOf(body)));

  const lostIn = (value: unknown, set: FieldSet | undefined, path: FieldPath): FieldPath[] => {
    if (set === undefined) return value === null ? [] : [path];
    if (path.length > 0 && Object.keys(set).length === 0 && !isInDoubt(value)) return [];
    if (Array.isArray(value)) return lostItems(value, set, path);
    const entries = isFields(value) ? Object.entries(value) : [];
    return entries.flatMap(([key, child]) => lostIn(child, set[`f:${key}`], [...path, `f:${key}`]));
  };

  const lostItems = (items: readonly unknown[], set: FieldSet, path: FieldPath): FieldPath[] => {
    const unclaimed = Object.keys(set);
    return items.flatMap((item) => {
      const index = unclaimed.findIndex((candidate) => identifies(candidate, item));
      const [step] = index < 0 ? [] : unclaimed.splice(index, 1);
      if (step === undefined) return [path];
      return step.startsWith('v:') ? [] : lostIn(item, set[step], [...path, step]);
    });
  };

  const { apiVersion: _version, kind: _kind, metadata, ...content } = body;
  const tracked = Object.fromEntries(Object.entries(metadata).filter(([key]) => !UNTRACKED_METADATA.includes(key)));
  return lostIn({ ...content, metadata: tracked }, fieldsOfDavit(live), []);
}

/** A key may have fields that the item leaves to their defaults, such as a port's protocol. */
export function identifies(step: string, item: unknown): boolean {
  if (!/^[kv]:/.test(step)) return false;
  const key: unknown = JSON.parse(step.slice(2));
  if (step.startsWith('v:')) return isDeepStrictEqual(key, item);
  return isFields(key) && isFields(item) && Object.keys(key).every((name) => (item[name] ?? key[name]) === key[name]);
}

/** `spec.containers[web].image` */
export function describeField(path: FieldPath): string {
  const describe = (step: string): string =>
    step.startsWith('f:') ? `.${step.slice(2)}` : `[${Object.values(JSON.parse(step.slice(2)) as Fields).join('/')}]`;
  return path.map(describe).join('').slice(1);
}
