import { isDeepStrictEqual } from 'node:util';
import { isCustom } from '../kinds/index.ts';
import { endsHere, pathsBelowItem, pathsBelowKey, type PrintedPath } from '../resource/field-paths.ts';
import { groupVersionKindOf } from '../resource/identity.ts';
import {
  type Fields,
  type FieldSet,
  isFields,
  type KubeObject,
  type ManagedFieldsEntry,
  type LabelsAndAnnotations,
  filterLabelsAndAnnotations,
  mergeDeep,
  type StoredObject,
  valueAt,
} from '../resource/object.ts';
import { FIELD_MANAGER } from '../resource/ownership-marks.ts';
import { groupBy } from '../util/group-by.ts';

/** The keys that lead to a field in a `FieldSet`, such as `['f:spec', 'f:replicas']`. */
export type FieldPath = readonly string[];

export function fieldPath(...keys: readonly string[]): FieldPath {
  return keys.map((key) => `f:${key}`);
}

export function hasField(set: FieldSet | undefined, path: FieldPath): boolean {
  return path.reduce<FieldSet | undefined>((subset, step) => subset?.[step], set) !== undefined;
}

export function isDavitEntry({ manager, subresource }: ManagedFieldsEntry): boolean {
  return manager === FIELD_MANAGER && !subresource;
}

/**
 * Checks whether a manager has written anything besides status and finalizers. If a kind has no status subresource, its
 * controller writes those to the main resource. Argo CD also queues its syncs there, under `operation`.
 */
export function writesConfiguration({ subresource, fieldsV1 = {} }: ManagedFieldsEntry): boolean {
  const { 'f:status': _status, 'f:operation': _operation, 'f:metadata': metadata = {}, ...content } = fieldsV1;
  const { 'f:finalizers': _finalizers, ...otherMetadata } = metadata;
  return !subresource && Object.keys({ ...content, ...otherMetadata }).length > 0;
}

export function unionOf(entries: readonly ManagedFieldsEntry[]): FieldSet {
  const [first = {}, ...others] = entries.map(({ fieldsV1 = {} }) => fieldsV1);
  return others.reduce(mergeDeep, first);
}

export function fieldsOfDavit({ metadata }: StoredObject): FieldSet {
  return unionOf(metadata.managedFields?.filter(isDavitEntry) ?? []);
}

/** Returns the labels and annotations that did not come from davit's templates. */
export function metadataOfOthers(object: StoredObject): LabelsAndAnnotations {
  const owned = fieldsOfDavit(object);
  return filterLabelsAndAnnotations(
    object.metadata,
    (key, _value, field) => !hasField(owned, fieldPath('metadata', field, key)),
  );
}

/** Checks whether a set has no children, which means that it stands for a scalar, or for an atomic list or map. */
export function isLeaf(set: FieldSet | undefined): boolean {
  return set !== undefined && Object.keys(set).length === 0;
}

/** Returns the field set of a tree's keys, skipping those whose values fail `isIncluded`. */
export function fieldSetOf(tree: unknown, isIncluded: (value: unknown) => boolean = () => true): FieldSet {
  const entries = isFields(tree) ? Object.entries(tree).filter(([, child]) => isIncluded(child)) : [];
  return Object.fromEntries(entries.map(([key, child]) => [`f:${key}`, fieldSetOf(child, isIncluded)]));
}

/** Returns the path of every leaf in the set. */
export function leavesOf(set: FieldSet, path: FieldPath = []): FieldPath[] {
  const children = Object.entries(set).filter(([step]) => /^[fk]:/.test(step));
  if (children.length === 0) return '.' in set && !path.at(-1)?.startsWith('k:') ? [] : [path];
  return children.flatMap(([step, child]) => leavesOf(child, [...path, step]));
}

