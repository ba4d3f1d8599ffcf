import { expect } from 'chai';
import * as make from '../support/objects.ts';
import { controlledBy, fatesIn, planFor } from '../support/world.ts';

const { annotated, claim, configMap, deployment, object, pods, secret, widget, workload } = make;
const kept = annotated({ 'davit.dev/keep': 'true' });
const ownedBy = (...owners) => ({
  metadata: {
    ownerReferences: owners.map((owner) => ({ ...controlledBy(owner).metadata.ownerReferences[0], controller: false })),
  },
});
const writtenByKubernetes = (fieldsV1 = {}) => ({
  metadata: { managedFields: [{ manager: 'kube-controller-manager', fieldsV1 }] },
});

describe('a leaving owner', () => {
  const database = widget('example.com', 'db');
  const statefulSet = workload('StatefulSet', 'db', controlledBy(database));
  const pod = object('v1', 'Pod', 'db-0', controlledBy(statefulSet));
  const neighbour = widget('example.com', 'neighbour');
  const copiedMark = writtenByKubernetes({ 'f:metadata': { 'f:annotations': { 'f:davit.dev/keep': {} } } });
  const reader = deployment('web', pods({ spec: { volumes: [{ name: 'v', secret: { secretName: 'login' } }] } }));
  const removalOf = (more) => planFor({ members: [database], ...more }).removals[0];

  for (const [what, strangers, fate] of [
    ['a PVC', [claim('data', controlledBy(database))], 'retain'],
    ['a PVC, without controlling it', [claim('data', ownedBy(database))], 'retain'],
    ['a PVC, through a StatefulSet', [statefulSet, claim('data', controlledBy(statefulSet))], 'retain'],
    ['a kept Secret, through a pod', [statefulSet, pod, secret('key', {}, kept, ownedBy(pod))], 'retain'],
    ['a Secret that a staying workload mounts', [secret('login', {}, controlledBy(database)), reader], 'retain'],
    ['a PVC whose other owner is gone', [claim('data', ownedBy(database, neighbour))], 'retain'],
    ['a PVC whose other owner stays', [neighbour, claim('data', ownedBy(database, neighbour))], 'prune'],
    [
      'only objects that its operator can recreate',
      [statefulSet, pod, secret('login', {}, controlledBy(database))],
      'prune',
    ],
    [
      "a pod's ephemeral volume",
      [statefulSet, pod, claim('db-0-tmp', controlledBy(pod), writtenByKubernetes())],
      'prune',
    ],
    [
      'an object to which Kubernetes copied a keep mark',
      [statefulSet, object('v1', 'Pod', 'a', controlledBy(statefulSet), kept, copiedMark)],
      'prune',
    ],
    ['nothing, while another object owns a PVC', [neighbour, claim('data', controlledBy(neighbour))], 'prune'],
  ]) {
    it(`is ${fate === 'prune' ? 'pruned' : 'retained'} if it owns ${what as string}`, () =>
      expect(removalOf({ strangers }).fate).to.equal(fate));
  }

  it('is pruned only if --allow-delete names it, and the plan lists what is deleted with it', () => {
    const strangers = [claim('a', controlledBy(database)), claim('b', controlledBy(database), kept)];
    const losses = 'PersistentVolumeClaim/a, PersistentVolumeClaim/b (marked davit.dev/keep)';
    expect(removalOf({ strangers, allowDelete: ['PersistentVolumeClaim', 'Widget/other'] })).to.include({
      fate: 'retain',
      reason: `deleting it would also delete ${losses}. To allow this, pass --allow-delete Widget/db`,
    });
    expect(removalOf({ strangers, allowDelete: ['Widget/db'] })).to.include({
      fate: 'prune',
      reason: `also deletes ${losses}`,
    });
  });

  it('is pruned in a teardown that allows deleting PVCs, unless one has a keep mark', () => {
    const fateWith = (...more) =>
      removalOf({
        mode: 'teardown',
        allowDelete: ['PersistentVolumeClaim'],
        strangers: [claim('a', controlledBy(database), ...more)],
      }).fate;
    expect([fateWith(), fateWith(kept)]).to.eql(['prune', 'retain']);
  });

  it('is retained despite --allow-delete while it owns a PVC that is a retained member', () => {
    const plan = planFor({ members: [database, claim('data', ownedBy(database))], allowDelete: ['Widget'] });
    expect(fatesIn(plan)).to.eql({ 'Widget/db': 'retain', 'PersistentVolumeClaim/data': 'retain' });
  });

  it('is guarded the same way if it is of a built-in kind', () => {
    const owner = configMap('owner');
    expect(removalOf({ members: [owner], strangers: [claim('data', ownedBy(owner))] }).fate).to.equal('retain');
  });

  it('is evaluated correctly when owner references form a cycle', () => {
    const [a, b] = [secret('a', {}), secret('b', {})];
    const strangers = [secret('a', {}, ownedBy(database, b)), secret('b', {}, ownedBy(a), kept)];
    expect(removalOf({ strangers }).fate).to.equal('retain');
  });
});

describe('a leaving object that another refers to', () => {
  const rbac = 'rbac.authorization.k8s.io/v1';
  const role = object(rbac, 'Role', 'reader');
  const roleBinding = object(rbac, 'RoleBinding', 'app', {
    roleRef: { kind: 'Role', name: 'reader' },
    subjects: [{ kind: 'ServiceAccount', name: 'app' }],
  });
  const serviceAccount = object('v1', 'ServiceAccount', 'app');
  const runningAsApp = pods({ spec: { serviceAccountName: 'app' } });
  const retainedIn = (cluster) =>
    Object.entries(fatesIn(planFor(cluster))).flatMap(([name, fate]) => (fate === 'retain' ? [name] : []));

  it('is pruned together with its user, even if each refers to the other', () => {
    const twins = ['a', 'b'].map((name) =>
      widget('example.com', name, { peerRef: { kind: 'Widget', name: name === 'a' ? 'b' : 'a' } }),
    );
    expect(retainedIn({ members: [...twins, role, roleBinding] })).to.eql([]);
  });

  it('is retained for a user that is in the templates but not deployed yet', () => {
    expect(retainedIn({ members: [role], input: [roleBinding] })).to.eql(['Role/reader']);
  });

  it('is retained, along with its own dependencies, for a workload that a teardown retains', () => {
    const deletesClaims = {
      spec: { serviceName: 'db', persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } },
    };
    const members = [role, roleBinding, serviceAccount, make.service('db'), make.service('web'), configMap('unused')];
    expect(
      retainedIn({
        mode: 'teardown',
        members: [...members, workload('StatefulSet', 'db', deletesClaims, runningAsApp)],
      }),
    ).to.have.members(['StatefulSet/db', 'Service/db', 'ServiceAccount/app', 'RoleBinding/app', 'Role/reader']);
  });

  it('is retained for a kept workload that an earlier run has let go', () => {
    const cluster = {
      members: [role, roleBinding, serviceAccount],
      strangers: [deployment('web', runningAsApp, kept)],
    };
    expect(retainedIn(cluster)).to.have.members(['ServiceAccount/app', 'RoleBinding/app', 'Role/reader']);
  });

  it('is pruned if it is a binding of a workload that is still in the templates', () => {
    const input = [serviceAccount, deployment('web', runningAsApp)];
    expect(retainedIn({ input, members: [...input, role, roleBinding] })).to.eql([]);
  });
});
