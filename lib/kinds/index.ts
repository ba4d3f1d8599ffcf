import { type Settings, settingsOf } from '../resource/annotations.ts';
import { type GroupKind, kindKey, groupVersionKindOf } from '../resource/identity.ts';
import { type Fields, isFields, type KubeObject, type StoredObject, valueAt } from '../resource/object.ts';
import type { LiveObject } from '../resource/resource.ts';
import { apiService } from './api-service.ts';
import { CRD, customResourceDefinition } from './custom-resource-definition.ts';
import { customResource } from './custom-resource.ts';
import { daemonSet } from './daemon-set.ts';
import { deployment } from './deployment.ts';
import { horizontalPodAutoscaler } from './horizontal-pod-autoscaler.ts';
import { job } from './job.ts';
import { defineKind, type Health, type HealthContext, type Kind, PHASE, ready, type TaskState } from './kind.ts';
import { namespace } from './namespace.ts';
import { persistentVolume, persistentVolumeClaim } from './persistent-volume-claim.ts';
import { podDisruptionBudget } from './pod-disruption-budget.ts';
import { servicePod, taskPod } from './pod.ts';
import { replicaSet } from './replica-set.ts';
import { resourceQuota } from './resource-quota.ts';
import { service } from './service.ts';
import { statefulSet } from './stateful-set.ts';
import { healthByConditions } from './status/by-conditions.ts';

export const DEFAULT_GLOBAL_TIMEOUT_SECONDS = 300;

const ordinary = defineKind({});
const configuration = defineKind({ phase: PHASE.configuration, timeoutSeconds: 30 });
const constraint: Kind = { ...configuration, constrainsOthers: true };
const usedBy = (...kinds: string[]): Kind => ({ ...configuration, usedBy: kinds });
/** A token Secret is applied after its ServiceAccount, because the token controller deletes it otherwise. */
const serviceAccountToken = defineKind({ phase: PHASE.configuration + 1 });
const admission = defineKind({ phase: PHASE.admission, constrainsOthers: true });

const POD_CONTROLLERS = ['Deployment.apps', 'StatefulSet.apps', 'DaemonSet.apps', 'CronJob.batch'];
const RBAC = 'rbac.authorization.k8s.io';

// A kind whose status must be evaluated has its own file. The others are defined inline.
const KINDS: Readonly<Record<string, Kind>> = {
  [CRD]: customResourceDefinition,
  'APIService.apiregistration.k8s.io': apiService,
  [`ClusterRole.${RBAC}`]: usedBy(`ClusterRoleBinding.${RBAC}`, `RoleBinding.${RBAC}`),
  ConfigMap: configuration,
  'CronJob.batch': defineKind({ podTemplatePath: ['spec', 'jobTemplate', 'spec', 'template'] }),
  'DaemonSet.apps': daemonSet,
  'Deployment.apps': deployment,
  'DeviceClass.resource.k8s.io': configuration,
  'GatewayClass.gateway.networking.k8s.io': { ...customResource, usedBy: ['Gateway.gateway.networking.k8s.io'] },
  'HorizontalPodAutoscaler.autoscaling': horizontalPodAutoscaler,
  'IngressClass.networking.k8s.io': usedBy('Ingress.networking.k8s.io'),
  'Job.batch': job,
  LimitRange: constraint,
  Namespace: namespace,
  'NetworkPolicy.networking.k8s.io': constraint,
  PersistentVolume: persistentVolume,
  PersistentVolumeClaim: persistentVolumeClaim,
  Pod: servicePod,
  'PodDisruptionBudget.policy': podDisruptionBudget,
  PodTemplate: defineKind({ podTemplatePath: ['template'] }),
  'PriorityClass.scheduling.k8s.io': usedBy(...POD_CONTROLLERS),
  'ReplicaSet.apps': replicaSet,
  ReplicationController: replicaSet,
  ResourceQuota: resourceQuota,
  'RuntimeClass.node.k8s.io': usedBy(...POD_CONTROLLERS),
  Secret: configuration,
  Service: service,
  ServiceAccount: configuration,
  'StatefulSet.apps': statefulSet,
  'StorageClass.storage.k8s.io': usedBy('PersistentVolumeClaim', 'StatefulSet.apps'),
};

// The API groups built into Kubernetes, each with the rules for its kinds that are not in KINDS. The suffix k8s.io does
// not identify them: gateway.networking.k8s.io, for example, consists of CRDs.
const BUILT_IN_GROUPS = new Map<string, Kind>([
  ...['', 'apps', 'autoscaling', 'batch', 'policy'].map((group) => [group, ordinary] as const),
  ...inK8sIo(ordinary, 'apiextensions', 'apiregistration', 'certificates', 'coordination', 'discovery', 'events'),
  ...inK8sIo(ordinary, 'flowcontrol.apiserver', 'internal.apiserver', 'networking', 'resource', 'storagemigration'),
  ...inK8sIo(configuration, 'node', 'rbac.authorization', 'scheduling', 'storage'),
  ...inK8sIo(admission, 'admissionregistration'),
]);

