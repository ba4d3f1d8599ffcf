import type { V1Job } from '@kubernetes/client-node';
import type { KubeObject, Labels, StoredObject } from '../resource/object.ts';
import { hasEnded, isRunning, type Pod } from './containers.ts';
import { defineKind, failed, ready, unverified, type Surroundings, type TaskState } from './kind.ts';
import { explanationOf, trueCondition, type Condition } from './status.ts';
import { isCrash, waitingOn } from './troubles.ts';
import { podsOf, selectorOf } from './workload.ts';

type Job = V1Job & StoredObject;

export const job = defineKind<V1Job>({
  method: 'replace-force',
  timeoutSeconds: 600,
  podTemplatePath: ['spec', 'template'],
  podSelector,
  pods,
  advice: 'With restartPolicy: Never, a Job keeps its failed pods, and with them their logs.',
  task: { runsEveryDeploy: false, state },
  health(object, context) {
    const failure = failureOf(object);
    if (failure) return failed(explanationOf(failure));
    if (trueCondition(object, 'Complete')) return ready('completed');
    if (object.spec?.suspend) return unverified('it is suspended');
    const { active = 0, succeeded = 0, failed: failures = 0 } = object.status ?? {};
    const unended = pods(object, context)?.filter((pod) => !hasEnded(pod)) ?? [];
    const health = waitingOn(unended, `${active} pods active, ${succeeded} succeeded, ${failures} failed`);
    // How often its containers may fail is for the Job's own backoffLimit to say.
    return { ...health, badSigns: health.badSigns?.filter((sign) => !isCrash(sign)) };
  },
});

function podSelector(object: V1Job & KubeObject): Labels {
  return object.spec?.manualSelector ? selectorOf(object) : { 'job-name': object.metadata.name ?? '' };
}

function pods(object: Job, surroundings: Surroundings): Pod[] | undefined {
  return podsOf(object, surroundings, podSelector(object));
}

function failureOf(object: Job): Condition | undefined {
  return trueCondition(object, 'Failed') ?? trueCondition(object, 'FailureTarget');
}

function state(object: Job, surroundings: Surroundings): TaskState | undefined {
  if (failureOf(object)) return 'failed';
  if (trueCondition(object, 'Complete')) return 'succeeded';
  if (object.spec?.suspend) return 'idle';
  const own = pods(object, surroundings);
  // Between two completions no pod runs, but the Job is under way.
  return own && (own.some((pod) => isRunning(pod) || pod.status?.phase === 'Succeeded') ? 'running' : 'idle');
}
