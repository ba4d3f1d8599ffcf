import type { FieldChange } from '../events.ts';
import { abridged } from '../util/abridged.ts';
import { kindKey } from '../resource/identity.ts';
import { toJson } from '../util/json.ts';
import type { StoredObject } from '../resource/object.ts';
import { IGNORE_FIELDS_ANNOTATION, METHOD_ANNOTATION } from '../resource/annotations.ts';
import { diff } from '../diff/fields.ts';
import { exactObject } from '../ownership/exact-object.ts';
import { describeField, leavesOf } from '../ownership/managed-fields.ts';
import { stakesOfDeleting } from '../plan/prune/data-loss.ts';
import type { Step } from '../plan/types.ts';

const MAX_FIELDS = 3;
const MAX_VALUE_LENGTH = 80;

/** The server refuses a change to `spec` as a whole. Its message lists these exceptions in words, if at all. */
const MUTABLE = new Map([
  [
    'StatefulSet.apps',
    /^spec\.(replicas|ordinals|template|updateStrategy|persistentVolumeClaimRetentionPolicy|minReadySeconds|revisionHistoryLimit)\b/,
  ],
  ['PersistentVolumeClaim', /^spec\.(resources\.requests|volumeAttributesClassName)\b/],
  ['Pod', /^spec\.((initC|c)ontainers\[[^\]]*\]\.image$|activeDeadlineSeconds|tolerations)/],
]);

/** Says which values below the server's `fields` the step would change, what they are, who set them, and what to do. */
export function explainRefusedFields(step: Step, live: StoredObject, fields: readonly string[]): string | undefined {
  const mutable = MUTABLE.get(kindKey(step.id));
  const result = exactObject(step, live);
  const changes = diff(live, { live, wanted: result, result, owned: {} }).filter(
    ({ path }) => fields.some((field) => isBelow(path, field)) && !mutable?.test(path),
  );
  // What seems to be removed is mostly a default that the server would fill in again.
  const set = changes.filter((change) => 'after' in change);
  const culprits = (set.length > 0 ? set : changes).slice(0, MAX_FIELDS);
  if (culprits.length === 0) return undefined;
  const paths = culprits.map(({ path }) => path.replace(/ \(order\)$/, '')).join(', ');
  const keep = `To keep the live value, put it in the template, or annotate the object with ${IGNORE_FIELDS_ANNOTATION}: '${paths}'.`;
  const recreate = `To delete and recreate it, annotate it with ${METHOD_ANNOTATION}: replace-force.`;
  const holdsData = stakesOfDeleting({ ...step, object: live }) !== undefined;
  return [...culprits.map((change) => describeChange(change, live)), keep, ...(holdsData ? [] : [recreate])].join('\n');
}

/** The server counts a list's items, where a diff names them. */
function isBelow(path: string, field: string): boolean {
  const withoutItems = (text: string): string => `${text.replaceAll(/\[[^\]]*\]/g, '')}.`;
  return withoutItems(path).startsWith(withoutItems(field)) || withoutItems(field).startsWith(withoutItems(path));
}

function describeChange({ path, before, after }: FieldChange, live: StoredObject): string {
  const shown = (value: unknown): string => {
    const text = toJson(value);
    return text.length > MAX_VALUE_LENGTH ? 'another value' : text;
  };
  const present = before === undefined ? 'It is not set' : `It is ${shown(before)}, ${originOf(path, live)}`;
  const wanted = after === undefined ? 'no longer sets it' : `has ${shown(after)}`;
  return `${path} can't be changed on a live object. ${present}, and the template ${wanted}.`;
}

function originOf(path: string, { metadata: { managedFields = [] } }: StoredObject): string {
  const owners = managedFields.filter(({ fieldsV1 = {} }) =>
    leavesOf(fieldsV1).some((leaf) => leaf.length > 0 && isBelow(path.replaceAll('"', ''), describeField(leaf))),
  );
  const managers = [...new Set(owners.map(({ manager }) => manager))];
  return managers.length > 0 ? `set by ${abridged(managers, MAX_FIELDS)}` : 'filled in by the server';
}
