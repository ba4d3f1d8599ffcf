import { isDeepStrictEqual } from 'node:util';
import { valueAt, type StoredObject } from '../resource/object.ts';
import { defineKind, failed, PHASE, progressing, ready, unverified, type Health, type HealthContext } from './kind.ts';
import { conditionOf, explanationOf, NOT_OBSERVED, trueCondition } from './status.ts';

/** Any kind that is not built in. It is judged by the conditions that most operators publish. */
export const customResource = defineKind<unknown>({ phase: PHASE.customResources, health });

function health(object: StoredObject, { api, initial, wasWritten }: HealthContext): Health {
  const failure = trueCondition(object, 'Stalled') ?? trueCondition(object, 'Failed');
  const condition = failure ?? conditionOf(object, 'Ready') ?? conditionOf(object, 'Available');
  const observed = condition?.observedGeneration ?? valueAt(object, 'status', 'observedGeneration');
  if (typeof observed === 'number' && observed < (object.metadata.generation ?? 0)) return NOT_OBSERVED;

  // With no generation in it, a status that hasn't moved since the write may well describe the spec before.
  const mayBeStale = wasWritten && observed === undefined && isDeepStrictEqual(object.status, initial.status);
  if (condition === undefined) {
    const detail = 'it publishes no Ready or Available condition';
    return wasWritten && api.hasStatus ? { state: 'silent', detail } : unverified(detail);
  }
  if (mayBeStale && !failure && condition.status === 'True') {
    return { state: 'silent', detail: 'its status has not changed since the write' };
  }
  if (failure) return mayBeStale ? stillFailing(explanationOf(failure)) : failed(explanationOf(failure));
  return condition.status === 'True' ? ready(`${condition.type} is True`) : progressing(explanationOf(condition));
}

/** The write may have been the cure, so the operator gets the grace period to say so. */
function stillFailing(detail: string): Health {
  return { state: 'progressing', detail, badSigns: [{ key: 'failure', detail }] };
}
