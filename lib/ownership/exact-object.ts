import { isDeepStrictEqual } from 'node:util';
import { isCustom } from '../kinds/index.ts';
import { type PrintedPath, withoutPaths } from '../resource/field-paths.ts';
import { typeOf } from '../resource/identity.ts';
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
  isByHand,
  withoutHandEditsOfPodTemplate,
  withStampsOf,
} from './hand-edits.ts';
import {
  fieldPath,
  fieldSetOf,
  hasField,
  identifies,
  isDavits,
  isLeaf,
  leavesOf,
  unionOf,
  writesConfiguration,
} from './managed-fields.ts';
import { merged } from './merge.ts';
import { hasDroppedFields, outlineOf } from './outline.ts';
import { fieldsLeftToOthers, type PlannedWrite, transferPatch } from './transfer.ts';

/**
 * Whether a server-side apply could leave the object other than the template says. It removes only what davit alone
 * owns, and it replaces a selector as a whole. The live object's metadata is enough to tell.
 */
export function needsMerge(step: PlannedWrite, live: StoredObject): boolean {
  const { body, settings } = step;
  const [outline, entries] = [outlineOf(live), live.metadata.managedFields ?? []];
  if (settings.ignoredFields || additionsByHand(live, 'pod-template').fields.length > 0) return true;
  if (isUntracked(step, entries) || (body.imagePullSecrets && live.imagePullSecrets)) return true;
  if (outline === undefined)
    return entriesAfterTransfer(step, live).some((entry) => !isDavits(entry) && writesConfiguration(entry));
  const own = unionOf(entries.filter(isDavits));
  const others = unionOf(entries.filter((entry) => !isDavits(entry) && writesConfiguration(entry)));
  // `kubectl rollout undo` puts back an older outline, which may lack a field that davit shares with someone.
  const sharesField = !isLeaf(others) && leavesOf(own).some((path) => hasField(others, path));
  return (
    sharesField ||
    hasDroppedFields(withoutPaths(outline, fieldsLeftToOthers(step)), body) ||
    sharesWholeMap(body, live, own, others)
  );
}

/** Whether someone else has written a map that has one owner as a whole, or has left a key in it. */
function sharesWholeMap(
  wanted: unknown,
  live: unknown,
  own: FieldSet | undefined,
  others: FieldSet | undefined,
): boolean {
  if (!isFields(wanted) || Object.keys(wanted).length === 0) return false;
  return Object.keys(wanted).some((key) => {
    const [value, present, ownBelow, othersBelow] = [
      wanted[key],
      valueAt(live, key),
      own?.[`f:${key}`],
      others?.[`f:${key}`],
    ];
    if (!isFields(value)) return false;
    const hasMoreKeys = isFields(present) && Object.keys(present).some((name) => !(name in value));
    const isShared = isLeaf(othersBelow) || (isLeaf(ownBelow) && hasMoreKeys && Object.keys(value).length > 0);
    return isShared || sharesWholeMap(value, present, ownBelow, othersBelow);
  });
}

/**
 * The whole object as it is to be: the template's fields, and what is to stay of the others. At `exactPaths`, nothing of
 * the others stays.
 */
export function exactObject(step: PlannedWrite, live: StoredObject, exactPaths: readonly string[] = []): StoredObject {
  const entries = entriesAfterTransfer(step, live).filter(({ subresource }) => !subresource);
  const setOf = (isOwner: (entry: ManagedFieldsEntry) => boolean): FieldSet => unionOf(entries.filter(isOwner));
  const outline = outlineOf(live);
  const object = merged(step.body, {
    rules: {
      podTemplatePath: editablePodTemplatePath(live)?.join('.'),
      exactPaths,
      isUntracked: isUntracked(step, entries),
    },
    path: '',
    live,
    outline,
    owners: {
      davit: withValueAt(setOf(isDavits), ['f:status'], undefined),
      people: setOf(isByHand),
      controllers: setOf(isController),
    },
    ignored: fieldsLeftToOthers(step),
    isExact: false,
  }) as StoredObject;
  const tracked = withoutHandEditsOfPodTemplate(live) ?? [];
  return withValueAt(
    withStampsOf(step.body, object, [CONFIG_CHANGED_AT]),
    ['metadata', 'managedFields'],
    tracked.some(isDavits) ? tracked : [...tracked, firstEntryFor(step)],
  );
}

