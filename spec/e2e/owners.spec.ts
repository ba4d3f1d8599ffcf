import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import * as make from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

const { annotated, behaving, claim, configMap, method, object, secret, service, taskPod, widget } = make;
const RBAC = 'rbac.authorization.k8s.io';

describe('pruning an object that owns others or is in use', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const base = configMap('base');
  const kept = annotated({ 'davit.dev/keep': 'true' });

  async function ownedBy(owner) {
    const { apiVersion, kind, metadata } = owner;
    return { metadata: { ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: await stage.uid(owner) }] } };
  }
  async function installWidgets() {
    await stage.create(make.widgetCrd(stage.group));
    await eventually(() => stage.kubectl(`get widgets.${stage.group}`));
  }

  it('retains a custom resource that owns a PVC through a pod, until --allow-delete names it', async () => {
    await installWidgets();
    const [database, pod] = [widget(stage.group, 'db'), object('v1', 'Pod', 'db-0', make.container())];
    await stage.deployed([base, database]);
    await stage.create({ ...pod, metadata: { ...pod.metadata, ...(await ownedBy(database)).metadata } });
    await stage.create(claim('data', await ownedBy(pod)));

    expect(await stage.planned([base])).to.include(
      'Widget/db retain: deleting it would also delete PersistentVolumeClaim/data',
    );
    expect(await stage.writesDuring(() => stage.deployed([base]))).to.eql([]);
    expect(await stage.deployed([base], '--allow-delete', 'Widget/db')).to.include(
      'pruned: also deletes PersistentVolumeClaim/data',
    );
  });

  it('retains an object that becomes the owner of a kept object during the deploy', async () => {
    const [owner, migration] = [
      service('owner', annotated({ 'davit.dev/verify': 'false' })),
      taskPod('migrate', behaving('run')),
    ];
    await stage.deployed([base, owner]);
    const run = stage.deploy([base, migration]);
    await run.printed('Pod/migrate created');
    await stage.create(object('v1', 'ServiceAccount', 'precious', kept, await ownedBy(owner)));
    await stage.patch(migration, behaving('complete'));
    expect(exited(0, await run)).to.include(
      'Service/owner retained: deleting it would also delete ServiceAccount/precious',
    );
  });

  it('refuses to replace both owners of a PVC in one run', async () => {
    const owners = (value) => ['a', 'b'].map((name) => configMap(name, method('replace-force'), { data: { value } }));
    await stage.deployed(owners('1'));
    const references = await Promise.all(owners('1').map(ownedBy));
    const ownerReferences = references.flatMap(({ metadata }) => metadata.ownerReferences);
    await stage.create(claim('data', { metadata: { ownerReferences } }));
    expect(await stage.refused(owners('2'))).to.include('would also delete PersistentVolumeClaim/data');
  });

  it('retains a cluster-scoped owner of a kept object of any kind, or of one in a protected namespace', async () => {
    const owner = make.clusterRole(stage.namespace);
    await stage.deployed([base, owner], '--cluster-wide');
    await stage.create(object('v1', 'ServiceAccount', 'precious', kept, await ownedBy(owner)));
    await stage.create(configMap(stage.namespace, { metadata: { namespace: 'kube-public' } }, await ownedBy(owner)));
    const output = await stage.deployed([base], '--cluster-wide');
    expect(output).to.include('ServiceAccount/precious').and.include(`ConfigMap/${stage.namespace} in kube-public`);
  });

  it('retains a built-in object that owns a Secret that a remaining workload mounts', async () => {
    const owner = configMap('owner');
    const web = make.deployment(
      'web',
      make.pods({ spec: { volumes: [{ name: 'v', secret: { secretName: 'cert' } }] } }),
    );
    await stage.deployed([base, owner]);
    await stage.create(secret('cert', {}, await ownedBy(owner)));
    expect(await stage.deployed([base, web], '--no-verify-result')).to.include('would also delete Secret/cert');
  });

  it("keeps a kept workload's NetworkPolicy, and the RoleBindings of its ServiceAccount's user and group, in a teardown", async () => {
    const account = `system:serviceaccount:${stage.namespace}:default`;
    const bound = (name, kind, subject) => ({
      ...make.binding(name, 'ClusterRole', 'view'),
      subjects: [{ kind, name: subject }],
    });
    const policy = (name) =>
      object('networking.k8s.io/v1', 'NetworkPolicy', name, { spec: { podSelector: { matchLabels: { app: name } } } });
    const others = [bound('user', 'User', account), bound('group', 'Group', 'system:serviceaccounts'), policy('web')];
    const unrelated = [bound('unrelated', 'User', 'someone'), policy('unrelated')];
    await stage.deployed([make.deployment('web', kept), ...others, ...unrelated], '--no-verify-result');
    exited(0, await stage.davit('prune', ['--all']));
    expect(await stage.survivors([...others, ...unrelated])).to.eql([
      'RoleBinding/user',
      'RoleBinding/group',
      'NetworkPolicy/web',
    ]);
  });

  it("refuses to replace-force the deployer's own RoleBinding", async () => {
    const own = (role) => ({
      ...make.binding('deployer', 'ClusterRole', role),
      metadata: { name: 'deployer', ...method('replace-force').metadata },
    });
    await stage.deployed([own('admin')]);
    stage.kubeconfig = stage.sandbox.kubeconfigFor({ user: 'deployer' });
    expect(await stage.refused([own('edit')])).to.include('it grants this run its permissions');
  });

  it('finds the members of a release without a record, although the input has none of their kinds', async () => {
    await stage.deployed([base]);
    await stage.delete(await stage.record());
    expect(await stage.refused([object('v1', 'ServiceAccount', 'app')])).to.include('shares no object');
  });

  it('retains a cluster-scoped owner of a PVC in another namespace', async () => {
    const owner = make.clusterRole(stage.namespace);
    await stage.deployed([base, owner], '--cluster-wide');
    await stage.create(claim('data', await ownedBy(owner)));
    expect(await stage.deployed([base], '--cluster-wide')).to.include(
      `PersistentVolumeClaim/data in ${stage.namespace}`,
    );
    expect(await stage.exists(owner)).to.equal(true);
  });

  it('prunes a Deployment whose keep mark was removed, although its ReplicaSets still have the mark', async () => {
    await stage.deployed([base, make.deployment('web', kept)]);
    await stage.deployed([base, make.deployment('web')]);
    expect((await stage.list('apps/v1', 'ReplicaSet'))[0].metadata.annotations).to.have.property('davit.dev/keep');
    expect(await stage.deployFates([base, secret('login', {})])).to.eql({ 'Deployment/web': 'pruned' });
  });

  it('refuses to replace-force an owner of a PVC without --allow-delete', async () => {
    const version = (key) => configMap('owner', method('replace-force'), { data: { key } });
    await stage.deployed([version('1')]);
    await stage.create(claim('data', await ownedBy(version('1'))));
    expect(await stage.refused([version('2')])).to.include(
      "it can't be replaced: deleting it would also delete PersistentVolumeClaim/data",
    );
    expect(await stage.deployActions([version('2')], '--allow-delete', 'ConfigMap/owner')).to.eql({
      'ConfigMap/owner': 'recreate',
    });
  });

  it('without permission to list PVCs, retains a custom resource, names the permission, and prunes built-in kinds', async () => {
    await installWidgets();
    await stage.deployed([base, secret('old', {}), widget(stage.group, 'db')], '--allow-mass-prune');
    const message = 'cannot list resource "persistentvolumeclaims"';
    const forbid = ({ path }) =>
      path.includes('/persistentvolumeclaims') ? { status: 403, body: { message } } : undefined;
    expect(await stage.through(forbid, () => stage.deployed([base])))
      .to.include(`the right to list persistentvolumeclaims in ${stage.namespace} is missing`)
      .and.include('1 pruned, 1 retained');
    expect(await stage.exists(widget(stage.group, 'db'))).to.equal(true);
  });

  it('retains objects that an Ingress, a RoleBinding or a custom resource refers to, even after those leave the release', async () => {
    await installWidgets();
    const backend = { service: { name: 'web', port: { number: 80 } } };
    const users = [
      object('networking.k8s.io/v1', 'Ingress', 'web', kept, {
        spec: { tls: [{ secretName: 'tls' }], defaultBackend: backend },
      }),
      { ...make.binding('reader', 'Role', 'reader'), metadata: { name: 'reader', ...kept.metadata } },
      widget(stage.group, 'db', { settings: { configMapRef: { name: 'settings' } } }, kept),
    ];
    const used = [
      secret('tls', {}),
      object('v1', 'Service', 'web', { spec: { ports: [{ port: 80 }] } }),
      object(`${RBAC}/v1`, 'Role', 'reader'),
      configMap('settings'),
    ];
    await stage.deployed([base, ...users, ...used]);
    expect(await stage.deployed([base, ...users]))
      .to.include('Secret/tls retained: Ingress/web still uses it')
      .and.include('4 retained');
    const all = (objects, fate) =>
      Object.fromEntries(objects.map(({ kind, metadata }) => [`${kind}/${metadata.name}`, fate]));
    expect(await stage.deployFates([base])).to.eql({ ...all(users, 'let-go'), ...all(used, 'retained') });
    expect(await stage.deployFates([base])).to.eql(all(used, 'retained'));
    for (const user of users) await stage.delete(user);
    expect(await stage.deployFates([base])).to.eql(all(used, 'pruned'));
  });

  it("retains a PriorityClass that another release's workload uses", async () => {
    const priority = object('scheduling.k8s.io/v1', 'PriorityClass', stage.namespace, { value: 1 });
    await stage.deployed([base, priority], '--cluster-wide');
    const user = make.deployment('web', make.pods({ spec: { priorityClassName: stage.namespace } }));
    await stage.deployed([user], '--release', 'other');
    expect(await stage.deployed([base], '--cluster-wide')).to.include(
      `Deployment/web in ${stage.namespace} still uses it`,
    );
  });

  describe("the deployer's own Role and RoleBinding", () => {
    const everything = { rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }] };
    const access = [object(`${RBAC}/v1`, 'Role', 'deployer', everything), make.binding('deployer', 'Role', 'deployer')];
    async function deployThenSignIn(objects) {
      await stage.deployed([...access, ...objects]);
      stage.kubeconfig = stage.sandbox.kubeconfigFor({ user: 'deployer' });
      await eventually(async () => exited(0, await stage.davit('status', [])));
    }

    it('are deleted last in a teardown, after the record', async () => {
      await deployThenSignIn([base, make.deployment('web')]);
      const writes = await stage.writesDuring(async () => exited(0, await stage.davit('prune', ['--all'])));
      expect(writes.slice(-2)).to.eql(['delete configmaps/davit.default', 'delete rolebindings/deployer']);
      await eventually(async () => expect(await stage.survivors([...access, base])).to.eql([]));
    });

    it('are retained while a teardown retains anything else', async () => {
      await deployThenSignIn([base, claim('data')]);
      exited(0, await stage.davit('prune', ['--all']));
      expect(await stage.survivors([...access, base])).to.eql(['Role/deployer', 'RoleBinding/deployer']);
      exited(0, await stage.davit('prune', ['--all', '--allow-delete', 'PersistentVolumeClaim']));
      await eventually(async () => expect(await stage.survivors([...access, claim('data')])).to.eql([]));
    });

    it('are pruned by a deploy after it releases the lock', async () => {
      await deployThenSignIn([base]);
      expect(await stage.deployed([base]))
        .to.include('2 pruned')
        .and.not.include('Could not release');
      const { data } = await stage.record();
      expect([data.lock, JSON.parse(data.lastDeploy).status]).to.eql([undefined, 'succeeded']);
    });
  });
});
