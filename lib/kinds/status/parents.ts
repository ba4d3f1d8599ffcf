import { type StoredObject, valueAt } from '../../resource/object.ts';
import { groupBy } from '../../util/group-by.ts';
import { conditionsIn } from './conditions.ts';
import type { StatusPart } from './parts.ts';
import { type StatusIndicator, newestGeneration, textIn } from './status.ts';

/** Gateway API routes and policies have no top-level conditions. Each Gateway adds an entry to one of these lists. */
const PARENT_LISTS = ['parents', 'ancestors'];

/** Removes the stale entries that a controller has left behind for parents that the spec no longer names. */
export function withoutFormerParents(parts: readonly StatusPart[]): StatusPart[] {
  const byController = groupBy(parts.filter(isParent), ({ fields }) => textIn(fields.controllerName) ?? '');
  const former = [...byController.values()].flatMap((reports) => {
    const newest = newestGeneration(reports.flatMap(conditionsIn)) ?? 0;
    return reports.filter((report) => (newestGeneration(conditionsIn(report)) ?? newest) < newest);
  });
  const dropped = new Set(former);
  return parts.filter((part) => !dropped.has(part));
}

/** Reports whether all of the object's Gateway API parents have accepted it. */
export function parentIndicators(object: StoredObject, parts: readonly StatusPart[]): StatusIndicator[] {
  const reports = parts.filter(isParent).filter(({ fields }) => 'conditions' in fields || 'controllerName' in fields);
  const isAccepted = (report: StatusPart): boolean =>
    conditionsIn(report).some(({ type, status }) => type === 'Accepted' && status === 'True');
  const pending = reports.find((report) => !isAccepted(report));
  if (pending) return [{ meaning: 'in-progress', isMinor: true, detail: `${pending.path} has not accepted it` }];
  if (reports.length > 0) return [{ meaning: 'ready', detail: 'every parent has accepted it' }];
  const hasEmptyList = PARENT_LISTS.map((key) => valueAt(object, 'status', key)).some(
    (list) => Array.isArray(list) && list.length === 0,
  );
  return hasEmptyList ? [{ meaning: 'in-progress', isMinor: true, detail: 'no parent has accepted it' }] : [];
}

export function isParent({ depth, key }: StatusPart): boolean {
  return depth === 1 && PARENT_LISTS.includes(key);
}
