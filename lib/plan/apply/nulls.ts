import { isCustom } from '../../kinds/index.ts';
import { typeOf } from '../../resource/identity.ts';
import { isFields, type KubeObject } from '../../resource/object.ts';

/** Under these keys a null is data: an empty value in a ConfigMap, or part of a schema or of a driver's parameters. */
const FREE_FORM = new Set(['data', 'binaryData', 'openAPIV3Schema', 'opaque']);

/**
 * Leaves out the null fields of a built-in kind, as kubectl does. The server would read `cpu: null` as a limit of 0. For
 * a custom resource, only the server knows where the schema allows a null.
 */
export function withoutNulls(body: KubeObject): KubeObject {
  return isCustom(typeOf(body)) || !hasNull(body) ? body : (pruned(body) as KubeObject);
}

function hasNull(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(hasNull);
  return isFields(value) ? Object.keys(value).some((key) => isUnset(key, value[key]) || hasNull(value[key])) : false;
}

/** An empty protocol means TCP, but an apply takes it for another port's key. */
function isUnset(key: string, value: unknown): boolean {
  return value === null || (key === 'protocol' && value === '');
}

function pruned(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(pruned);
  if (!isFields(value)) return value;
  const entries = Object.entries(value).filter(([key, child]) => !isUnset(key, child));
  return Object.fromEntries(entries.map(([key, child]) => [key, FREE_FORM.has(key) ? child : pruned(child)]));
}
