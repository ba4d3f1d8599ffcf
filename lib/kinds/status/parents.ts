import { type StoredObject, valueAt } from '../../resource/object.ts';
import { groupBy } from '../../util/group-by.ts';
import { conditionsIn } from './conditions.ts';
import type { StatusPart } from './parts.ts';
import { type Finding, newestGeneration, textIn } from './status.ts';

/** Gateway API's routes and policies have no conditions of their own. Each Gateway reports on them in one of these. */
const PARENT_LISTS = ['parents', 'ancestors'];

/** The parts, less the reports that a controller has left behind for a parent that the spec no longer names. */
export function withoutFormerParents(parts: readonly StatusPart[]): StatusPart[] {
  const byController = groupBy(parts.filter(isParent), ({ fields }) => textIn(fields.controllerName) ?? '');
  const former = [...byController.values()].flatMap((reports) => {
    const newest = newestGeneration(reports.flatMap(conditionsIn)) ?? 0;
    return reports.filter((report) => (newestGeneration(conditionsIn(report)) ?? newest) < newest);
  });
  const dropped = new Set(former);
  return parts.filter((part) => !dropped.has(part));
}

/** Whether all of its parents have accepted it. */
export function parentFindings(object: StoredObject, parts: readonly StatusPart[]): Finding[] {
  const reports = parts.filter(isParent).filter(({ fields }) => 'conditions' in fields || 'controllerName' in fields);
  const isAccepted = (report: StatusPart): boolean =>
    conditionsIn(report).some(({ type, status }) => type === 'Accepted' && status === 'True');
  const awaited = reports.find((report) => !isAccepted(report));
  if (awaited) return [{ meaning: 'working', isMinor: true, detail: `${awaited.path} has not accepted it` }];
  if (reports.length > 0) return [{ meaning: 'ready', detail: 'every parent has accepted it' }];
  const hasEmptyList = PARENT_LISTS.map((key) => valueAt(object, 'status', key)).some(
    (list) => Array.isArray(list) && list.length === 0,
  );
  return hasEmptyList ? [{ meaning: 'working', isMinor: true, detail: 'no parent has accepted it' }] : [];
}

export function isParent({ depth, key }: StatusPart): boolean {
  return depth === 1 && PARENT_LISTS.includes(key);
}