/** The server tracks no owners for an object without managedFields until the next apply, and that may never come. */
function firstEntryFor({ body, settings }: PlannedWrite): ManagedFieldsEntry {
  const {
    apiVersion,
    kind: _kind,
    metadata: { labels, annotations },
    ...content
  } = withoutPaths(body, settings.ignoredFields);
  // Only the server knows how a list's items are keyed, other than in a built-in pod template.
  const template = isCustom(typeOf(body)) ? undefined : editablePodTemplatePath(body);
  const items = template
    ? withValueAt<FieldSet>({}, fieldPath(...template, 'spec'), namedItemsIn(valueAt(content, ...template, 'spec')))
    : {};
  const maps = fieldSetOf({ ...content, metadata: { labels, annotations } }, holdsMoreThanLists);
  return {
    manager: FIELD_MANAGER,
    operation: 'Update',
    apiVersion,
    fieldsType: 'FieldsV1',
    fieldsV1: mergeDeep(maps, items),
  };
}

/** The set of the items that are keyed by their names, in a pod's spec or in a container. */
function namedItemsIn(holder: unknown): FieldSet {
  const lists = ['containers', 'initContainers', 'volumes', 'env'].flatMap((field): [string, FieldSet][] => {
    const items = [valueAt(holder, field)].flat().filter(isFields);
    const steps = items.map((item): [string, FieldSet] => [
      `k:${JSON.stringify({ name: item.name })}`,
      { '.': {}, ...namedItemsIn(item) },
    ]);
    return items.length > 0 ? [[`f:${field}`, Object.fromEntries(steps)]] : [];
  });
  return Object.fromEntries(lists);
}

/** A map that holds only lists is left out too, since with nothing below it, it would read as one whole value. */
function holdsMoreThanLists(value: unknown): boolean {
  return isFields(value) ? Object.values(value).some(holdsMoreThanLists) : value != null && !Array.isArray(value);
}

/** `body`, with the live values of these fields, and with the live restart stamps where it has none. */
export function withLiveValuesAt(ignored: readonly PrintedPath[], body: KubeObject, live: StoredObject): KubeObject {
  const rules = { podTemplatePath: undefined, exactPaths: [], isUntracked: false };
  const owners = { davit: undefined, people: undefined, controllers: undefined };
  const object = merged(body, {
    rules,
    path: '',
    live,
    outline: undefined,
    owners,
    ignored,
    isExact: true,
  }) as KubeObject;
  return withStampsOf(body, withStampsOf(live, object));
}

/** What to apply so that davit owns the template's fields, and changes no value of the object that it has just merged. */
export function claimFor({ body, settings: { ignoredFields = [] } }: PlannedWrite, stored: StoredObject): KubeObject {
  const everyones = unionOf(stored.metadata.managedFields?.filter(({ subresource }) => !subresource) ?? []);
  const claimed = withoutPaths(body, ignoredFields);
  return withStoredWholes(claimed, stored, isLeaf(everyones) ? undefined : everyones) as KubeObject;
}

function withStoredWholes(wanted: unknown, stored: unknown, set: FieldSet | undefined): unknown {
  if (set === undefined || typeof wanted !== 'object' || isDeepStrictEqual(wanted, stored)) return wanted;
  if (Array.isArray(wanted) && Array.isArray(stored) && !isLeaf(set)) {
    return wanted.map((item: unknown) => {
      const step = Object.keys(set).find((candidate) => identifies(candidate, item)) ?? '';
      return withStoredWholes(
        item,
        stored.find((other) => identifies(step, other)),
        set[step],
      );
    });
  }
  if (isLeaf(set) && stored !== undefined) return stored;
  if (!isFields(wanted)) return wanted;
  return Object.fromEntries(
    Object.entries(wanted).map(([key, value]) => [key, withStoredWholes(value, valueAt(stored, key), set[`f:${key}`])]),
  );
}

function entriesAfterTransfer(step: PlannedWrite, live: StoredObject): readonly ManagedFieldsEntry[] {
  return transferPatch(step, live)?.managedFields ?? live.metadata.managedFields ?? [];
}

function isUntracked({ action }: PlannedWrite, entries: readonly ManagedFieldsEntry[]): boolean {
  return action === 'update' && !entries.some(isDavits);
}

/** Whoever has written davit's own mark has copied the whole object, as a restore does, and has added nothing. */
function isController(entry: ManagedFieldsEntry): boolean {
  const isCopy = hasField(entry.fieldsV1, fieldPath('metadata', 'annotations', MEMBER_ANNOTATION));
  return !isDavits(entry) && !isByHand(entry) && !isCopy;
}
