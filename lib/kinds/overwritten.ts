import { isDeepStrictEqual } from 'node:util';
import { FIELD_MANAGER } from '../resource/ownership-marks.ts';
import { isFields, valueAt, type KubeObject, type StoredObject } from '../resource/object.ts';
import type { HealthContext } from './kind.ts';

/** The field manager of `kubectl rollout undo`. `kubectl rollout restart` and `kubectl set` have other names. */
const UNDO_MANAGER = 'kubectl';

export function templateOf(workload: KubeObject): unknown {
  return valueAt(workload, 'spec', 'template');
}

/** After someone's `rollout undo` the workload becomes ready, but not with what this run deployed. */
export function isOverwritten(workload: StoredObject, { initial, found }: HealthContext): boolean {
  const [now, written] = [workload, initial].map(templateOf);
  if (isDeepStrictEqual(now, written)) return false;
  const claimsDiffer = (manager: string): boolean =>
    !isDeepStrictEqual(claimsOnTemplate(workload, manager), claimsOnTemplate(initial, manager));
  // An undo may only add to the template, if the deploy only removed from it.
  if (found && isDeepStrictEqual(now, templateOf(found))) return true;
  if (claimsOnTemplate(workload, UNDO_MANAGER).length > 0 && claimsDiffer(UNDO_MANAGER)) return true;
  // Tools restart pods by adding to the template, or by changing an annotation of their own.
  if (claimsOnTemplate(initial, FIELD_MANAGER).length === 0) return !contains(now, written, 'annotations');
  // Whoever changes a field takes it from davit. A reloader that updates its own variable takes none.
  return !contains(now, written) && claimsDiffer(FIELD_MANAGER);
}

function claimsOnTemplate({ metadata }: StoredObject, name: string): unknown[] {
  const entries = metadata.managedFields?.filter(({ manager }) => manager === name) ?? [];
  return entries.flatMap(({ time, fieldsV1 }) => {
    const fields = fieldsV1?.['f:spec']?.['f:template'];
    return fields ? [{ time, fields }] : [];
  });
}

/** Whether `whole` has all of `part`, other than what is under the key `ignored`. */
function contains(whole: unknown, part: unknown, ignored?: string): boolean {
  if (Array.isArray(part)) {
    return Array.isArray(whole) && part.every((item) => whole.some((other) => contains(other, item, ignored)));
  }
  if (!isFields(part)) return whole === part;
  return Object.keys(part).every((key) => key === ignored || contains(valueAt(whole, key), part[key], ignored));
}
