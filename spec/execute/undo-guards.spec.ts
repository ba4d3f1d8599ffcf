import { expect } from 'chai';
import { isConstraint, lookupForUndo, reasonsNotToUndo } from '../../lib/execute/undo/guards.ts';
import { BEFORE_RUN, live, resultsOf, stored } from './fixtures.ts';

const configMap = (name, more) => stored('v1', 'ConfigMap', name, more);
const widget = (more) => stored('example.com/v1', 'Widget', 'a', more);
const pvc = stored('v1', 'PersistentVolumeClaim', 'data');
const keep = { annotations: { 'davit.dev/keep': 'true' } };
const finalizers = ['example.com/cleanup'];
const usesConfig = { containers: [{ name: 'app', envFrom: [{ configMapRef: { name: 'config' } }] }] };
const deployment = (spec, metadata) =>
  stored('apps/v1', 'Deployment', 'web', { metadata, spec: { template: { spec } } });
const job = (status = {}) => stored('batch/v1', 'Job', 'migrate', { spec: { template: { spec: usesConfig } }, status });
const statefulSet = (replicas, whenScaled) =>
  stored('apps/v1', 'StatefulSet', 'db', { spec: { replicas, persistentVolumeClaimRetentionPolicy: { whenScaled } } });
const serviceAccount = (name) => stored('v1', 'ServiceAccount', name);
const binding = (name) =>
  stored('rbac.authorization.k8s.io/v1', 'RoleBinding', name, {
    subjects: [{ kind: 'ServiceAccount', name, namespace: 'shop' }],
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name },
  });
const role = (name) => stored('rbac.authorization.k8s.io/v1', 'Role', name);
const token = stored('v1', 'Secret', 'token', {
  type: 'kubernetes.io/service-account-token',
  metadata: { annotations: { 'kubernetes.io/service-account.name': 'app' } },
});

function created(after, { settings = {}, ...more } = {}) {
  const step = { id: live(after).id, body: after, settings, isTask: after.kind === 'Job' };
  return { step, before: undefined, after, current: after, ...more };
}

const updated = (after, more) => created(after, { before: after, ...more });

function reasonsFor(writes, { removals = [], found = [] } = {}) {
  return reasonsNotToUndo(writes, resultsOf(writes.map(lookupForUndo), found), { removals });
}

