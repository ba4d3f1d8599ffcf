import { isDeepStrictEqual } from 'node:util';
import { toJson } from '../resource/json.ts';
import { valueAt, type StoredObject } from '../resource/object.ts';
import { firstMatch, type RolloutCondition, type RolloutConditions } from '../resource/rollout-conditions.ts';
import { failed, progressing, ready, type Health, type HealthContext } from './kind.ts';
import { discountingStaleStatus, NOT_OBSERVED, type Condition } from './status.ts';

/** The health of an object that has rollout conditions. Someone asked for these, so it never goes unverified. */
export function healthByConditions(
  object: StoredObject,
  conditions: RolloutConditions,
  context: HealthContext,
): Health {
  const health = discountingStaleStatus(said(object, conditions), object, context, newestCondition(object));
  return health.state === 'silent' ? NOT_OBSERVED : health;
}

function said(object: StoredObject, { success, failure }: RolloutConditions): Health {
  const holds = ({ path, value }: RolloutCondition): boolean => isDeepStrictEqual(firstMatch(object, path), value);
  const unmet = success.find((condition) => !holds(condition));
  if (unmet === undefined) return ready('its rollout conditions hold');
  const met = failure.find(holds);
  if (met === undefined) {
    return progressing(`${unmet.path} is ${toJson(firstMatch(object, unmet.path))}, not ${toJson(unmet.value)}`);
  }
  const message = met.message ?? (met.messagePath && firstMatch(object, met.messagePath));
  return failed(typeof message === 'string' ? message : `${met.path} is ${toJson(met.value)}`);
}

/** Many operators stamp each condition with a generation, and not the status as a whole. */
function newestCondition(object: StoredObject): Condition | undefined {
  const all = valueAt(object, 'status', 'conditions');
  const stamped = (Array.isArray(all) ? (all as Condition[]) : []).filter((each) => each?.observedGeneration);
  return stamped.sort((a, b) => (b.observedGeneration ?? 0) - (a.observedGeneration ?? 0))[0];
}
