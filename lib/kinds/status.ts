import { valueAt, type StoredObject } from '../resource/object.ts';
import { progressing } from './kind.ts';

export interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
  readonly observedGeneration?: number;
  readonly lastUpdateTime?: string;
}

export const NOT_OBSERVED = progressing('waiting for its controller');

export function conditionOf(object: StoredObject, type: string): Condition | undefined {
  const conditions = valueAt(object, 'status', 'conditions');
  if (!Array.isArray(conditions)) return undefined;
  return conditions.find((condition) => valueAt(condition, 'type') === type) as Condition | undefined;
}

export function trueCondition(object: StoredObject, type: string): Condition | undefined {
  const condition = conditionOf(object, type);
  return condition?.status === 'True' ? condition : undefined;
}

export function explanationOf({ type, status, reason, message }: Condition): string {
  return [reason, message].filter(Boolean).join(': ') || `${type} is ${status}`;
}

/** Until this holds, the status describes an earlier spec. */
export function isObserved(object: StoredObject): boolean {
  return Number(valueAt(object, 'status', 'observedGeneration')) >= (object.metadata.generation ?? 0);
}
