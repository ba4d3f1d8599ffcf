import type { StoredObject } from '../resource/object.ts';
import { defineKind, failed, PHASE, progressing, ready, type Health, type HealthContext } from './kind.ts';
import { conditionOf, discountingStaleStatus, explanationOf, trueCondition } from './status.ts';

/** Any kind that is not built in. It is judged by the conditions that most operators publish. */
export const customResource = defineKind<unknown>({
  phase: PHASE.customResources,
  advice: 'Check that its operator is running, and read the log of that.',
  health,
});

function health(object: StoredObject, context: HealthContext): Health {
  const failure = trueCondition(object, 'Stalled') ?? trueCondition(object, 'Failed');
  const condition = failure ?? conditionOf(object, 'Ready') ?? conditionOf(object, 'Available');
  const said = (): Health => {
    if (failure) return failed(explanationOf(failure));
    if (condition)
      return condition.status === 'True' ? ready(`${condition.type} is True`) : progressing(explanationOf(condition));
    const mayYetSpeak = context.wasWritten && context.api.hasStatus;
    return { state: mayYetSpeak ? 'silent' : 'unverified', detail: 'it publishes no Ready or Available condition' };
  };
  return discountingStaleStatus(said(), object, context, condition);
}
