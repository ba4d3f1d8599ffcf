import { isDeepStrictEqual } from 'node:util';
import { valueAt, type StoredObject } from '../../resource/object.ts';
import { progressing, type Health, type HealthContext } from '../kind.ts';

export interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
  readonly observedGeneration?: number;
  readonly lastUpdateTime?: string;
}

/** What one condition, phase, flag or count in a custom resource's status indicates about its health. */
export interface StatusIndicator {
  /**
   * - `final`: the operator has given up.
   * - `failed`: it reports a failure, which it may still retry.
   * - `error`: an error that is often temporary, such as a reference to an object that doesn't exist yet.
   * - `in-progress`: it is not ready yet.
   * - `paused`: it is paused or suspended.
   */
  readonly meaning: 'final' | 'failed' | 'error' | 'in-progress' | 'paused' | 'ready';
  readonly detail: string;
  /** It concerns a part that may be optional, so it is ignored if the whole object is ready or paused. */
  readonly isMinor?: boolean;
  /** The generation that it describes, if it has its own observedGeneration. */
  readonly observedGeneration?: number;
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
  return [reason, message].filter(textIn).join(': ') || `${type} is ${status}`;
}

/** Returns the value if it is a non-empty string. A custom resource's status can hold any type in any field. */
export function textIn(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** Parses a generation. Some operators write it as a string, and some start it at -1. */
export function generationIn(value: unknown): number | undefined {
  if (typeof value === 'number') return value;
  return typeof value === 'string' && /^-?\d+$/.test(value) ? Number(value) : undefined;
}

/** Returns the newest observedGeneration of these conditions. Many operators don't set `status.observedGeneration`. */
export function newestGeneration(conditions: readonly unknown[]): number | undefined {
  return conditions
    .map((condition) => generationIn(valueAt(condition, 'observedGeneration')))
    .filter((generation) => generation !== undefined)
    .sort((a, b) => b - a)[0];
}

/**
 * Checks whether the controller has observed the current generation. Until then, the status describes an earlier spec.
 */
export function isObserved(object: StoredObject): boolean {
  return Number(valueAt(object, 'status', 'observedGeneration')) >= (object.metadata.generation ?? 0);
}

/** Determines which spec a status describes, even if its controller sets no observedGeneration. */
function statusAge(
  object: StoredObject,
  { initial, previous = initial }: HealthContext,
  source: Pick<Condition, 'observedGeneration'> | undefined,
): 'current' | 'outdated' | 'unchanged' {
  const observed = generationIn(source?.observedGeneration ?? valueAt(object, 'status', 'observedGeneration'));
  if (observed !== undefined) return observed < (object.metadata.generation ?? 0) ? 'outdated' : 'current';
  const hasSpecChanged =
    previous.metadata.generation !== initial.metadata.generation || !isDeepStrictEqual(previous.spec, initial.spec);
  // Without an observedGeneration, a status that hasn't changed since the write may describe the previous spec.
  return hasSpecChanged && isDeepStrictEqual(object.status, initial.status) ? 'unchanged' : 'current';
}

/**
 * Returns `health` if the status describes this run's spec. Otherwise returns a health that waits for a newer status.
 */
export function unlessStatusIsStale(
  health: Health,
  object: StoredObject,
  context: HealthContext,
  source: Pick<Condition, 'observedGeneration'> | undefined,
): Health {
  const age = statusAge(object, context, source);
  if (age === 'outdated') return NOT_OBSERVED;
  if (age === 'current') return health;
  const { state, detail } = health;
  if (state === 'ready') return { state: 'silent', detail: 'its status has not changed since the write' };
  // The write may have fixed the failure, so give the controller the grace period to update the status.
  return state === 'failed' ? { state: 'progressing', detail, badSigns: [{ key: 'failure', detail }] } : health;
}
