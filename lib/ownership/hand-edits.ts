import { isCustomWorkload, rulesOf } from '../kinds/index.ts';
import type { PrintedPath } from '../resource/field-paths.ts';
import {
  type FieldSet,
  isFields,
  type KubeObject,
  type ManagedFieldsEntry,
  type StoredObject,
  valueAt,
  withValueAt,
} from '../resource/object.ts';
import { groupBy } from '../util/group-by.ts';
import {
  type FieldPath,
  fieldPath,
  fieldsOfDavit,
  hasField,
  leavesOf,
  unionOf,
  withoutFields,
} from './managed-fields.ts';
import { itemKey, keyFieldsOf } from './outline.ts';

/** The field managers of interactive tools. Web consoles appear under the name of their browser or HTTP library. */
const INTERACTIVE_MANAGERS = /^kubectl|^(oc|k9s|Mozilla|dashboard|headlamp|(free|open)?lens|node-fetch|curl)([-.]|$)/i;

/**
 * Pod template annotations that trigger a restart. They are preserved, since removing one would restart the pods again.
 */
export const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';
export const CONFIG_CHANGED_AT = 'davit.dev/config-changed-at';
export const RESTART_STAMPS: readonly string[] = [RESTARTED_AT, CONFIG_CHANGED_AT];

/** Annotations that tools add automatically, and that therefore don't count as hand edits. */
const AUTOMATIC_ANNOTATIONS =
  /^f:(kubectl\.kubernetes\.io\/|deployment\.kubernetes\.io\/|davit\.dev\/|kubernetes\.io\/change-cause)/;

export interface HandEdit {
  readonly editors: readonly string[];
  readonly fields: readonly FieldPath[];
}

export function isHandEditEntry({ manager, subresource }: ManagedFieldsEntry): boolean {
  return !subresource && INTERACTIVE_MANAGERS.test(manager);
}

/**
 * Returns the path of the pod template, in which hand edits are reverted. Undefined for Pods and Jobs, where it is
 * immutable.
 */
export function editablePodTemplatePath(object: KubeObject): readonly string[] | undefined {
  if (isCustomWorkload(object)) return ['spec', 'template'];
  const { podTemplatePath, task } = rulesOf(object);
  return task === undefined && podTemplatePath?.length ? podTemplatePath : undefined;
}

/** Copies the restart annotations that `source` has into the pod template of `object`. */
export function withRestartStampsOf<Target extends KubeObject>(
  source: KubeObject,
  object: Target,
  stamps = RESTART_STAMPS,
): Target {
  const template = editablePodTemplatePath(source);
  const paths = template ? stamps.map((stamp) => [...template, 'metadata', 'annotations', stamp]) : [];
  return paths.reduce(
    (rest, path) => withValueAt(rest, path, valueAt(source, ...path) ?? valueAt(rest, ...path)),
    object,
  );
}

/** Returns the fields that were set by hand and that davit doesn't own, inside or outside the pod template. */
export function additionsByHand(
  live: StoredObject,
  where: 'pod-template' | 'elsewhere',
  ignored: readonly PrintedPath[] = [],
): HandEdit {
  const entries = live.metadata.managedFields?.filter(isHandEditEntry) ?? [];
  if (entries.length === 0) return { editors: [], fields: [] };
  const template = editablePodTemplatePath(live);
  const isInPodTemplate = (path: FieldPath): boolean =>
    template !== undefined && fieldPath(...template).every((step, index) => path[index] === step);
  const owned = fieldsOfDavit(live);
  const fields = leavesOf(withoutFields(unionOf(entries), ignored, live)).filter(
    (path) =>
      path.length > 0 &&
      isInPodTemplate(path) === (where === 'pod-template') &&
      !hasField(owned, path) &&
      !AUTOMATIC_ANNOTATIONS.test(path.at(-1) ?? ''),
  );
  const editors = entries.filter(({ fieldsV1 }) => fields.some((path) => hasField(fieldsV1, path)));
  return { editors: [...new Set(editors.map(({ manager }) => manager))], fields };
}

/**
 * Returns the managedFields without the pod template fields of interactive tools. Otherwise a field that is reset to
 * its default would still count as a hand edit.
 */
export function withoutHandEditsOfPodTemplate(live: StoredObject): readonly ManagedFieldsEntry[] | undefined {
  const template = editablePodTemplatePath(live);
  return live.metadata.managedFields?.map((entry) =>
    template && isHandEditEntry(entry)
      ? { ...entry, fieldsV1: withValueAt<FieldSet>(entry.fieldsV1 ?? {}, fieldPath(...template), undefined) }
      : entry,
  );
}

/**
 * Returns the paths of the pod template's lists that are ordered differently from `wanted`, a template or its outline.
 */
export function reorderedLists(wanted: unknown, live: StoredObject): string[] {
  const template = editablePodTemplatePath(live);
  if (template === undefined) return [];
  return reorderedBelow(valueAt(wanted, ...template), valueAt(live, ...template), template.join('.'));
}

function reorderedBelow(wanted: unknown, live: unknown, path: string): string[] {
  if (isFields(wanted)) {
    const branches = Object.keys(wanted).filter((key) => typeof wanted[key] === 'object');
    return branches.flatMap((key) => reorderedBelow(wanted[key], valueAt(live, key), `${path}.${key}`));
  }
  if (!Array.isArray(wanted) || !Array.isArray(live) || !wanted.every((item) => keyFieldsOf(item).length > 0))
    return [];
  const unpaired = groupBy([...live.keys()], (index) => itemKey(live[index]));
  const pairs = wanted.flatMap((item: unknown) => {
    const index = unpaired.get(itemKey(item))?.shift();
    return index === undefined ? [] : [{ item, index }];
  });
  if (pairs.some(({ index }, position) => index < (pairs[position - 1]?.index ?? 0))) return [path];
  return pairs.flatMap(({ item, index }) => {
    const name = valueAt(item, 'name');
    return reorderedBelow(item, live[index], `${path}[${typeof name === 'string' ? name : index}]`);
  });
}
