import { isDeepStrictEqual } from 'node:util';
import { rulesOf } from '../kinds/index.ts';
import { FIELD_MANAGER } from '../resource/marks.ts';
import { valueAt, withValueAt, type FieldSet, type KubeObject, type Labels } from '../resource/object.ts';
import type { ManagedFieldsEntry, StoredObject } from '../resource/object.ts';
import { fieldPath, hasField, isDavits, unionOf } from './fields.ts';
import { TOOLS } from './other-tools.ts';
import type { Step } from './plan.ts';

/** Those who wrote an object before its adoption. krane writes through kubectl. */
const PREDECESSORS = [
  'before-first-apply',
  ...['', '-client-side-apply', '-create', '-replace', '-last-applied'].map((suffix) => `kubectl${suffix}`),
  ...TOOLS.flatMap(({ managers }) => managers),
];

/**
 * An apply removes exactly those fields that davit's Apply entry owns and the body lacks. Where that entry is not the
 * right set, this gives the merge patch of `metadata` that makes it so. It changes no spec, so it restarts no pod.
 */
export function handoverPatch({ body, action, write }: Step, live: StoredObject): object | undefined {
  const isAdoption = action === 'adopt';
  const entries = live.metadata.managedFields ?? [];
  const inherited = entries.filter(
    (entry) => isDavits(entry) || (isAdoption && !entry.subresource && PREDECESSORS.includes(entry.manager)),
  );
  const labels = isAdoption
    ? removalOf(
        live.metadata.labels,
        TOOLS.flatMap((tool) => tool.labels),
      )
    : {};
  const annotations = isAdoption
    ? removalOf(
        live.metadata.annotations,
        TOOLS.flatMap((tool) => tool.annotations),
      )
    : {};
  const entry = write === 'marks' || write === 'put' ? undefined : mergedEntry(inherited, body, live);
  const managedFields = entry && [entry, ...entries.filter((other) => !inherited.includes(other))];
  if (managedFields === undefined && Object.keys({ ...labels, ...annotations }).length === 0) return undefined;
  return { resourceVersion: live.metadata.resourceVersion, labels, annotations, managedFields };
}

function removalOf(marks: Labels = {}, keys: readonly string[]): Record<string, null> {
  return Object.fromEntries(keys.filter((key) => key in marks).map((key) => [key, null]));
}

/** One Apply entry in place of all of `inherited`, or nothing if that is what there is. */
function mergedEntry(
  inherited: readonly ManagedFieldsEntry[],
  body: KubeObject,
  live: StoredObject,
): ManagedFieldsEntry | undefined {
  const current = inherited.find((entry) => isDavits(entry) && entry.operation === 'Apply');
  const base = current ?? inherited[0];
  if (base === undefined) return undefined;
  // Paths of one API version mean nothing in another.
  const union = unionOf(inherited.filter(({ apiVersion }) => apiVersion === base.apiVersion));
  const fieldsV1 = withStaleRollingUpdate(withoutOmittedReplicas(union, body), body, live);
  if (inherited.length === 1 && isDeepStrictEqual(fieldsV1, current?.fieldsV1)) return undefined;
  return { ...base, manager: FIELD_MANAGER, operation: 'Apply', fieldsV1 };
}

/** If its last owner dropped `replicas`, the server would reset them to 1. Unowned, they stay as they are. */
function withoutOmittedReplicas(owned: FieldSet, body: KubeObject): FieldSet {
  const isOmitted = valueAt(body, 'spec', 'replicas') === undefined;
  const isWorkload = rulesOf(body).podTemplatePath !== undefined;
  const path = fieldPath('spec', 'replicas');
  return isOmitted && isWorkload && hasField(owned, path) ? withValueAt(owned, path, undefined) : owned;
}

/** The server refuses another strategy while its own default `rollingUpdate` lingers. Owned, that goes with the apply. */
function withStaleRollingUpdate(owned: FieldSet, body: KubeObject, live: StoredObject): FieldSet {
  const path = rulesOf(body).strategyPath;
  if (path === undefined) return owned;
  const isRolling = (valueAt(body, ...path, 'type') ?? 'RollingUpdate') === 'RollingUpdate';
  const lingering = valueAt(live, ...path, 'rollingUpdate');
  if (isRolling || !lingering) return owned;
  const fields = Object.fromEntries(fieldPath(...Object.keys(lingering)).map((step) => [step, {}]));
  return withValueAt(owned, fieldPath(...path, 'rollingUpdate'), { '.': {}, ...fields });
}
