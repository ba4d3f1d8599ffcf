import { isCustom } from '../../kinds/index.ts';
import { groupVersionKindOf } from '../../resource/identity.ts';
import { isFields, type KubeObject } from '../../resource/object.ts';

/** Under these keys a null is data: an empty value in a ConfigMap, or part of a schema or of a driver's parameters. */
const FREE_FORM = new Set(['data', 'binaryData', 'openAPIV3Schema', 'opaque']);

/**
 * Removes the null fields of a built-in kind, as kubectl does. The server would read `cpu: null` as a limit of 0.
 * Custom resources are left alone, since only the server knows where their schema allows a null.
 */
export function withoutNulls(body: KubeObject): KubeObject {
  return isCustom(groupVersionKindOf(body)) || !hasNull(body) ? body : (withoutUnsetFields(body) as KubeObject);
}

function hasNull(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(hasNull);
  return isFields(value) ? Object.keys(value).some((key) => isUnset(key, value[key]) || hasNull(value[key])) : false;
}

/** Checks for null, or an empty protocol. That means TCP, but server-side apply would treat it as a different port. */
function isUnset(key: string, value: unknown): boolean {
  return value === null || (key === 'protocol' && value === '');
}

function withoutUnsetFields(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutUnsetFields);
  if (!isFields(value)) return value;
  const entries = Object.entries(value).filter(([key, child]) => !isUnset(key, child));
  return Object.fromEntries(
    entries.map(([key, child]) => [key, FREE_FORM.has(key) ? child : withoutUnsetFields(child)]),
  );
}