describe('the guards of --rollback-on-failure', () => {
  const retiring = { removals: [{ retirement: { successorList: { api: { group: 'example.com', kind: 'Widget' } } } }] };
  const pruning = (object, earlyPhase) => ({ removals: [{ ...live(object), earlyPhase }] });
  const orphan = stored('v1', 'Pod', 'orphan', {
    metadata: { creationTimestamp: BEFORE_RUN, ownerReferences: [{ uid: 'Deployment-web' }] },
  });
  const filledIn = (object, field, more) => created(object, { current: { ...object, [field]: { key: 'x' } }, ...more });

  describe('allow undoing', () => {
    for (const [title, write, cluster] of [
      ['a new ConfigMap', created(configMap('a'))],
      ['a new Deployment', created(deployment({}))],
      ['a new custom resource', created(widget())],
      ['a new object that is already gone', created(configMap('a', { metadata: keep }), { current: undefined })],
      ['a new built-in object with a finalizer', created(configMap('a', { metadata: { finalizers } }))],
      ['a new object whose spec a controller has changed', filledIn(widget(), 'spec')],
      ['a new ServiceAccount token that was filled in', filledIn(token, 'data')],
      ['an update of an object with a keep mark', updated(configMap('a', { metadata: keep }))],
      ['an update of a custom resource with a finalizer', updated(widget({ metadata: { finalizers } }))],
      ["an update of a Retirement's successor", updated(widget()), retiring],
      ['a scale-out that retains its PVCs', updated(statefulSet(3, 'Retain'), { before: statefulSet(1, 'Retain') })],
      ['a new object if its kind is only pruned at the end', created(configMap('a')), pruning(configMap('old'))],
      ['a new object if another kind was pruned first', created(configMap('a')), pruning(widget(), 0)],
      ['an update if its kind was pruned first', updated(configMap('a')), pruning(configMap('old'), 0)],
    ]) {
      it(title, () => expect(reasonsFor([write], cluster).get(write)).to.equal(undefined));
    }
  });

  describe('prevent undoing', () => {
    for (const [title, write, keyword, cluster] of [
      ['a new Job', created(job()), 'task'],
      ['a Job that is already gone', created(job(), { current: undefined }), 'task'],
      ['a new PersistentVolumeClaim', created(pvc), 'data'],
      ['an update of a PersistentVolumeClaim', updated(pvc), 'data'],
      ['a replaced PersistentVolumeClaim that is gone', updated(pvc, { current: undefined }), 'data'],
      ['a new Namespace', created(stored('v1', 'Namespace', 'shop')), 'data'],
      [
        'a scale-out if scaling in deletes PVCs',
        updated(statefulSet(3, 'Delete'), { before: statefulSet(1, 'Delete') }),
        'data',
      ],
      ['a new object with a keep mark', created(configMap('a', { metadata: keep })), 'davit.dev/keep'],
      [
        'a new object that has got a keep mark since',
        created(configMap('a'), { current: configMap('a', { metadata: keep }) }),
        'davit.dev/keep',
      ],
      ['a new custom resource with a finalizer', created(widget({ metadata: { finalizers } })), 'finalizer'],
      ["a new object of the kind of a Retirement's successor", created(widget()), 'successor', retiring],
      ['a new ConfigMap whose data has changed', filledIn(configMap('a'), 'data'), 'changed'],
      ['a new ConfigMap whose binaryData has changed', filledIn(configMap('a'), 'binaryData'), 'changed'],
      [
        'a new placeholder whose spec has changed',
        filledIn(widget(), 'spec', { settings: { ignoreChanges: true } }),
        'changed',
      ],
      [
        'a new object if its kind was pruned first',
        created(configMap('a')),
        'ConfigMap/old',
        pruning(configMap('old'), 0),
      ],
      ['a new Deployment that has adopted an older pod', created(deployment({})), 'Pod/orphan', { found: [orphan] }],
    ]) {
      it(title, () => expect(reasonsFor([write], cluster).get(write)).to.include(keyword));
    }
  });

  describe('keep what a kept object uses', () => {
    const config = configMap('config');
    const keptWeb = created(deployment(usesConfig, keep));
    const finished = job({ conditions: [{ type: 'Complete', status: 'True' }] });
    const accessOf = (name) => [role(name), binding(name), serviceAccount(name)].map((object) => created(object));

    for (const [title, writes, kept] of [
      [
        'its new ConfigMap, and no other',
        [keptWeb, created(config), created(configMap('other'))],
        ['Deployment/web', 'ConfigMap/config'],
      ],
      ['its updated ConfigMap', [keptWeb, updated(config)], ['Deployment/web', 'ConfigMap/config']],
      [
        'but not a ConfigMap in another namespace',
        [keptWeb, created(configMap('config', { metadata: { namespace: 'other' } }))],
        ['Deployment/web'],
      ],
      ['and nothing for a workload that is undone', [created(deployment(usesConfig)), created(config)], []],
      ["a running task's new ConfigMap", [created(job()), created(config)], ['Job/migrate', 'ConfigMap/config']],
      ["but not a running task's updated ConfigMap", [created(job()), updated(config)], ['Job/migrate']],
      ['and nothing for a finished task', [created(finished), created(config)], ['Job/migrate']],
      [
        'and nothing for a task that is gone',
        [created(job(), { current: undefined }), created(config)],
        ['Job/migrate'],
      ],
      [
        "its ServiceAccount, that account's RoleBinding, and that binding's Role",
        [...accessOf('app'), ...accessOf('other'), created(deployment({ serviceAccountName: 'app' }, keep))],
        ['Role/app', 'RoleBinding/app', 'ServiceAccount/app', 'Deployment/web'],
      ],
    ]) {
      it(title, () => {
        const names = [...reasonsFor(writes)]
          .filter(([, reason]) => reason)
          .map(([{ step }]) => `${step.id.kind}/${step.id.name}`);
        expect(names).to.have.members(kept);
      });
    }
  });

  it('look for adopted objects only where undoing would delete something', () => {
    const web = deployment({});
    const writes = [created(web), updated(web), created(web, { current: undefined }), created(job())];
    expect(writes.map((write) => lookupForUndo(write)?.about)).to.deep.equal([
      'workloads',
      undefined,
      undefined,
      undefined,
    ]);
  });

  for (const [apiVersion, kind, isFirst] of [
    ['v1', 'ResourceQuota', true],
    ['autoscaling/v2', 'HorizontalPodAutoscaler', true],
    ['admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', true],
    ['v1', 'ConfigMap', false],
    ['apps/v1', 'Deployment', false],
  ]) {
    it(`undo a ${kind} ${isFirst ? 'before' : 'with'} the other objects`, () =>
      expect(isConstraint(created(stored(apiVersion, kind, 'a')))).to.equal(isFirst));
  }
});
