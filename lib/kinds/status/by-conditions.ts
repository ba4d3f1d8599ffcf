import { isDeepStrictEqual } from 'node:util';
import { toJson } from '../../util/json.ts';
import { valueAt, type StoredObject } from '../../resource/object.ts';
import { firstMatch, type RolloutCondition, type RolloutConditions } from '../../resource/rollout-conditions.ts';
import { failed, progressing, ready, type Health, type HealthContext } from '../kind.ts';
import { unlessStatusIsStale, newestGeneration, NOT_OBSERVED } from './status.ts';

/** Returns the health of an object that has rollout conditions. The user asked for them, so it is never unverified. */
export function healthByConditions(
  object: StoredObject,
  conditions: RolloutConditions,
  context: HealthContext,
): Health {
  const published = valueAt(object, 'status', 'conditions');
  // Treat 0 as unset: an operator that never sets observedGeneration may still serialize it as 0.
  const newest = Array.isArray(published) ? newestGeneration(published) : undefined;
  const observedGeneration = newest === 0 ? undefined : newest;
  const health = unlessStatusIsStale(evaluateConditions(object, conditions), object, context, { observedGeneration });
  return health.state === 'silent' ? NOT_OBSERVED : health;
}

function evaluateConditions(object: StoredObject, { success, failure }: RolloutConditions): Health {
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
