import { isDeepStrictEqual } from 'node:util';
import { FIELD_MANAGER } from '../resource/ownership-marks.ts';
import { isFields, valueAt, type KubeObject, type StoredObject } from '../resource/object.ts';
import type { HealthContext } from './kind.ts';

/** The field manager of `kubectl rollout undo`. `kubectl rollout restart` and `kubectl set` have other names. */
const UNDO_MANAGER = 'kubectl';

export function templateOf(workload: KubeObject): unknown {
  return valueAt(workload, 'spec', 'template');
}

/**
 * Checks whether someone else changed the pod template during the rollout. After a `kubectl rollout undo`, for example,
 * the workload becomes ready, but not with what this run deployed.
 */
export function isOverwritten(workload: StoredObject, { initial, found }: HealthContext): boolean {
  const [now, written] = [workload, initial].map(templateOf);
  if (isDeepStrictEqual(now, written)) return false;
  const managedFieldsDiffer = (manager: string): boolean =>
    !isDeepStrictEqual(managedTemplateFields(workload, manager), managedTemplateFields(initial, manager));
  // The old template is back. The checks below would miss that if the deploy only removed fields.
  if (found && isDeepStrictEqual(now, templateOf(found))) return true;
  if (managedTemplateFields(workload, UNDO_MANAGER).length > 0 && managedFieldsDiffer(UNDO_MANAGER)) return true;
  // Tools restart pods by adding to the template or by changing their own annotation, so neither counts.
  if (managedTemplateFields(initial, FIELD_MANAGER).length === 0) return !contains(now, written, 'annotations');
  // Changing a field takes its ownership from davit. A reloader that updates its own variable takes no field.
  return !contains(now, written) && managedFieldsDiffer(FIELD_MANAGER);
}

/** Returns the managedFields entries of one field manager, reduced to the pod template. */
function managedTemplateFields({ metadata }: StoredObject, name: string): unknown[] {
  const entries = metadata.managedFields?.filter(({ manager }) => manager === name) ?? [];
  return entries.flatMap(({ time, fieldsV1 }) => {
    const fields = fieldsV1?.['f:spec']?.['f:template'];
    return fields ? [{ time, fields }] : [];
  });
}

/** Checks whether `whole` contains all of `part`, ignoring anything under the key `ignored`. */
function contains(whole: unknown, part: unknown, ignored?: string): boolean {
  if (Array.isArray(part)) {
    return Array.isArray(whole) && part.every((item) => whole.some((other) => contains(other, item, ignored)));
  }
  if (!isFields(part)) return whole === part;
  return Object.keys(part).every((key) => key === ignored || contains(valueAt(whole, key), part[key], ignored));
}
