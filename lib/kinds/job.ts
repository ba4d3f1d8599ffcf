import type { V1Job } from '@kubernetes/client-node';
import type { KubeObject, Labels, StoredObject } from '../resource/object.ts';
import { isRunning, waitingOn } from './containers.ts';
import { defineKind, failed, ready, unverified, type Surroundings, type TaskState } from './kind.ts';
import { explanationOf, trueCondition, type Condition } from './status.ts';
import { podsOf, selectorOf } from './workload.ts';

type Job = V1Job & StoredObject;

export const job = defineKind<V1Job>({
  method: 'replace-force',
  timeoutSeconds: 600,
  podTemplatePath: ['spec', 'template'],
  podSelector,
  task: { runsEveryDeploy: false, state },
  health(object, context) {
    const failure = failureOf(object);
    if (failure) return failed(explanationOf(failure));
    if (trueCondition(object, 'Complete')) return ready('completed');
    if (object.spec?.suspend) return unverified('it is suspended');
    const { active = 0, succeeded = 0, failed: failures = 0 } = object.status ?? {};
    const pods = podsOf(object, context, podSelector(object)) ?? [];
    const health = waitingOn(pods, `${active} pods active, ${succeeded} succeeded, ${failures} failed`);
    // How often its containers may fail is for the Job's own backoffLimit to say.
    return { ...health, badSigns: health.badSigns?.filter(({ key }) => !key.endsWith('/crash')) };
  },
});

function podSelector(object: V1Job & KubeObject): Labels {
  return object.spec?.manualSelector ? selectorOf(object) : { 'job-name': object.metadata.name ?? '' };
}

function failureOf(object: Job): Condition | undefined {
  return trueCondition(object, 'Failed') ?? trueCondition(object, 'FailureTarget');
}

function state(object: Job, surroundings: Surroundings): TaskState | undefined {
  if (failureOf(object)) return 'failed';
  if (trueCondition(object, 'Complete')) return 'succeeded';
  if (object.spec?.suspend) return 'idle';
  const pods = podsOf(object, surroundings, podSelector(object));
  // Between two completions no pod runs, but the Job is under way.
  return pods && (pods.some((pod) => isRunning(pod) || pod.status?.phase === 'Succeeded') ? 'running' : 'idle');
}
