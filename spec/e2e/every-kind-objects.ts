// One object of each kind. Other specs share the cluster, so none of these selects, admits or schedules anything.
import {
  autoscaler,
  budget,
  claim,
  configMap,
  container,
  deployment,
  job,
  namespace,
  object,
  pods,
  secret,
  service,
  taskPod,
  widget,
  widgetCrd,
  workload,
} from '../support/objects.ts';

const NAME = 'every-kind';
const NO_LABELS_MATCH = { matchLabels: { [NAME]: 'never' } };

// The private key was discarded.
const SIGNING_REQUEST = `-----BEGIN CERTIFICATE REQUEST-----
MIGQMEQCAQAwETEPMA0GA1UEAwwGc2FtcGxlMCowBQYDK2VwAyEAdqJbOFAJt+K6
hkoCJfv2tMovKbr6TRdT2L/uvD7KYQ6gADAFBgMrZXADQQAj+fvNGjWF8LbTX0hG
Ue4FZylyGSbiOp58Cf9dFlSIu9Nn5pSEfhNLUHWtKPipp9J/9MbzKbsubxQBlYEd
nRcI
-----END CERTIFICATE REQUEST-----
`;

/** Returns a function that builds objects of one API version. */
const of =
  (apiVersion) =>
  (kind, ...more) =>
    object(apiVersion, kind, NAME, ...more);

const named = (name) => ({ metadata: { name } });

/** Returns one object of each kind, with a CRD in `group`. Some versions of Kubernetes lack some of these kinds. */
export function oneOfEachKind(releaseNamespace: string, group: string) {
  return [
    ...workloads(),
    ...configuration(),
    ...events(releaseNamespace),
    ...access(),
    ...networking(),
    ...storage(),
    ...nodesAndDevices(),
    ...apiExtensions(group),
  ];
}

function workloads() {
  const template = (app) => ({ metadata: { labels: { app } }, ...container() });
  return [
    taskPod(NAME),
    job(NAME),
    deployment(NAME),
    ...['DaemonSet', 'ReplicaSet', 'StatefulSet'].map((kind) => workload(kind, kind.toLowerCase())),
    of('v1')('ReplicationController', pods(template('controller'))),
    of('v1')('PodTemplate', { template: template('template') }),
    of('batch/v1')('CronJob', { spec: { schedule: '@yearly', suspend: true, jobTemplate: { spec: job(NAME).spec } } }),
    of('apps/v1')('ControllerRevision', { revision: 1, data: { key: 'value' } }),
    autoscaler(NAME),
    budget(NAME),
    of('scheduling.k8s.io/v1')('PriorityClass', { value: 1 }),
    of('node.k8s.io/v1')('RuntimeClass', { handler: NAME }),
  ];
}

function configuration() {
  return [
    namespace(NAME),
    configMap(NAME),
    secret(NAME, { password: 'correct horse' }),
    of('v1')('LimitRange', { spec: { limits: [{ type: 'PersistentVolumeClaim', max: { storage: '1Ti' } }] } }),
    of('v1')('ResourceQuota', { spec: { hard: { 'services.nodeports': '1' } } }),
    of('coordination.k8s.io/v1')('Lease', { spec: { holderIdentity: NAME } }),
  ];
}

/** Every Event is served by both API groups, so the two objects need different names. */
function events(releaseNamespace) {
  const subject = { apiVersion: 'v1', kind: 'ConfigMap', namespace: releaseNamespace, name: NAME };
  return [
    of('v1')('Event', named('core'), { involvedObject: subject }),
    of('events.k8s.io/v1')('Event', {
      regarding: subject,
      eventTime: '2025-01-01T00:00:00.000000Z',
      reportingController: 'example.com/spec',
      reportingInstance: NAME,
      type: 'Normal',
      action: 'Test',
      reason: 'Test',
    }),
  ];
}

function access() {
  const apiGroup = 'rbac.authorization.k8s.io';
  const rbac = of(`${apiGroup}/v1`);
  const flowControl = of('flowcontrol.apiserver.k8s.io/v1');
  const rules = [{ apiGroups: [''], resources: ['configmaps'], resourceNames: [NAME], verbs: ['get'] }];
  const request = Buffer.from(SIGNING_REQUEST).toString('base64');
  return [
    of('v1')('ServiceAccount'),
    ...['Role', 'ClusterRole'].flatMap((kind) => [
      rbac(kind, { rules }),
      rbac(`${kind}Binding`, { roleRef: { apiGroup, kind, name: NAME }, subjects: [{ kind: 'User', name: NAME }] }),
    ]),
    of('certificates.k8s.io/v1')('CertificateSigningRequest', {
      spec: { request, signerName: 'example.com/nobody', usages: ['client auth'] },
    }),
    flowControl('FlowSchema', { spec: { priorityLevelConfiguration: { name: NAME } } }),
    flowControl('PriorityLevelConfiguration', {
      spec: { type: 'Limited', limited: { nominalConcurrencyShares: 1, limitResponse: { type: 'Reject' } } },
    }),
  ];
}

