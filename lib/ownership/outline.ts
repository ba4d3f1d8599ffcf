import { OUTLINE_ANNOTATION, withAnnotation, withoutMarks } from '../resource/ownership-marks.ts';
import { isFields, valueAt, type Fields, type KubeObject } from '../resource/object.ts';

// An outline is a template with 0 in place of each value, except for those that identify the items of lists. It is stored
// on the object, since managedFields forget a field as soon as someone else writes it, and backups leave them out.

/** All of an object's annotations together may have 256 KiB. */
const MAX_LENGTH = 32_000;
/** An outline that is too long is cut off at each of these depths in turn. */
const DEPTHS = [12, 6, 3, 1];

/** What identifies an item in the lists of Kubernetes' own kinds. The first row whose first field the item has counts. */
const ITEM_KEYS: readonly (readonly [string, ...string[]])[] = [
  ['mountPath'],
  ['devicePath'],
  ['containerPort', 'protocol'],
  ['port', 'protocol'],
  ['uid'],
  ['name'],
  ['ip'],
  ['topologyKey', 'whenUnsatisfiable'],
];

/** The fields that identify this item. It has none if it is no map, or is of an unknown shape. */
export function keyFieldsOf(item: unknown): readonly string[] {
  return ITEM_KEYS.find(([first]) => valueAt(item, first) !== undefined) ?? [];
}

export function itemKey(item: unknown, fields = keyFieldsOf(item)): string {
  if (!isFields(item)) return JSON.stringify(item);
  return JSON.stringify(fields.map((field) => item[field] ?? (field === 'protocol' ? 'TCP' : '')));
}

export function withOutline(body: KubeObject): KubeObject {
  const { apiVersion: _apiVersion, kind: _kind, metadata, ...content } = withoutMarks(body);
  const { name: _name, namespace: _namespace, ...marks } = metadata;
  for (const depth of DEPTHS) {
    const outline = JSON.stringify(outlineOfMap({ metadata: marks, ...content }, depth));
    if (outline.length <= MAX_LENGTH) return withAnnotation(body, OUTLINE_ANNOTATION, outline);
  }
  return body;
}

/** The outline of the template that was last written to this object, if it has one. */
export function outlineOf({ metadata }: KubeObject): Fields | undefined {
  try {
    return [JSON.parse(metadata.annotations?.[OUTLINE_ANNOTATION] ?? '')].find(isFields);
  } catch {
    return undefined;
  }
}

/** Whether the outline has a field or an item that `wanted` lacks. */
export function hasDroppedFields(outline: unknown, wanted: unknown): boolean {
  if (wanted === undefined) return true;
  if (isFields(outline))
    return Object.keys(outline).some((key) => hasDroppedFields(outline[key], valueAt(wanted, key)));
  if (!Array.isArray(outline)) return false;
  const items = new Map([wanted].flat().map((item) => [itemKey(item), item]));
  return outline.some((item) => hasDroppedFields(item, items.get(itemKey(item))));
}

function outlineOfValue(value: unknown, depth: number): unknown {
  if (depth === 0) return 0;
  if (isFields(value)) return outlineOfMap(value, depth);
  const hasKeys = Array.isArray(value) && value.length > 0 && value.every((item) => keyFieldsOf(item).length > 0);
  return hasKeys ? value.map((item: Fields) => outlineOfMap(item, depth, keyFieldsOf(item))) : 0;
}

function outlineOfMap(map: Fields, depth: number, keyFields: readonly string[] = []): Fields {
  const outline: [string, unknown][] = [];
  for (const key of Object.keys(map)) {
    const value = map[key];
    const isKey = keyFields.includes(key) && (typeof value === 'string' || typeof value === 'number');
    if (value !== undefined) outline.push([key, isKey ? value : outlineOfValue(value, depth - 1)]);
  }
  return Object.fromEntries(outline);
}
