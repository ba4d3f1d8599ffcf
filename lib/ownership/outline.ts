import { groupVersionKindOf, identityKey } from '../resource/identity.ts';
import { type Fields, isFields, type KubeObject, valueAt } from '../resource/object.ts';
import {
  FIELDS_ANNOTATION,
  MEMBER_ANNOTATION,
  withAnnotation,
  withoutOwnershipMarks,
} from '../resource/ownership-marks.ts';

// An outline is a template with every value replaced by 0, except values that identify list items. It is stored in an
// annotation, because managedFields forget that davit set a field as soon as someone else writes it, and because
// backups omit them.

/** The longest outline to store. An object's annotations are limited to 256 KiB in total. */
const MAX_LENGTH = 32_000;
/** An outline that is too long is cut off at each of these depths in turn. */
const DEPTHS = [12, 6, 3, 1];

/** The fields that identify list items in built-in kinds. An item uses the first row whose first field it has. */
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

/** Returns the fields that identify a list item. There are none if it is not a map, or has an unknown shape. */
export function keyFieldsOf(item: unknown): readonly string[] {
  return ITEM_KEYS.find(([first]) => valueAt(item, first) !== undefined) ?? [];
}

export function itemKey(item: unknown, fields = keyFieldsOf(item)): string {
  if (!isFields(item)) return JSON.stringify(item);
  return JSON.stringify(fields.map((field) => item[field] ?? (field === 'protocol' ? 'TCP' : '')));
}

/** Adds the outline annotation to a body, unless even the shallowest outline is too long. */
export function withOutline(body: KubeObject): KubeObject {
  const { apiVersion: _apiVersion, kind: _kind, metadata, ...content } = withoutOwnershipMarks(body);
  const { name: _name, namespace: _namespace, ...otherMetadata } = metadata;
  for (const depth of DEPTHS) {
    const outline = JSON.stringify(outlineOfMap({ metadata: otherMetadata, ...content }, depth));
    if (outline.length <= MAX_LENGTH) return withAnnotation(body, FIELDS_ANNOTATION, outline);
  }
  return body;
}

/** Returns the outline of the template last written to this object, or undefined if it is missing or malformed. */
export function outlineOf(object: KubeObject): Fields | undefined {
  const { name = '', namespace = '', annotations = {} } = object.metadata;
  // A copy of another member has that member's outline, although davit has never written these fields here.
  const member = annotations[MEMBER_ANNOTATION];
  if (member && !member.endsWith(`:${identityKey({ ...groupVersionKindOf(object), namespace, name })}`))
    return undefined;
  try {
    const outline: unknown = JSON.parse(annotations[FIELDS_ANNOTATION] ?? '');
    return isFields(outline) ? outline : undefined;
  } catch {
    return undefined;
  }
}

/** Checks whether the outline has a field or a list item that `wanted` lacks. */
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
