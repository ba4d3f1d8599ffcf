import { isDeepStrictEqual } from 'node:util';
import type { Action } from '../events.ts';
import { rulesOf } from '../kinds/index.ts';
import type { PrintedPath } from '../resource/field-paths.ts';
import { keepMarksIn } from '../resource/keep-annotations.ts';
import {
  type FieldSet,
  type LabelsAndAnnotations,
  type ManagedFieldsEntry,
  type StoredObject,
  valueAt,
  withValueAt,
} from '../resource/object.ts';
import { FIELD_MANAGER, REMOVE_OWNERSHIP_MARKS_PATCH } from '../resource/ownership-marks.ts';
import type { Resource } from '../resource/resource.ts';
import {
  fieldPath,
  isDavitEntry,
  metadataOfOthers,
  unionOf,
  withoutFields,
  writesConfiguration,
} from './managed-fields.ts';
import { toolManaging, TOOLS } from './other-tools.ts';

/** The field managers whose fields davit inherits when it adopts an object. krane writes through kubectl. */
const PREDECESSORS = [
  'before-first-apply',
  ...['', '-client-side-apply', '-create', '-replace', '-last-applied'].map((suffix) => `kubectl${suffix}`),
  ...TOOLS.flatMap(({ managers }) => managers),
];

/** How an object is written. `metadata` writes only davit's own labels and annotations, and keep marks. */
export type Write = 'apply' | 'put' | 'recreate' | 'apply-or-recreate' | 'metadata' | 'none';

/** The part of a plan's step that decides who owns which fields after the write. */
export interface PlannedWrite extends Pick<Resource, 'body' | 'settings'> {
  readonly action: Action;
  readonly write: Write;
  readonly isAutoscaled: boolean;
}

interface TransferPatch extends Record<keyof LabelsAndAnnotations, object> {
  readonly resourceVersion: string;
  readonly managedFields: readonly ManagedFieldsEntry[] | undefined;
}

/**
 * Returns the merge patch of `metadata` that gives davit's Apply entry the right fields before a write, or undefined if
 * none is needed. This matters because an apply removes exactly the fields that this entry owns and the body lacks. The
 * patch changes no spec, so it restarts no pods.
 */
export function transferPatch(step: PlannedWrite, live: StoredObject): TransferPatch | undefined {
  const { action, write } = step;
  const isAdoption = action === 'adopt';
  const entries = live.metadata.managedFields ?? [];
  const inherited = entries.filter(
    (entry) =>
      isDavitEntry(entry) || (isAdoption && writesConfiguration(entry) && PREDECESSORS.includes(entry.manager)),
  );
  const labels = isAdoption ? trackingKeysRemoval(live, 'labels') : {};
  const annotations = isAdoption ? trackingKeysRemoval(live, 'annotations') : {};
  const entry = write === 'metadata' || write === 'put' ? undefined : mergedEntry(inherited, step, live);
  const managedFields = entry && [
    entry,
    ...entries.filter((other) => !inherited.includes(other)),
    ...inherited.flatMap(statusPartOf),
  ];
  if (managedFields === undefined && Object.keys({ ...labels, ...annotations }).length === 0) return undefined;
  return { resourceVersion: live.metadata.resourceVersion, labels, annotations, managedFields };
}

/** Returns the merge patch of `metadata` that takes an object out of its release. */
export function letGoPatch(live: StoredObject): TransferPatch {
  const { resourceVersion, managedFields } = live.metadata;
  // While davit owns a field, another tool's server-side apply can't change it without force.
  const others = toolManaging(live) ? managedFields?.filter((entry) => !isDavitEntry(entry)) : undefined;
  return { ...REMOVE_OWNERSHIP_MARKS_PATCH, resourceVersion, managedFields: others };
}

/**
 * Returns the fields that keep their live values. That includes omitted `replicas`, which the server would reset to 1.
 */
export function fieldsLeftToOthers({
  body,
  isAutoscaled,
  settings: { ignoredFields = [] },
}: PlannedWrite): readonly PrintedPath[] {
  const isScalable = isAutoscaled || rulesOf(body).podTemplatePath !== undefined;
  const isOmitted = valueAt(body, 'spec', 'replicas') === undefined;
  return isScalable && isOmitted ? [...ignoredFields, ['spec', 'replicas']] : ignoredFields;
}

/**
 * Keeps the status with its previous manager. Without a status subresource, an apply would erase any that davit owned.
 */
function statusPartOf(entry: ManagedFieldsEntry): ManagedFieldsEntry[] {
  const status = entry.fieldsV1?.['f:status'];
  return status && !isDavitEntry(entry) ? [{ ...entry, fieldsV1: { 'f:status': status } }] : [];
}

function trackingKeysRemoval({ metadata }: StoredObject, field: keyof LabelsAndAnnotations): Record<string, null> {
  const present = TOOLS.flatMap((tool) => tool[field]).filter((key) => metadata[field]?.[key] !== undefined);
  return Object.fromEntries(present.map((key) => [key, null]));
}

/** Merges `inherited` into one Apply entry for davit. Returns undefined if there is nothing to change. */
function mergedEntry(
  inherited: readonly ManagedFieldsEntry[],
  step: PlannedWrite,
  live: StoredObject,
): ManagedFieldsEntry | undefined {
  const current = inherited.find((entry) => isDavitEntry(entry) && entry.operation === 'Apply');
  const base = current ?? inherited[0];
  if (base === undefined) return undefined;
  // Paths of one API version mean nothing in another.
  const { 'f:status': _status, ...union } = unionOf(
    inherited.filter(({ apiVersion }) => apiVersion === base.apiVersion),
  );
  const fieldsV1 = withoutFields(withoutKeepMarksOfOthers(union, live), fieldsLeftToOthers(step), live);
  if (inherited.length === 1 && isDeepStrictEqual(fieldsV1, current?.fieldsV1)) return undefined;
  return { ...base, manager: FIELD_MANAGER, operation: 'Apply', fieldsV1 };
}

/** Leaves keep marks that others have set out of davit's fields, so that an apply doesn't remove them. */
function withoutKeepMarksOfOthers(owned: FieldSet, live: StoredObject): FieldSet {
  const keepMarks = Object.entries(keepMarksIn(metadataOfOthers(live)));
  const paths = keepMarks.flatMap(([field, map]) => Object.keys(map).map((key) => fieldPath('metadata', field, key)));
  return paths.reduce((rest, path) => withValueAt(rest, path, undefined), owned);
}
