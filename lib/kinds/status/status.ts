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

/** The value, if it is text and not empty. A custom resource's status can hold anything anywhere. */
export function textIn(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** The value as a generation. Some operators write it as text, and some start it at -1. */
export function generationIn(value: unknown): number | undefined {
  if (typeof value === 'number') return value;
  return typeof value === 'string' && /^-?\d+$/.test(value) ? Number(value) : undefined;
}

/** The newest generation that any of these conditions names. Many operators name none for the status as a whole. */
export function newestGeneration(conditions: readonly unknown[]): number | undefined {
  return conditions
    .map((condition) => generationIn(valueAt(condition, 'observedGeneration')))
    .filter((generation) => generation !== undefined)
    .sort((a, b) => b - a)[0];
}

/** Until this holds, the status describes an earlier spec. */
export function isObserved(object: StoredObject): boolean {
  return Number(valueAt(object, 'status', 'observedGeneration')) >= (object.metadata.generation ?? 0);
}

/** Which spec a status describes, for kinds whose controllers may not say. */
function statusAge(
  object: StoredObject,
  { initial, previous = initial }: HealthContext,
  source: Pick<Condition, 'observedGeneration'> | undefined,
): 'current' | 'outdated' | 'unmoved' {
  const observed = generationIn(source?.observedGeneration ?? valueAt(object, 'status', 'observedGeneration'));
  if (observed !== undefined) return observed < (object.metadata.generation ?? 0) ? 'outdated' : 'current';
  const isRespecified =
    previous.metadata.generation !== initial.metadata.generation || !isDeepStrictEqual(previous.spec, initial.spec);
  // With no generation in it, a status that hasn't moved since the write may well describe the spec before.
  return isRespecified && isDeepStrictEqual(object.status, initial.status) ? 'unmoved' : 'current';
}

/** `health`, as far as the status that it was read from can be trusted to be about this run's spec. */
export function discountingStaleStatus(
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
  // The write may have been the cure, so the controller gets the grace period to say so.
  return state === 'failed' ? { state: 'progressing', detail, badSigns: [{ key: 'failure', detail }] } : health;
}

/** One thing that a custom resource's status says about it. */
export interface Finding {
  /**
   * - `final`: the operator has given up.
   * - `failed`: it reports a failure, which it may still retry.
   * - `troubled`: something is wrong that often passes, such as a reference to an object that doesn't exist yet.
   * - `working`: it is not ready yet.
   * - `paused`: it has been told to do nothing.
   */
  readonly meaning: 'final' | 'failed' | 'troubled' | 'working' | 'paused' | 'ready';
  readonly detail: string;
  /** It is about a part that may be optional, so it doesn't count once the whole object is said to be ready or paused. */
  readonly isMinor?: boolean;
  /** The generation that it describes, if it names one of its own. */
  readonly observedGeneration?: number;
}
