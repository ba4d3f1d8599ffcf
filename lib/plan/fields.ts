import { isDeepStrictEqual } from 'node:util';
import { FIELD_MANAGER } from '../resource/marks.ts';
import { isFields, mergeDeep, type FieldSet, type Fields, type KubeObject } from '../resource/object.ts';
import type { ManagedFieldsEntry, StoredObject } from '../resource/object.ts';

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

export function ownsSameFields(a: StoredObject, b: StoredObject): boolean {
  return isDeepStrictEqual(fieldsOfDavit(a), fieldsOfDavit(b));
}

/**
 * The fields of `body` that are not in `set`. Whoever edits, removes or scales a field takes it out of davit's set,
 * so metadata alone shows drift. It errs towards listing a field: the server doesn't record every empty one.
 */
export function fieldsMissingFrom(set: FieldSet, body: KubeObject): FieldPath[] {
  const { apiVersion: _version, kind: _kind, metadata, ...content } = body;
  const tracked = Object.entries(metadata).filter(([key]) => !UNTRACKED_METADATA.includes(key));
  return missingFields({ ...content, metadata: Object.fromEntries(tracked) }, set, []);
}

function missingFields(fields: Fields, set: FieldSet, path: FieldPath): FieldPath[] {
  return Object.entries(fields).flatMap(([key, value]) =>
    value === null ? [] : missingBelow(value, set[`f:${key}`], [...path, `f:${key}`]),
  );
}

function missingBelow(value: unknown, set: FieldSet | undefined, path: FieldPath): FieldPath[] {
  if (set === undefined) return [path];
  if (Object.keys(set).length === 0) return []; // A leaf: a scalar, or an atomic map or list.
  if (isFields(value)) return missingFields(value, set, path);
  if (!Array.isArray(value)) return [];
  const unclaimed = new Set(Object.keys(set).filter((step) => step !== '.'));
  return value.flatMap((item: unknown) => {
    const step = [...unclaimed].find((candidate) => identifies(candidate, item));
    if (step === undefined) return [path];
    unclaimed.delete(step);
    return step.startsWith('v:') ? [] : missingBelow(item, set[step], [...path, step]);
  });
}

/** A key may have fields that the item leaves to their defaults, such as a port's protocol. */
function identifies(step: string, item: unknown): boolean {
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
