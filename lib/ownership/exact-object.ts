import { isDeepStrictEqual } from 'node:util';
import { isCustom } from '../kinds/index.ts';
import { type PrintedPath, withoutPaths } from '../resource/field-paths.ts';
import { groupVersionKindOf } from '../resource/identity.ts';
import {
  type FieldSet,
  isFields,
  type KubeObject,
  type ManagedFieldsEntry,
  mergeDeep,
  type StoredObject,
  valueAt,
  withValueAt,
} from '../resource/object.ts';
import { FIELD_MANAGER, MEMBER_ANNOTATION } from '../resource/ownership-marks.ts';
import {
  additionsByHand,
  CONFIG_CHANGED_AT,
  editablePodTemplatePath,
  isHandEditEntry,
  withoutHandEditsOfPodTemplate,
  withRestartStampsOf,
} from './hand-edits.ts';
import {
  fieldPath,
  fieldSetOf,
  hasField,
  identifies,
  isDavitEntry,
  isLeaf,
  leavesOf,
  unionOf,
  writesConfiguration,
} from './managed-fields.ts';
import { mergeValue } from './merge.ts';
import { hasDroppedFields, outlineOf } from './outline.ts';
import { fieldsLeftToOthers, type PlannedWrite, transferPatch } from './transfer.ts';

/**
 * Checks whether a plain server-side apply could leave the object different from its template, so that davit has to
 * merge on the client. An apply removes only fields that davit alone owns, and replaces atomic maps such as selectors
 * whole. The live object's metadata is enough to decide.
 */
export function needsMerge(step: PlannedWrite, live: StoredObject): boolean {
  const { body, settings } = step;
  const outline = outlineOf(live);
  const entries = live.metadata.managedFields ?? [];
  if (settings.ignoredFields || additionsByHand(live, 'pod-template').fields.length > 0) return true;
  if (isUntracked(step, entries) || (body.imagePullSecrets && live.imagePullSecrets)) return true;
  if (outline === undefined)
    return entriesAfterTransfer(step, live).some((entry) => !isDavitEntry(entry) && writesConfiguration(entry));
  const own = unionOf(entries.filter(isDavitEntry));
  const others = unionOf(entries.filter((entry) => !isDavitEntry(entry) && writesConfiguration(entry)));
  // `kubectl rollout undo` puts back an older outline, which may lack a field that davit shares with someone.
  const sharesField = !isLeaf(others) && leavesOf(own).some((path) => hasField(others, path));
  return (
    sharesField ||
    hasDroppedFields(withoutPaths(outline, fieldsLeftToOthers(step)), body) ||
    sharesAtomicMap(body, live, own, others)
  );
}

/**
 * Returns the complete object to write: the template's fields, plus the fields of other managers that should be
 * preserved. At `exactPaths`, only the template's fields remain.
 */
export function exactObject(step: PlannedWrite, live: StoredObject, exactPaths: readonly string[] = []): StoredObject {
  const entries = entriesAfterTransfer(step, live).filter(({ subresource }) => !subresource);
  const setOf = (isOwner: (entry: ManagedFieldsEntry) => boolean): FieldSet => unionOf(entries.filter(isOwner));
  const outline = outlineOf(live);
  const object = mergeValue(step.body, {
    rules: {
      podTemplatePath: editablePodTemplatePath(live)?.join('.'),
      exactPaths,
      isUntracked: isUntracked(step, entries),
    },
    path: '',
    live,
    outline,
    owners: {
      davit: withValueAt(setOf(isDavitEntry), ['f:status'], undefined),
      people: setOf(isHandEditEntry),
      controllers: setOf(isController),
    },
    ignored: fieldsLeftToOthers(step),
    isExact: false,
  }) as StoredObject;
  const tracked = withoutHandEditsOfPodTemplate(live) ?? [];
  return withValueAt(
    withRestartStampsOf(step.body, object, [CONFIG_CHANGED_AT]),
    ['metadata', 'managedFields'],
    tracked.some(isDavitEntry) ? tracked : [...tracked, firstEntryFor(step)],
  );
}

/** Returns `body` with the live values at the `ignored` paths, and with the live restart annotations that it lacks. */
export function withLiveValuesAt(ignored: readonly PrintedPath[], body: KubeObject, live: StoredObject): KubeObject {
  const rules = { podTemplatePath: undefined, exactPaths: [], isUntracked: false };
  const owners = { davit: undefined, people: undefined, controllers: undefined };
  const object = mergeValue(body, {
    rules,
    path: '',
    live,
    outline: undefined,
    owners,
    ignored,
    isExact: true,
  }) as KubeObject;
  return withRestartStampsOf(body, withRestartStampsOf(live, object));
}

/**
 * Returns the body to apply after a merged write, so that davit owns the template's fields without changing any value.
 */
