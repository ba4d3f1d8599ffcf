import type { V1Job } from '@kubernetes/client-node';
import { FIELD_MANAGER } from '../resource/ownership-marks.ts';
import { valueAt, type KubeObject, type Labels, type StoredObject } from '../resource/object.ts';
import { hasEnded, isRunningMainContainers, type Pod } from './pods/containers.ts';
import {
  defineKind,
  failed,
  progressing,
  ready,
  unverified,
  type BadSign,
  type HealthContext,
  type ClusterReader,
  type TaskState,
} from './kind.ts';
import { explanationOf, trueCondition, type Condition } from './status/status.ts';
import { problemsOf, rolloutInProgress } from './pods/pod-problems.ts';
import { podsOf, selectorOf } from './workload.ts';

type Job = V1Job & StoredObject;

const SUSPENDED_BY_OTHER = 'it was suspended by someone else, such as a queue controller';

export const job = defineKind<V1Job>({
  method: 'replace-force',
  timeoutSeconds: 600,
  podTemplatePath: ['spec', 'template'],
  podSelector,
  pods,
  advice: 'Set restartPolicy: Never to make the Job keep its failed pods and their logs.',
  task: { runsEveryDeploy: false, state },
  health(object, context) {
    const failure = failureOf(object);
    if (failure) return failed(explanationOf(failure));
    if (trueCondition(object, 'Complete')) return ready('completed');
    if (object.spec?.suspend)
      return isSuspendedByTemplate(object, context) ? unverified('it is suspended') : progressing(SUSPENDED_BY_OTHER);
    const { active = 0, succeeded = 0, failed: failures = 0 } = object.status ?? {};
    const own = pods(object, context) ?? [];
    const progress = `${active} pods active, ${succeeded} succeeded, ${failures} failed`;
    const health = rolloutInProgress(
      own.filter((pod) => !hasEnded(pod)),
      progress,
      context,
    );
    // Crashes are not bad signs here: the Job's backoffLimit decides how often its containers may fail.
    const badSigns = health.badSigns?.filter(({ crashes }) => crashes === undefined) ?? [];
    return { ...health, badSigns: [...badSigns, ...startErrorsOf(own)] };
  },
});

/**
 * Checks whether the Job's own template suspends it. If the run has no template, the manager of `spec.suspend` decides.
 * A value set by a webhook has no manager.
 */
function isSuspendedByTemplate({ metadata }: StoredObject, { wanted }: HealthContext): boolean {
  if (wanted) return valueAt(wanted, 'spec', 'suspend') === true;
  const own = metadata.managedFields?.filter(({ manager }) => manager === FIELD_MANAGER) ?? [];
  return own.length === 0 || own.some(({ fieldsV1 }) => valueAt(fieldsV1, 'f:spec', 'f:suspend'));
}

/**
 * Returns a bad sign if every ended pod failed to start and no other is running. With `restartPolicy: Never`, a missing
 * executable fails one pod after another, and no pod is ever seen in a waiting state.
 */
function startErrorsOf(own: readonly Pod[]): BadSign[] {
  const errors = own.filter(hasEnded).map((pod) => problemsOf(pod).find(({ type }) => type === 'start'));
  if (own.some(isRunningMainContainers) || errors.includes(undefined)) return [];
  const [first] = errors;
  return first ? [{ key: 'start', detail: first.detail }] : [];
}

function podSelector(object: V1Job & KubeObject): Labels {
  return object.spec?.manualSelector ? selectorOf(object) : { 'job-name': object.metadata.name ?? '' };
}

function pods(object: Job, reader: ClusterReader): Pod[] | undefined {
  return podsOf(object, reader, podSelector(object));
}

function failureOf(object: Job): Condition | undefined {
  return trueCondition(object, 'Failed') ?? trueCondition(object, 'FailureTarget');
}

function state(object: Job, reader: ClusterReader): TaskState | undefined {
  if (failureOf(object)) return 'failed';
  if (trueCondition(object, 'Complete')) return 'succeeded';
  if (object.spec?.suspend) return 'idle';
  const own = pods(object, reader);
  if (own === undefined) return undefined;
  // Between two completions no pod runs, but the Job is still in progress.
  return own.some((pod) => isRunningMainContainers(pod) || pod.status?.phase === 'Succeeded') ? 'running' : 'idle';
}
