import { diff } from '../diff/fields.ts';
import { ClusterError } from '../errors.ts';
import type { FieldChange } from '../events.ts';
import { dataLossRiskOf, rulesOfKind } from '../kinds/index.ts';
import type { ApiError } from '../kube/api-error.ts';
import type { Client } from '../kube/client.ts';
import { explainApiError, explainCauses, isRejectedOnlyAsUpdate } from '../kube/explain-api-error.ts';
import { exactObject } from '../ownership/exact-object.ts';
import { describeField, leavesOf } from '../ownership/managed-fields.ts';
import { possibleBlockersOf } from '../plan/prune/prune-first.ts';
import type { Plan, Step } from '../plan/types.ts';
import { IGNORE_FIELDS_ANNOTATION, METHOD_ANNOTATION } from '../resource/annotations.ts';
import { nameOf } from '../resource/identity.ts';
import type { StoredObject } from '../resource/object.ts';
import { toJson } from '../util/json.ts';
import { summarizeNames } from '../util/text.ts';

const MAX_FIELDS = 3;
const MAX_VALUE_LENGTH = 80;

/** Explains why the server rejected a write, using the live object and the rest of the plan to suggest a fix. */
export async function explainRejectedWrite(
  client: Client,
  { removals }: Plan,
  step: Step,
  error: ApiError,
): Promise<string> {
  const blockers = possibleBlockersOf(step, error, removals).filter(({ earlyPhase }) => earlyPhase === undefined);
  const names = blockers.slice(0, 5).map(({ id }) => nameOf(id));
  if (names.length > 0) {
    const advice = `To delete ${names.length > 1 ? 'them' : 'it'} just before this write, pass --prune-first ${names.join(' ')}.`;
    return `${explainApiError(error)}\nIt may conflict with objects that are no longer in the templates. ${advice}`;
  }
  const fields = error.causes.filter(isRejectedOnlyAsUpdate).flatMap(({ field }) => field ?? []);
  if (fields.length === 0) return explainApiError(error);
  const live = await client.get(step).catch((failure: unknown) => {
    if (!(failure instanceof ClusterError)) throw failure;
  });
  const explanation = live && explainImmutableFields(step, live, fields);
  if (!explanation) return explainApiError(error);
  const others = error.causes.filter((cause) => !isRejectedOnlyAsUpdate(cause));
  return [...(others.length > 0 ? [explainCauses(others)] : []), explanation].join('\n');
}

/** Describes the changes that the step makes to these immutable fields: the values, who set them, and what to do. */
function explainImmutableFields(step: Step, live: StoredObject, fields: readonly string[]): string | undefined {
  const mutable = rulesOfKind(step.id).mutableFields;
  const result = exactObject(step, live);
  const changes = diff(live, { live, wanted: result, result, owned: {} }).filter(
    ({ path }) => fields.some((field) => isBelow(path, field)) && !mutable?.test(path),
  );
  // Prefer fields that the template sets. One that seems removed is usually a default that the server would set again.
  const set = changes.filter((change) => 'after' in change);
  const reported = (set.length > 0 ? set : changes).slice(0, MAX_FIELDS);
  if (reported.length === 0) return undefined;
  const paths = reported.map(({ path }) => path.replace(/ \(order\)$/, '')).join(', ');
  const keep = `To keep the live value, put it in the template, or annotate the object with ${IGNORE_FIELDS_ANNOTATION}: '${paths}'.`;
  const recreate = `To delete and recreate it, annotate it with ${METHOD_ANNOTATION}: replace-force.`;
  const holdsData = dataLossRiskOf({ ...step, object: live }) !== undefined;
  return [...reported.map((change) => describeChange(change, live)), keep, ...(holdsData ? [] : [recreate])].join('\n');
}

/**
 * Checks whether one path contains the other. List items are ignored: the server uses indexes, and a diff uses names.
 */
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
  return managers.length > 0 ? `set by ${summarizeNames(managers, MAX_FIELDS)}` : 'filled in by the server';
}