export function bodyToClaimOwnership(
  { body, settings: { ignoredFields = [] } }: PlannedWrite,
  stored: StoredObject,
): KubeObject {
  const allOwned = unionOf(stored.metadata.managedFields?.filter(({ subresource }) => !subresource) ?? []);
  const claimed = withoutPaths(body, ignoredFields);
  return withStoredAtomicValues(claimed, stored, isLeaf(allOwned) ? undefined : allOwned) as KubeObject;
}

/** Checks whether another manager owns an atomic map that the template sets, or has left an extra key in one. */
function sharesAtomicMap(
  wanted: unknown,
  live: unknown,
  own: FieldSet | undefined,
  others: FieldSet | undefined,
): boolean {
  if (!isFields(wanted) || Object.keys(wanted).length === 0) return false;
  return Object.keys(wanted).some((key) => {
    const value = wanted[key];
    if (!isFields(value)) return false;
    const present = valueAt(live, key);
    const ownBelow = own?.[`f:${key}`];
    const othersBelow = others?.[`f:${key}`];
    const hasMoreKeys = isFields(present) && Object.keys(present).some((name) => !(name in value));
    const isShared = isLeaf(othersBelow) || (isLeaf(ownBelow) && hasMoreKeys && Object.keys(value).length > 0);
    return isShared || sharesAtomicMap(value, present, ownBelow, othersBelow);
  });
}

/**
 * Builds a managedFields entry for davit. If an object has no managedFields, the server tracks no owners until the next
 * server-side apply, which may never come.
 */
function firstEntryFor({ body, settings }: PlannedWrite): ManagedFieldsEntry {
  const {
    apiVersion,
    kind: _kind,
    metadata: { labels, annotations },
    ...content
  } = withoutPaths(body, settings.ignoredFields);
  // Only the server knows how a list's items are keyed, other than in a built-in pod template.
  const template = isCustom(groupVersionKindOf(body)) ? undefined : editablePodTemplatePath(body);
  const items = template
    ? withValueAt<FieldSet>({}, fieldPath(...template, 'spec'), namedItemsIn(valueAt(content, ...template, 'spec')))
    : {};
  const maps = fieldSetOf({ ...content, metadata: { labels, annotations } }, hasScalarOutsideLists);
  return {
    manager: FIELD_MANAGER,
    operation: 'Update',
    apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: mergeDeep(maps, items),
  };
}

/** Returns the field set of the list items that are keyed by name, in a pod spec or a container. */
function namedItemsIn(parent: unknown): FieldSet {
  const lists = ['containers', 'initContainers', 'volumes', 'env'].flatMap((field): [string, FieldSet][] => {
    const items = [valueAt(parent, field)].flat().filter(isFields);
    const steps = items.map((item): [string, FieldSet] => [
      `k:${JSON.stringify({ name: item.name })}`,
      { '.': {}, ...namedItemsIn(item) },
    ]);
    return items.length > 0 ? [[`f:${field}`, Object.fromEntries(steps)]] : [];
  });
  return Object.fromEntries(lists);
}

/**
 * Checks whether a value is or holds a scalar outside lists. A map of only lists would have an empty field set, which
 * means "atomic".
 */
function hasScalarOutsideLists(value: unknown): boolean {
  return isFields(value) ? Object.values(value).some(hasScalarOutsideLists) : value != null && !Array.isArray(value);
}

/** Replaces each atomic map or list in `wanted` with its stored value, which may include other managers' entries. */
function withStoredAtomicValues(wanted: unknown, stored: unknown, set: FieldSet | undefined): unknown {
  if (set === undefined || typeof wanted !== 'object' || isDeepStrictEqual(wanted, stored)) return wanted;
  if (Array.isArray(wanted) && Array.isArray(stored) && !isLeaf(set)) {
    return wanted.map((item: unknown) => {
      const step = Object.keys(set).find((candidate) => identifies(candidate, item)) ?? '';
      return withStoredAtomicValues(
        item,
        stored.find((other) => identifies(step, other)),
        set[step],
      );
    });
  }
  if (isLeaf(set) && stored !== undefined) return stored;
  if (!isFields(wanted)) return wanted;
  return Object.fromEntries(
    Object.entries(wanted).map(([key, value]) => [
      key,
      withStoredAtomicValues(value, valueAt(stored, key), set[`f:${key}`]),
    ]),
  );
}

function entriesAfterTransfer(step: PlannedWrite, live: StoredObject): readonly ManagedFieldsEntry[] {
  return transferPatch(step, live)?.managedFields ?? live.metadata.managedFields ?? [];
}

/** Checks whether a member has lost davit's managedFields entry. */
function isUntracked({ action }: PlannedWrite, entries: readonly ManagedFieldsEntry[]): boolean {
  return action === 'update' && !entries.some(isDavitEntry);
}

/**
 * Checks whether an entry is a controller's. A manager that owns davit's member annotation is not: it has only copied
 * the whole object, as a restore from backup does.
 */
function isController(entry: ManagedFieldsEntry): boolean {
  const isCopy = hasField(entry.fieldsV1, fieldPath('metadata', 'annotations', MEMBER_ANNOTATION));
  return !isDavitEntry(entry) && !isHandEditEntry(entry) && !isCopy;
}
