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
  const set = workload('StatefulSet', 'db', controlledBy(database));
  const pod = object('v1', 'Pod', 'db-0', controlledBy(set));
  const neighbour = widget('example.com', 'neighbour');
  const copiedMark = writtenByKubernetes({ 'f:metadata': { 'f:annotations': { 'f:davit.dev/keep': {} } } });
  const reader = deployment('web', pods({ spec: { volumes: [{ name: 'v', secret: { secretName: 'login' } }] } }));
  const removalOf = (more) => planFor({ members: [database], ...more }).removals[0];

  for (const [what, strangers, fate] of [
    ['a claim', [claim('data', controlledBy(database))], 'retain'],
    ['a claim, without controlling it', [claim('data', ownedBy(database))], 'retain'],
    ['a claim, through a StatefulSet', [set, claim('data', controlledBy(set))], 'retain'],
    ['a kept Secret, through a pod', [set, pod, secret('key', {}, kept, ownedBy(pod))], 'retain'],
    ['a Secret that a staying workload mounts', [secret('login', {}, controlledBy(database)), reader], 'retain'],
    ['a claim whose other owner is gone', [claim('data', ownedBy(database, neighbour))], 'retain'],
    ['a claim whose other owner stays', [neighbour, claim('data', ownedBy(database, neighbour))], 'prune'],
    ['only what its operator can make again', [set, pod, secret('login', {}, controlledBy(database))], 'prune'],
    ["a pod's ephemeral volume", [set, pod, claim('db-0-tmp', controlledBy(pod), writtenByKubernetes())], 'prune'],
    [
      'an object to which Kubernetes copied a keep mark',
      [set, object('v1', 'Pod', 'a', controlledBy(set), kept, copiedMark)],
      'prune',
    ],
    ['nothing, beside a claim of another', [neighbour, claim('data', controlledBy(neighbour))], 'prune'],
  ]) {
    it(`that owns ${what as string} has the fate ${fate as string}`, () =>
      expect(removalOf({ strangers }).fate).to.equal(fate));
  }

  it('goes only with consent that names it, and the plan lists what goes with it', () => {
    const strangers = [claim('a', controlledBy(database)), claim('b', controlledBy(database), kept)];
    const losses = 'PersistentVolumeClaim/a, PersistentVolumeClaim/b (marked davit.dev/keep)';
    expect(removalOf({ strangers, allowDelete: ['PersistentVolumeClaim', 'Widget/other'] })).to.include({
      fate: 'retain',
      reason: `deleting it would also delete ${losses}. To consent, pass --allow-delete Widget/db`,
    });
    expect(removalOf({ strangers, allowDelete: ['Widget/db'] })).to.include({
      fate: 'prune',
      reason: `also deletes ${losses}`,
    });
  });

  it('goes in a teardown that consents to the loss of claims, unless one is kept', () => {
    const fateWith = (...more) =>
      removalOf({
        mode: 'teardown',
        allowDelete: ['PersistentVolumeClaim'],
        strangers: [claim('a', controlledBy(database), ...more)],
      }).fate;
    expect([fateWith(), fateWith(kept)]).to.eql(['prune', 'retain']);
  });

  it('stays, despite consent, while it owns a claim that is a retained member', () => {
    const plan = planFor({ members: [database, claim('data', ownedBy(database))], allowDelete: ['Widget'] });
    expect(fatesIn(plan)).to.eql({ 'Widget/db': 'retain', 'PersistentVolumeClaim/data': 'retain' });
  });

  it('is judged the same way if it is of a built-in kind', () => {
    const owner = configMap('owner');
    expect(removalOf({ members: [owner], strangers: [claim('data', ownedBy(owner))] }).fate).to.equal('retain');
  });

  it('ends its search at a circle of owners', () => {
    const [a, b] = [secret('a', {}), secret('b', {})];
    const strangers = [secret('a', {}, ownedBy(database, b)), secret('b', {}, ownedBy(a), kept)];
    expect(removalOf({ strangers }).fate).to.equal('retain');
  });
});

describe('a leaving object that another refers to', () => {
  const rbac = 'rbac.authorization.k8s.io/v1';
  const role = object(rbac, 'Role', 'reader');
  const grant = object(rbac, 'RoleBinding', 'app', {
    roleRef: { kind: 'Role', name: 'reader' },
    subjects: [{ kind: 'ServiceAccount', name: 'app' }],
  });
  const account = object('v1', 'ServiceAccount', 'app');
  const runningAsApp = pods({ spec: { serviceAccountName: 'app' } });
  const retainedIn = (world) =>
    Object.entries(fatesIn(planFor(world))).flatMap(([name, fate]) => (fate === 'retain' ? [name] : []));

  it('goes together with its user, even if each refers to the other', () => {
    const twins = ['a', 'b'].map((name) =>
      widget('example.com', name, { peerRef: { kind: 'Widget', name: name === 'a' ? 'b' : 'a' } }),
    );
    expect(retainedIn({ members: [...twins, role, grant] })).to.eql([]);
  });

  it('stays for a user that is only in the templates so far', () => {
    expect(retainedIn({ members: [role], input: [grant] })).to.eql(['Role/reader']);
  });

  it('stays, with all that it needs in turn, for a workload that a teardown retains', () => {
    const deletesClaims = {
      spec: { serviceName: 'db', persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } },
    };
    const members = [role, grant, account, make.service('db'), make.service('web'), configMap('unused')];
    expect(
      retainedIn({
        mode: 'teardown',
        members: [...members, workload('StatefulSet', 'db', deletesClaims, runningAsApp)],
      }),
    ).to.have.members(['StatefulSet/db', 'Service/db', 'ServiceAccount/app', 'RoleBinding/app', 'Role/reader']);
  });

  it('stays for a kept workload that an earlier run has let go', () => {
    const world = { members: [role, grant, account], strangers: [deployment('web', runningAsApp, kept)] };
    expect(retainedIn(world)).to.have.members(['ServiceAccount/app', 'RoleBinding/app', 'Role/reader']);
  });

  it('goes if it is a binding that is taken from a workload of the templates', () => {
    const input = [account, deployment('web', runningAsApp)];
    expect(retainedIn({ input, members: [...input, role, grant] })).to.eql([]);
  });
});

describe('the mass-prune guard, in a small release', () => {
  const shared = secret('pull', {});
  const rollout = widget('example.com', 'web', { template: make.container() });
  for (const [what, leaving, isRefused] of [
    ['most of it, with a Deployment', [configMap('a'), deployment('web')], true],
    ['most of it, with a CronJob', [configMap('a'), object('batch/v1', 'CronJob', 'a')], true],
    ["most of it, with an operator's workload", [configMap('a'), rollout], true],
    ['most of it, with no workload', [configMap('a'), configMap('b')], false],
    ['half of it', [deployment('web')], false],
  ] as const) {
    it(`${isRefused ? 'stops' : 'allows'} the prune of ${what as string}`, () => {
      const planning = expect(() => planFor({ input: [shared], members: [shared, ...leaving], allowMassPrune: false }));
      (isRefused ? planning : planning.not).to.throw('--allow-mass-prune');
    });
  }
});
