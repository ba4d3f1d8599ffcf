import type { V1Job } from '@kubernetes/client-node';
import { FIELD_MANAGER } from '../resource/ownership-marks.ts';
import { valueAt, type KubeObject, type Labels, type StoredObject } from '../resource/object.ts';
import { hasEnded, isAtWork, type Pod } from './pods/containers.ts';
import {
  defineKind,
  failed,
  progressing,
  ready,
  unverified,
  type BadSign,
  type HealthContext,
  type Surroundings,
  type TaskState,
} from './kind.ts';
import { explanationOf, trueCondition, type Condition } from './status/status.ts';
import { troublesOf, waitingOn } from './pods/pod-problems.ts';
import { podsOf, selectorOf } from './workload.ts';

type Job = V1Job & StoredObject;

const SUSPENDED_BY_OTHER = 'someone else, such as a queue, has suspended it';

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
    if (object.spec?.suspend)
      return asksToBeSuspended(object, context) ? unverified('it is suspended') : progressing(SUSPENDED_BY_OTHER);
    const { active = 0, succeeded = 0, failed: failures = 0 } = object.status ?? {};
    const own = pods(object, context) ?? [];
    const progress = `${active} pods active, ${succeeded} succeeded, ${failures} failed`;
    const health = waitingOn(
      own.filter((pod) => !hasEnded(pod)),
      progress,
      context,
    );
    // How often its containers may fail is for the Job's own backoffLimit to say.
    const badSigns = health.badSigns?.filter(({ crashes }) => crashes === undefined) ?? [];
    return { ...health, badSigns: [...badSigns, ...startErrorsOf(own)] };
  },
});

/** Without the template, the field's owner tells. What a webhook sets has no owner. */
function asksToBeSuspended({ metadata }: StoredObject, { wanted }: HealthContext): boolean {
  if (wanted) return valueAt(wanted, 'spec', 'suspend') === true;
  const own = metadata.managedFields?.filter(({ manager }) => manager === FIELD_MANAGER) ?? [];
  return own.length === 0 || own.some(({ fieldsV1 }) => valueAt(fieldsV1, 'f:spec', 'f:suspend'));
}

/** Under `restartPolicy: Never`, a missing executable fails one pod after another, and none is ever seen waiting. */
function startErrorsOf(own: readonly Pod[]): BadSign[] {
  const errors = own.filter(hasEnded).map((pod) => troublesOf(pod).find(({ type }) => type === 'start'));
  if (own.some(isAtWork) || errors.includes(undefined)) return [];
  return errors.slice(0, 1).flatMap((error) => (error ? [{ key: 'start', detail: error.detail }] : []));
}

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
  return own && (own.some((pod) => isAtWork(pod) || pod.status?.phase === 'Succeeded') ? 'running' : 'idle');
}
