import { expect } from 'chai';
import { referencesOf, refersTo } from '../../lib/kinds/references.ts';
import { claim, configMap, container, object, pods, widget, workload } from '../support/objects.ts';

describe('references', () => {
  const inShop = { metadata: { namespace: 'shop' } };
  const namesIn = (body) => [
    ...new Set(referencesOf({ ...body, metadata: { ...body.metadata, namespace: 'shop' } }).map(textOf)),
  ];
  const textOf = ({ kind, name, namespace }) => `${kind}/${name}${namespace === 'shop' ? '' : ` in ${namespace}`}`;
  const custom = (spec) => widget('example.com', 'a', spec);
  const gatewayApi = (kind, spec) => object('gateway.networking.k8s.io/v1', kind, 'a', { spec });

  const cases = {
    "a StatefulSet's Service, classes, PersistentVolumeClaims and ServiceAccount": [
      workload(
        'StatefulSet',
        'db',
        { spec: { serviceName: 'peers', volumeClaimTemplates: [{ spec: { storageClassName: 'fast' } }] } },
        pods({
          spec: { priorityClassName: 'high', volumes: [{ name: 'v', persistentVolumeClaim: { claimName: 'data' } }] },
        }),
      ),
      [
        'Service/peers',
        'StorageClass/fast',
        'PriorityClass/high',
        'PersistentVolumeClaim/data',
        'ServiceAccount/default',
      ],
    ],
    "an Ingress's certificate, backends, class and annotations": [
      object('networking.k8s.io/v1', 'Ingress', 'web', {
        metadata: { annotations: { 'nginx.ingress.kubernetes.io/auth-tls-secret': 'pki/ca' } },
        spec: {
          ingressClassName: 'public',
          tls: [{ secretName: 'tls' }],
          defaultBackend: { resource: { apiGroup: 'example.com', kind: 'Bucket', name: 'assets' } },
          rules: [{ http: { paths: [{ backend: { service: { name: 'web', port: { name: 'http' } } } }] } }],
        },
      }),
      ['IngressClass/public', 'Secret/tls', 'Bucket/assets', 'Service/web', 'Secret/ca in pki'],
    ],
    "a Gateway's class and certificates": [
      gatewayApi('Gateway', {
        gatewayClassName: 'edge',
        listeners: [{ name: 'https', tls: { certificateRefs: [{ name: 'tls' }, { name: 'wild', namespace: 'pki' }] } }],
      }),
      ['GatewayClass/edge', 'Secret/tls', 'Secret/wild in pki'],
    ],
    "a route's Gateway and backends": [
      gatewayApi('HTTPRoute', {
        parentRefs: [{ name: 'edge' }],
        rules: [{ backendRefs: [{ name: 'web' }, { kind: 'ServiceImport', name: 'far' }] }],
      }),
      ['Gateway/edge', 'Service/web', 'ServiceImport/far'],
    ],
    "a binding's role, and not its subjects": [
      object('rbac.authorization.k8s.io/v1', 'RoleBinding', 'a', {
        roleRef: { kind: 'ClusterRole', name: 'reader' },
        subjects: [{ kind: 'ServiceAccount', name: 'app' }],
      }),
      ['ClusterRole/reader'],
    ],
    "a PersistentVolumeClaim's volume and class, and not what it was cloned from": [
      claim('a', { spec: { volumeName: 'disk', dataSourceRef: { kind: 'PersistentVolumeClaim', name: 'origin' } } }),
      ['StorageClass/on-first-use', 'PersistentVolume/disk'],
    ],
    "a webhook's Service": [
      object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'a', {
        webhooks: [{ name: 'a.example.com', clientConfig: { service: { namespace: 'system', name: 'hook' } } }],
      }),
      ['Service/hook in system'],
    ],
    'the fields of a custom resource that by convention name a Secret': [
      custom({
        secretName: 'a',
        existingSecret: 'b',
        superuserSecret: { name: 'c' },
        auth: { tokenSecretRef: { name: 'd', key: 'token' }, secrets: ['e'], credentialName: 'f' },
        valuesFrom: [{ kind: 'Secret', name: 'g' }],
      }),
      ['a', 'b', 'c', 'd', 'e', 'f', 'g'].map((name) => `Secret/${name}`),
    ],
    'custom resource fields that name a ConfigMap, a ConfigMap or Secret key, or an object of a stated kind': [
      custom({
        configMapName: 'a',
        configMaps: ['b'],
        password: { name: 'c', key: 'password' },
        issuerRef: { kind: 'Issuer', name: 'ca' },
      }),
      ['ConfigMap/a', 'ConfigMap/b', 'Secret/c', 'ConfigMap/c', 'Issuer/ca'],
    ],
    'custom resource fields whose name implies the kind': [
      custom({ issuerRef: { name: 'ca' }, secretProviderClass: 'vault' }),
      ['Issuer/ca', 'SecretProviderClass/vault'],
    ],
    'nothing in keys, labels, targets or other names of a custom resource': [
      custom({
        secretKey: 'a',
        selector: { secret: 'b' },
        scaleTargetRef: { kind: 'Deployment', name: 'c' },
        users: [{ name: 'd' }],
      }),
      [],
    ],
    "nothing in a ConfigMap's data": [configMap('a', { data: { secretName: 'b' } }), []],
    "nothing in a gRPC probe's service": [
      object('v1', 'Pod', 'a', container({ livenessProbe: { grpc: { service: 'b' } } }), {
        spec: { serviceAccount: 'c' },
      }),
      ['ServiceAccount/c'],
    ],
  };
  for (const [what, [body, expected]] of Object.entries(cases)) {
    it(`find ${what}`, () => expect(namesIn(body)).to.have.members(expected));
  }

  it('distinguish namespaces, and API groups if the reference has one', () => {
    const bucketRef = { apiVersion: 'new.example.com/v1', kind: 'Bucket', name: 'a' };
    const [reference] = referencesOf(widget('example.com', 'user', { bucketRef }, inShop));
    const target = { group: 'new.example.com', kind: 'Bucket', namespace: 'shop', name: 'a' };
    const targets = [
      target,
      { ...target, namespace: '' },
      { ...target, namespace: 'other' },
      { ...target, group: 'old.example.com' },
    ];
    expect(targets.map((each) => refersTo(reference, each))).to.eql([true, true, false, false]);
  });
});