/** Removes `paths` from the set, along with any atomic value that contains one. List items are looked up in `live`. */
export function withoutFields(set: FieldSet, paths: readonly PrintedPath[], live: unknown): FieldSet {
  if (paths.length === 0) return set;
  const items: unknown[] = Array.isArray(live) ? live : [];
  const entries = Object.entries(set).flatMap(([step, child]): [string, FieldSet][] => {
    const index = items.findIndex((item) => identifies(step, item));
    const isKey = step.startsWith('f:');
    const below = isKey ? pathsBelowKey(paths, step.slice(2)) : pathsBelowItem(paths, items[index], index);
    if (below.length === 0) return [[step, child]];
    const rest = endsHere(below)
      ? {}
      : withoutFields(child, below, isKey ? valueAt(live, step.slice(2)) : items[index]);
    return isLeaf(rest) ? [] : [[step, rest]];
  });
  return Object.fromEntries(entries);
}

export function hasSameOwners(a: StoredObject, b: StoredObject): boolean {
  const ownersOf = ({ metadata: { managedFields = [] } }: StoredObject): Record<string, FieldSet> => {
    const managers = groupBy(managedFields.filter(writesConfiguration), ({ manager }) => manager);
    return Object.fromEntries([...managers].map(([manager, entries]) => [manager, unionOf(entries)]));
  };
  return isDeepStrictEqual(ownersOf(a), ownersOf(b));
}

/**
 * Returns the fields of `body` that davit doesn't own in `live`. Editing, removing or scaling a field takes its
 * ownership from davit, so metadata alone shows drift. There may be false positives, since the server doesn't record
 * every empty field.
 */
export function lostFields(body: KubeObject, live: StoredObject): FieldPath[] {
  // A leaf is either atomic, or a map or list in which davit has lost its last entry. The server keeps such an emptied
  // value in the set only if a PUT added it, or if it is a map without a schema.
  const wasPut = live.metadata.managedFields?.some((entry) => isDavitEntry(entry) && entry.operation === 'Update');
  const mayBeEmptied = (value: unknown): boolean => wasPut || (isFields(value) && isCustom(groupVersionKindOf(body)));

  const lost: FieldPath[] = [];
  const visit = (value: unknown, set: FieldSet | undefined, parent: FieldPath, step: string): void => {
    if (set === undefined) {
      if (value !== null) lost.push([...parent, step]);
      return;
    }
    if (typeof value !== 'object' || (Object.keys(set).length === 0 && !mayBeEmptied(value))) return;
    if (Array.isArray(value)) visitItems(value, set, [...parent, step]);
    else if (isFields(value)) visitFields(value, set, [...parent, step]);
  };
  const visitFields = (map: Fields, set: FieldSet, path: FieldPath): void => {
    for (const key of Object.keys(map)) if (isTracked(path, key)) visit(map[key], set[`f:${key}`], path, `f:${key}`);
  };
  const visitItems = (items: readonly unknown[], set: FieldSet, path: FieldPath): void => {
    const unmatched = Object.keys(set);
    for (const item of items) {
      const index = unmatched.findIndex((candidate) => identifies(candidate, item));
      const [step] = index < 0 ? [] : unmatched.splice(index, 1);
      if (step === undefined) lost.push(path);
      else if (!step.startsWith('v:')) visit(item, set[step], path, step);
    }
  };
  visitFields(body, fieldsOfDavit(live), []);
  return lost;
}

/**
 * Checks whether a `k:` or `v:` key identifies a list item. The item may omit defaulted fields, such as a port's
 * protocol.
 */
export function identifies(step: string, item: unknown): boolean {
  if (!/^[kv]:/.test(step)) return false;
  const key: unknown = JSON.parse(step.slice(2));
  if (step.startsWith('v:')) return isDeepStrictEqual(key, item);
  return isFields(key) && isFields(item) && Object.keys(key).every((name) => (item[name] ?? key[name]) === key[name]);
}

/** Formats a path for display, as in `spec.containers[web].image`. */
export function describeField(path: FieldPath): string {
  const describe = (step: string): string =>
    step.startsWith('f:') ? `.${step.slice(2)}` : `[${Object.values(JSON.parse(step.slice(2)) as Fields).join('/')}]`;
  return path.map(describe).join('').slice(1);
}

/** Checks whether the server records a field's owner. It doesn't for apiVersion, kind, name and namespace. */
function isTracked(path: FieldPath, key: string): boolean {
  if (path.length === 0) return key !== 'apiVersion' && key !== 'kind';
  return path.length > 1 || path[0] !== 'f:metadata' || (key !== 'name' && key !== 'namespace');
}
