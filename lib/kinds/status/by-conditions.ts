import { isDeepStrictEqual } from 'node:util';
import { toJson } from '../../util/json.ts';
import { valueAt, type StoredObject } from '../../resource/object.ts';
import { firstMatch, type RolloutCondition, type RolloutConditions } from '../../resource/rollout-conditions.ts';
import { failed, progressing, ready, type Health, type HealthContext } from '../kind.ts';
import { discountingStaleStatus, newestGeneration, NOT_OBSERVED } from './status.ts';

/** The health of an object that has rollout conditions. Someone asked for these, so it never goes unverified. */
export function healthByConditions(
  object: StoredObject,
  conditions: RolloutConditions,
  context: HealthContext,
): Health {
  const published = valueAt(object, 'status', 'conditions');
  // An operator that never sets the field may still write it as 0.
  const observedGeneration = (Array.isArray(published) && newestGeneration(published)) || undefined;
  const health = discountingStaleStatus(said(object, conditions), object, context, { observedGeneration });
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
