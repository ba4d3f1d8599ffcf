import type { StoredObject } from '../resource/object.ts';
import { defineKind, failed, PHASE, progressing, ready, type Health, type HealthContext } from './kind.ts';
import { conditionOf, discountingStaleStatus, explanationOf, type Condition } from './status.ts';

/** Any kind that is not built in. It is judged by the conditions that most operators publish. */
export const customResource = defineKind<unknown>({
  phase: PHASE.customResources,
  advice: 'Check that its operator is running, and read the log of that.',
  health,
});

function health(object: StoredObject, context: HealthContext): Health {
  const main = conditionOf(object, 'Ready') ?? conditionOf(object, 'Available');
  const [condition, said] = objection(object) ?? [main, readiness(main, context)];
  return discountingStaleStatus(said, object, context, condition);
}

/** `Ready` often stays True, for the old spec, while another condition tells how the new one is faring. */
function objection(object: StoredObject): [Condition, Health] | undefined {
  const saying = (type: string, status: string): Condition | undefined => {
    const condition = conditionOf(object, type);
    const isLeftOver = (condition?.observedGeneration ?? Infinity) < (object.metadata.generation ?? 0);
    return condition?.status === status && !isLeftOver ? condition : undefined;
  };
  const failure = saying('Stalled', 'True') ?? saying('Failed', 'True');
  if (failure) return [failure, failed(explanationOf(failure))];
  const late = saying('Progressing', 'False');
  if (late?.reason === 'ProgressDeadlineExceeded') return [late, failed(explanationOf(late))];
  // Being out of sync is no bad sign: it can last for minutes, while something that the object refers to comes up.
  const work = saying('Reconciling', 'True') ?? saying('Synced', 'False');
  return work && work.reason !== 'ReconcilePaused' ? [work, progressing(explanationOf(work))] : undefined;
}

function readiness(condition: Condition | undefined, { wasWritten, api }: HealthContext): Health {
  if (condition?.status === 'True') return ready(`${condition.type} is True`);
  if (condition) return progressing(explanationOf(condition));
  return {
    state: wasWritten && api.hasStatus ? 'silent' : 'unverified',
    detail: 'it publishes no Ready or Available condition',
  };
}
