// Builders for small valid objects. Each deep-merges its `more` arguments into the result.
import { mergeDeep } from '../../lib/resource/object.ts';

export function object(apiVersion, kind, name, ...more) {
  return more.reduce((merged, part) => mergeDeep(merged, part ?? {}), { apiVersion, kind, metadata: { name } });
}

export const annotated = (annotations) => ({ metadata: { annotations } });
export const method = (name) => annotated({ 'davit.dev/deploy-method': name });

/** Returns the annotations that tell the simulated kubelet how to run a pod. */
export const behaving = (behaviour, settings = {}) =>
  annotated(
    Object.fromEntries(Object.entries({ behaviour, ...settings }).map(([k, v]) => [`sandbox.test/${k}`, `${v}`])),
  );

/** Puts `more` into a workload's pod template. */
export const pods = (more) => ({ spec: { template: more } });
/** Returns a pod spec with one container. It has a probe, so that a deploy doesn't wait for its pods to settle. */
export const container = (more = {}) => ({
  spec: { containers: [{ name: 'app', image: 'app:1', readinessProbe: { tcpSocket: { port: 80 } }, ...more }] },
});
export const unprobed = (more = {}) => ({ spec: { containers: [{ name: 'app', image: 'app:1', ...more }] } });

export const configMap = (name, ...more) => object('v1', 'ConfigMap', name, { data: { key: 'value' } }, ...more);
export const secret = (name, stringData, ...more) => object('v1', 'Secret', name, { stringData }, ...more);
export const namespace = (name, ...more) => object('v1', 'Namespace', name, ...more);
export const taskPod = (name, ...more) =>
  object('v1', 'Pod', name, container(), { spec: { restartPolicy: 'Never' } }, ...more);

export const job = (name, ...more) =>
  object(
    'batch/v1',
    'Job',
    name,
    pods(container()),
    pods({ spec: { restartPolicy: 'Never' } }),
    { spec: { backoffLimit: 0 } },
    ...more,
  );

export function workload(kind, name, ...more) {
  const selector = { spec: { selector: { matchLabels: { app: name } } } };
  return object(
    'apps/v1',
    kind,
    name,
    selector,
    pods({ metadata: { labels: { app: name } }, ...container() }),
    ...more,
  );
}

export const deployment = (name, ...more) => workload('Deployment', name, ...more);

export const service = (name, ...more) =>
  object('v1', 'Service', name, { spec: { selector: { app: name }, ports: [{ port: 80 }] } }, ...more);

export const budget = (name, ...more) =>
  object(
    'policy/v1',
    'PodDisruptionBudget',
    name,
    { spec: { maxUnavailable: 1, selector: { matchLabels: { app: name } } } },
    ...more,
  );

export const storageClass = (name, volumeBindingMode) =>
  object('storage.k8s.io/v1', 'StorageClass', name, { provisioner: 'example.com/none', volumeBindingMode });

/** Returns a PersistentVolumeClaim. Its StorageClass exists for every stage, and binds on first use. */
export const claim = (name, ...more) =>
  object(
    'v1',
    'PersistentVolumeClaim',
    name,
    {
      spec: {
        storageClassName: 'on-first-use',
        accessModes: ['ReadWriteOnce'],
        resources: { requests: { storage: '1Gi' } },
      },
    },
    ...more,
  );

/** Returns an autoscaler that is unverified by default, because its controller takes 15 s and finds no metrics. */
export const autoscaler = (name, verification = annotated({ 'davit.dev/verify': 'false' })) =>
  object('autoscaling/v2', 'HorizontalPodAutoscaler', name, verification, {
    spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name }, minReplicas: 1, maxReplicas: 10 },
  });

/** Returns the CRD of the kind Widget in `group`. */
export function widgetCrd(group, { spec = null, hasStatus = false } = {}, ...more) {
  const anything = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const openAPIV3Schema = { type: 'object', properties: { spec: spec ?? anything, status: anything } };
  const version = { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema } };
  const versions = [hasStatus ? { ...version, subresources: { status: {} } } : version];
  const definition = { spec: { group, scope: 'Namespaced', names: { kind: 'Widget', plural: 'widgets' }, versions } };
  return object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `widgets.${group}`, definition, ...more);
}

export const widget = (group, name, spec = {}, ...more) => object(`${group}/v1`, 'Widget', name, { spec }, ...more);

const RBAC = 'rbac.authorization.k8s.io';

export const clusterRole = (name, ...more) => object(`${RBAC}/v1`, 'ClusterRole', name, ...more);

/** Binds a role to the sandbox's user `deployer`. */
export const binding = (name, kind, role) =>
  object(`${RBAC}/v1`, 'RoleBinding', name, {
    roleRef: { apiGroup: RBAC, kind, name: role },
    subjects: [{ apiGroup: RBAC, kind: 'User', name: 'deployer' }],
  });

export const labelled = (labels) => ({ metadata: { labels } });
export const retirement = (name, spec) => object('davit.dev/v1', 'Retirement', name, { spec });