function networking() {
  const network = of('networking.k8s.io/v1');
  return [
    service(NAME),
    of('v1')('Endpoints', named('manual')),
    of('discovery.k8s.io/v1')('EndpointSlice', { addressType: 'IPv4', endpoints: [{ addresses: ['198.18.0.1'] }] }),
    network('Ingress', { spec: { defaultBackend: { service: { name: NAME, port: { number: 80 } } } } }),
    network('IngressClass', { spec: { controller: 'example.com/nobody' } }),
    network('NetworkPolicy', { spec: { podSelector: NO_LABELS_MATCH } }),
    network('IPAddress', named('127.78.0.1'), { spec: { parentRef: { resource: 'configmaps', name: NAME } } }),
    // This is a subset of the sandbox's own range, so no Service can depend on it.
    network('ServiceCIDR', { spec: { cidrs: ['127.77.255.0/28'] } }),
  ];
}

function storage() {
  const store = of('storage.k8s.io/v1');
  const volume = { storageClassName: NAME, accessModes: ['ReadWriteOnce'], capacity: { storage: '1Gi' } };
  return [
    claim(NAME, { spec: { storageClassName: NAME } }),
    of('v1')('PersistentVolume', { spec: { ...volume, csi: { driver: NAME, volumeHandle: NAME } } }),
    store('StorageClass', { provisioner: 'example.com/nobody', volumeBindingMode: 'WaitForFirstConsumer' }),
    store('CSIDriver', { spec: { attachRequired: false } }),
    store('CSINode', { spec: { drivers: [{ name: NAME, nodeID: NAME }] } }),
    store('CSIStorageCapacity', { storageClassName: NAME }),
    store('VolumeAttachment', { spec: { attacher: NAME, nodeName: NAME, source: { persistentVolumeName: 'none' } } }),
    store('VolumeAttributesClass', { driverName: NAME, parameters: { key: 'value' } }),
  ];
}

function nodesAndDevices() {
  const resource = of('resource.k8s.io/v1');
  const spec = { devices: { requests: [{ name: 'device', exactly: { deviceClassName: NAME } }] } };
  const pool = { name: NAME, generation: 1, resourceSliceCount: 1 };
  return [
    // No kubelet serves it, and DaemonSets ignore `unschedulable`.
    of('v1')('Node', { spec: { taints: [{ key: NAME, effect: 'NoSchedule' }] } }),
    resource('DeviceClass', { spec: {} }),
    resource('ResourceClaim', { spec }),
    resource('ResourceClaimTemplate', { spec: { spec } }),
    resource('ResourceSlice', { spec: { driver: 'example.com', nodeName: NAME, pool } }),
  ];
}

function apiExtensions(group) {
  const admission = of('admissionregistration.k8s.io/v1');
  // It has no rules, so it is never called.
  const webhook = {
    name: `${NAME}.example.com`,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { service: { namespace: NAME, name: NAME } },
  };
  const resourceRules = [{ apiGroups: [group], apiVersions: ['v1'], resources: ['nothings'], operations: ['CREATE'] }];
  return [
    widgetCrd(group),
    widget(group, NAME, { size: 1 }),
    // It has no service, so the API server handles it locally.
    of('apiregistration.k8s.io/v1')('APIService', named(`v1.api.${group}`), {
      spec: { group: `api.${group}`, version: 'v1', groupPriorityMinimum: 1, versionPriority: 1 },
    }),
    admission('MutatingWebhookConfiguration', { webhooks: [webhook] }),
    admission('ValidatingWebhookConfiguration', { webhooks: [webhook] }),
    admission('ValidatingAdmissionPolicy', {
      spec: { matchConstraints: { resourceRules }, validations: [{ expression: 'true' }] },
    }),
    admission('ValidatingAdmissionPolicyBinding', { spec: { policyName: NAME, validationActions: ['Audit'] } }),
  ];
}
