import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import {
  annotated,
  autoscaler,
  behaving,
  binding,
  job,
  object,
  retirement,
  widget,
  claim,
  configMap,
  container,
  deployment,
  method,
  pods,
  secret,
  service,
  taskPod,
  widgetCrd,
  workload,
} from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

describe('--rollback-on-failure', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const flags = ['--rollback-on-failure', '--failure-grace', '0s'];
  const crashing = pods(behaving('crash'));
  const configurations = (objects) =>
    Promise.all(
      objects.map(async (each) => {
        const { spec, data, metadata } = await stage.get(each);
        return { spec, data, labels: metadata.labels, digest: metadata.annotations?.['davit.dev/digest'] };
      }),
    );

  it('restores changes made by every method and deletes new objects, so that deploying the old version writes nothing', async () => {
    const version = (data, ...more) => [
      configMap('applied', { data }),
      configMap('replaced', { data }, method('replace')),
      configMap('forced', { data, immutable: true }, method('replace-force')),
      secret('db', data),
      deployment('web', ...more),
      service('web'),
    ];
    const old = [...version({ old: 'first' }), configMap('leaving')];
    await stage.deployed(old);
    const before = await configurations(old);

    const usingNew = pods(container({ image: 'app:2', envFrom: [{ configMapRef: { name: 'new' } }] }));
    const broken = [...version({ new: 'second' }, usingNew, crashing), configMap('new'), deployment('extra')];
    expect(exited(1, await stage.deploy(broken, ...flags)))
      .to.include('Deployment/web failed')
      .and.include('Deployment/web restored: 1 of 1 replicas available')
      .and.include('Rolled back: 5 restored, 2 removed');
    expect(await configurations(old)).to.eql(before);
    expect(await stage.survivors([configMap('new'), deployment('extra')])).to.eql([]);
    expect(await stage.writesDuring(() => stage.deployed(old))).to.eql([]);
    expect((await stage.davit('status', ['--exit-code'])).stdout)
      .to.include('failed, and was rolled back')
      .and.include(': 7 ready\n');
  });

  it('never undoes a task, a CRD, a PVC or a kept object, and reports each', async () => {
    const staying = [
      widgetCrd(stage.group),
      claim('data'),
      configMap('kept', annotated({ 'davit.dev/keep': 'true' })),
      taskPod('migrate'),
    ];
    const stuck = deployment('web', annotated({ 'davit.dev/timeout': '1s' }), pods(behaving('never-ready')));
    const output = exited(
      70,
      await stage.deploy([...staying, stuck], ...flags, '--cluster-wide', '--allow-delete', 'PersistentVolumeClaim'),
    );
    expect(output)
      .to.include('Rolled back: 1 removed, 4 left')
      .and.include("Not undone (a task's effects can't be undone): Pod/migrate");
    expect(await stage.survivors([...staying, stuck])).to.have.length(4);
  });

  it('returns an adopted object to its previous field manager, and never deletes it', async () => {
    await stage.kubectl('apply -f -', [configMap('theirs', { data: { more: 'kept' } })]);
    const describe = ({ data, metadata: { uid, labels, annotations, managedFields } }) => ({
      data,
      uid,
      labels,
      annotations,
      managedFields,
    });
    const before = describe(await stage.get(configMap('theirs')));
    exited(1, await stage.deploy([configMap('theirs'), taskPod('migrate', behaving('fail'))], ...flags));
    expect(describe(await stage.get(configMap('theirs')))).to.eql(before);
  });

  it('deletes the StatefulSet pod that would block the rollback', async () => {
    await stage.deployed([workload('StatefulSet', 'db')]);
    expect(exited(1, await stage.deploy([workload('StatefulSet', 'db', crashing)], ...flags))).to.include(
      'db restored: 1 of 1',
    );
  });

  it("does not overwrite someone else's change, and reports when the old version is unhealthy too", async () => {
    await stage.deployed([configMap('a'), deployment('web', crashing)], '--no-verify-result');
    const migration = taskPod('migrate', behaving('run'));
    const changed = [
      configMap('a', { data: { key: 'ours' } }),
      configMap('new'),
      migration,
      deployment('web', crashing, { spec: { replicas: 2 } }),
    ];
    const run = stage.deploy(changed, ...flags);
    await run.printed('Pod/migrate created');
    await stage.patch(configMap('a'), { data: { key: 'theirs' } });
    await stage.patch(migration, behaving('complete'));
    expect(exited(1, await run))
      .to.include('The rollback is incomplete')
      .and.include('Not undone (someone else has changed it since the deploy): ConfigMap/a')
      .and.match(/Not undone \(it is restored, but not healthy: .*Deployment\/web/)
      .and.include('may need it): ConfigMap/new');
    expect((await stage.get(configMap('a'))).data.key).to.equal('theirs');
  });

  it("keeps someone else's edit to another field, and the next deploy reverts it as drift", async () => {
    const version = (ours) => configMap('a', { data: { ours } });
    await stage.deployed([version('1')]);
    const migration = taskPod('migrate', behaving('run'));
    const run = stage.deploy([version('2'), migration], ...flags);
    await run.printed('Pod/migrate created');
    await stage.patch(version(''), { data: { key: 'edited' } });
    await stage.patch(migration, behaving('fail'));
    expect(exited(1, await run)).to.include('restored except for data.key, which someone else has changed');
    expect((await stage.davit('status', [])).stdout).to.match(
      /drifted[^]*Last success by .*\nLast deploy by .*did not undo all of it/,
    );
    await stage.deployed([version('1')]);
    expect((await stage.get(version(''))).data).to.eql({ key: 'value', ours: '1' });
  });

  it('first deletes a new ResourceQuota or autoscaler, and restores the replicas that they changed', async () => {
    const web = (more?) => deployment('web', { spec: { replicas: 3, strategy: { type: 'Recreate' } } }, more);
    await stage.deployed([web()]);
    const quota = object('v1', 'ResourceQuota', 'none', { spec: { hard: { pods: 0 } } });
    const run = stage.deploy(
      [web(pods(container({ image: 'app:2' }))), quota, autoscaler('web')],
      ...flags,
      '--global-timeout',
      '3s',
    );
    await run.printed('Deployment/web updated');
    await stage.patch(web(), { spec: { replicas: 1 } }, '/scale');
    expect(exited(70, await run)).to.match(/ResourceQuota\/none removed[^]*Deployment\/web restored: 3 of 3/);
  });

  it('does not delete objects that a remaining workload uses, a successor, or a custom resource with a finalizer', async () => {
    const retention = { serviceName: 'db', persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } };
    const db = workload(
      'StatefulSet',
      'db',
      { spec: retention },
      pods(container({ envFrom: [{ configMapRef: { name: 'db' } }] })),
    );
    const bucket = widget(stage.group, 'bucket', {}, { metadata: { finalizers: ['example.com/cloud'] } });
    const when = { kind: 'Secret', sameName: true, state: 'exists' };
    const migration = retirement('old', { targets: { kinds: ['ConfigMap'], names: ['twin'] }, when });
    await stage.create(configMap('twin'));
    const staying = [db, service('db'), configMap('db'), widgetCrd(stage.group), bucket, secret('twin', {})];
    const late = job('late', pods(behaving('fail', { 'run-ms': 500 })));
    expect(
      reportOf(1, await stage.deploy([...staying, migration, late], ...flags, '--cluster-wide', ...JSON_OUTPUT))
        .rollback,
    ).to.eql({
      'StatefulSet/db': 'left',
      'Service/db': 'left',
      'ConfigMap/db': 'left',
      [`CustomResourceDefinition/widgets.${stage.group}`]: 'left',
      'Widget/bucket': 'left',
      'Secret/twin': 'left',
      'Job/late': 'left',
    });
    expect(await stage.survivors(staying)).to.have.length(6);
  });

  it('does not delete a new object if that would also delete older objects', async () => {
    const workloads = [workload('StatefulSet', 'db'), deployment('web')];
    await stage.deployed([configMap('a'), ...workloads]);
    await stage.kubectl('delete statefulset/db deployment/web --cascade=orphan');
    await stage.kubectl('create -f -', [object('v1', 'Endpoints', 'outside')]);
    // creationTimestamp has a resolution of one second.
    await sleep(1000);
    const uids = async () => (await stage.list('v1', 'Pod')).map(({ metadata }) => metadata.uid);
    const before = await uids();
    const outside = object('v1', 'Service', 'outside', { spec: { ports: [{ port: 80 }] } });
    expect(
      exited(1, await stage.deploy([configMap('a'), ...workloads, outside, deployment('bad', crashing)], ...flags)),
    )
      .to.include('deleting it would also delete Pod/db-0, which existed before this run')
      .and.include('Rolled back: 1 removed, 3 left');
    expect(await uids()).to.include.members(before);
  });

  it("does not delete a running task's RBAC objects, or a new Secret that someone has filled in", async () => {
    const role = object('rbac.authorization.k8s.io/v1', 'Role', 'task');
    const subjects = [{ kind: 'ServiceAccount', name: 'task' }];
    const long = job('long', pods(behaving('run')), pods({ spec: { serviceAccountName: 'task' } }));
    const staying = [
      object('v1', 'ServiceAccount', 'task'),
      role,
      { ...binding('task', 'Role', 'task'), subjects },
      long,
      secret('key', {}),
    ];
    const late = job('late', pods(behaving('run')));
    const run = stage.deploy([...staying, binding('other', 'Role', 'task'), late], ...flags, ...JSON_OUTPUT);
    await run.printed('Job/late created');
    await stage.patch(secret('key', {}), { stringData: { key: 'generated' } });
    await stage.delete(late);
    expect(reportOf(1, await run).rollback).to.eql({
      'RoleBinding/other': 'removed',
      'ServiceAccount/task': 'left',
      'Role/task': 'left',
      'RoleBinding/task': 'left',
      'Job/long': 'left',
      'Secret/key': 'left',
      'Job/late': 'left',
    });
    expect(await stage.survivors(staying)).to.have.length(5);
  });

  it('does not remove a keep mark', async () => {
    await stage.deployed([configMap('a'), deployment('web')]);
    const kept = configMap('a', { data: { key: 'new' } }, annotated({ 'davit.dev/keep': 'true' }));
    expect(
      reportOf(1, await stage.deploy([kept, deployment('web', crashing)], ...flags, ...JSON_OUTPUT)).rollback,
    ).to.eql({ 'ConfigMap/a': 'restored', 'Deployment/web': 'restored' });
    expect(await stage.deployFates([deployment('web')])).to.eql({ 'ConfigMap/a': 'let-go' });
    expect((await stage.get(kept)).data.key).to.equal('value');
  });

  it('restores an object that is marked as kept during the run, and deletes a ConfigMap that only a deleted task used', async () => {
    await stage.deployed([configMap('a')]);
    const late = job('late', pods(behaving('run')), pods(container({ envFrom: [{ configMapRef: { name: 'new' } }] })));
    const run = stage.deploy(
      [configMap('a', { data: { key: 'new' } }), configMap('new'), late],
      ...flags,
      ...JSON_OUTPUT,
    );
    await run.printed('Job/late created');
    await stage.patch(configMap('a'), annotated({ 'davit.dev/keep': 'true' }));
    await stage.kubectl('delete job late');
    expect(reportOf(1, await run).rollback).to.eql({
      'ConfigMap/a': 'restored',
      'ConfigMap/new': 'removed',
      'Job/late': 'left',
    });
  });

  it("keeps a new workload if it can't list possible dependents, and still restores other objects", async () => {
    await stage.deployed([configMap('a')]);
    const objects = [configMap('a', { data: { key: 'new' } }), deployment('web', crashing)];
    const hanging = ({ path }) => (path.includes('/cronjobs') ? 'hang' : undefined);
    expect(exited(1, await stage.through(hanging, () => stage.deploy(objects, ...flags))))
      .to.include('ConfigMap/a restored')
      .and.include("Deployment/web left: can't tell");
  });

  it('restores everything except the replicas of a workload that someone has scaled', async () => {
    await stage.deployed([deployment('web', { spec: { replicas: 1 } })]);
    const late = job('late', pods(behaving('run')));
    const run = stage.deploy(
      [deployment('web', { spec: { replicas: 2 } }, pods(container({ image: 'app:2' }))), late],
      ...flags,
    );
    await Promise.all(['Deployment/web updated', 'Job/late created'].map(run.printed));
    await stage.patch(deployment('web'), { spec: { replicas: 3 } }, '/scale');
    await stage.delete(late);
    expect(exited(1, await run)).to.include('restored except for spec.replicas');
    expect((await stage.get(deployment('web'))).spec).to.nested.include({
      replicas: 3,
      'template.spec.containers[0].image': 'app:1',
    });
  });

  it('shows a rejected restore in davit status, and does not report it as drift', async () => {
    await stage.deployed([configMap('a'), deployment('web')]);
    const frozen = configMap('a', { data: { key: 'new' }, immutable: true });
    exited(1, await stage.deploy([frozen, deployment('web', crashing)], ...flags));
    expect((await stage.davit('status', [])).stdout)
      .to.include('did not undo all of it')
      .and.not.include('drifted');
  });

  it('reports being interrupted, and does not call a workload that is still starting unhealthy', async () => {
    await stage.deployed([deployment('web', pods(behaving('never-ready')))], '--no-verify-result');
    const run = stage.deploy([deployment('web', crashing)], ...flags);
    await run.printed('Rolling back');
    await eventually(async () =>
      expect(JSON.stringify((await stage.get(deployment('web'))).spec)).to.include('never-ready'),
    );
    run.kill('SIGTERM');
    expect(exited(1, await run))
      .to.include('Stopped by SIGTERM')
      .and.not.include('not healthy');
  });

  it('reports an unchanged object that failed during the run and is still unhealthy', async () => {
    await stage.deployed([configMap('a'), deployment('web')]);
    const migration = taskPod('migrate', behaving('run'));
    const run = stage.deploy([configMap('a', { data: { key: 'new' } }), migration, deployment('web')], ...flags);
    await run.printed('Pod/migrate created');
    await stage.kubectl('annotate pods -l app=web sandbox.test/behaviour=crash');
    await eventually(async () => expect((await stage.get(deployment('web'))).status.unavailableReplicas).to.equal(1));
    await stage.patch(migration, behaving('complete'));
    expect(exited(1, await run))
      .to.include('The rollback is incomplete: 1 restored, 1 left, 1 failed')
      .and.include('it is unchanged, and still not healthy');
  });

  it('does not start after the deploy is interrupted', async () => {
    const run = stage.deploy([configMap('a'), deployment('web', pods(behaving('never-ready')))], ...flags);
    await run.printed('Deployment/web created');
    run.kill('SIGTERM');
    expect(exited(1, await run)).not.to.include('Roll');
    expect(await stage.exists(configMap('a'))).to.equal(true);
  });
});