function inK8sIo(rules: Kind, ...groups: string[]): (readonly [string, Kind])[] {
  return groups.map((group) => [`${group}.k8s.io`, rules]);
}

export function rulesOfKind(kind: GroupKind): Kind {
  const key = kindKey(kind);
  return (Object.hasOwn(KINDS, key) ? KINDS[key] : BUILT_IN_GROUPS.get(kind.group)) ?? customResource;
}

/** Returns the rules for an object. For Secrets and Pods, they depend on the object's content as well as its kind. */
export function rulesOf(object: KubeObject): Kind {
  const rules = rulesOfKind(groupVersionKindOf(object));
  if (object.type === 'kubernetes.io/service-account-token' && rules === configuration) return serviceAccountToken;
  const restarts = (valueAt(object, 'spec', 'restartPolicy') ?? 'Always') === 'Always';
  return rules === servicePod && !restarts ? taskPod : rules;
}

/**
 * Checks whether the verdict depends on the object's status. If not, the object's metadata is all that must be read.
 */
export function hasHealth(kind: GroupKind, settings: Settings = {}): boolean {
  return rulesOfKind(kind).health !== undefined || settings.rolloutConditions !== undefined;
}

export function healthOf(object: StoredObject, context: HealthContext): Health {
  const rules = rulesOf(object);
  // Rollout conditions on a CRD apply to its custom resources, not to the CRD itself.
  const conditions = rules === customResourceDefinition ? undefined : context.settings.rolloutConditions;
  if (conditions) return healthByConditions(object, conditions, context);
  return rules.health?.(object, context) ?? ready('');
}

/**
 * Returns an object's timeout in seconds. Its timeout annotation overrides both its kind's timeout and the default
 * global timeout. An explicit global timeout caps all of them.
 */
export function timeoutOf(object: KubeObject, settings: Settings, globalTimeoutSeconds: number | undefined): number {
  if (settings.timeoutSeconds !== undefined) return Math.min(settings.timeoutSeconds, globalTimeoutSeconds ?? Infinity);
  return Math.min(rulesOf(object).timeoutSeconds, globalTimeoutSeconds ?? DEFAULT_GLOBAL_TIMEOUT_SECONDS);
}

export function isCustom({ group }: GroupKind): boolean {
  return !BUILT_IN_GROUPS.has(group);
}

export function runsPods(kind: GroupKind): boolean {
  return rulesOfKind(kind).podTemplatePath !== undefined;
}

/** Returns the `metadata` and `spec` of the pods that the object runs, or undefined if it runs none. */
export function podTemplateOf(object: KubeObject): Fields | undefined {
  const path = rulesOf(object).podTemplatePath;
  const template = path && valueAt(object, ...path);
  return isFields(template) ? template : undefined;
}

/**
 * Returns a task's state without looking at its pods. Returns undefined if the state depends on them, or if the object
 * is not a task.
 */
export function taskStateOf(object: StoredObject): TaskState | undefined {
  return rulesOf(object).task?.state(object, { related: () => undefined });
}

/**
 * Checks whether the object is a task with `verify: "false"`. It may run for days, so later deploys don't wait for it.
 */
export function isUnverifiedTask(object: StoredObject): boolean {
  return rulesOf(object).task !== undefined && settingsOf(object.metadata.annotations).verify === false;
}

/** Checks whether a task is running, without looking at its pods. A Job counts its running pods in `status.ready`. */
export function isTaskRunning(object: StoredObject): boolean {
  const state = taskStateOf(object);
  const hasProgress = ['ready', 'succeeded'].some((field) => Number(valueAt(object, 'status', field)) > 0);
  return state === undefined ? hasProgress : state === 'running';
}

export function isFinishedTask(object: StoredObject): boolean {
  return ['succeeded', 'failed'].includes(taskStateOf(object) ?? '');
}

/** Checks whether this is a custom resource with a pod template at `spec.template`, such as an Argo Rollout. */
export function isCustomWorkload(object: KubeObject): boolean {
  return (
    isCustom(groupVersionKindOf(object)) && valueAt(object, 'spec', 'template', 'spec', 'containers') !== undefined
  );
}

/**
 * Describes what deleting this object would destroy for good. Returns undefined if a later deploy could restore it all.
 */
export function dataLossRiskOf({ id, object }: LiveObject): string | undefined {
  return rulesOfKind(id).dataLossRisk?.(object);
}

/**
 * Returns `body` without the values that are allocated to `holder` until it is deleted, such as a Service's node ports.
 */
export function withoutAllocationsOf(holder: StoredObject, body: KubeObject): KubeObject {
  return rulesOf(body).withoutAllocationsOf?.(holder, body) ?? body;
}
