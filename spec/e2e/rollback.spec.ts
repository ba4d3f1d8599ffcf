import { expect } from 'chai';
import {
  annotated,
  behaving,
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
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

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

  it('puts back what every method changed, removes what it created, and leaves nothing for the next deploy to do', async () => {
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

  it('never undoes a task, a CRD, a volume or a kept object, and says so', async () => {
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
      .and.include("Not undone (what a task has done can't be undone): Pod/migrate");
    expect(await stage.survivors([...staying, stuck])).to.have.length(4);
  });

  it('gives an adopted object back to its manager, and never deletes it', async () => {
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

  it('frees a StatefulSet from the pod that would block its way back', async () => {
    await stage.deployed([workload('StatefulSet', 'db')]);
    expect(exited(1, await stage.deploy([workload('StatefulSet', 'db', crashing)], ...flags))).to.include(
      'db restored: 1 of 1',
    );
  });

  it("doesn't overwrite what someone else did meanwhile, and says when the old version is unwell too", async () => {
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

  it('writes nothing more once the run is stopped', async () => {
    const run = stage.deploy([configMap('a'), deployment('web', pods(behaving('never-ready')))], ...flags);
    await run.printed('Deployment/web created');
    run.kill('SIGTERM');
    expect(exited(1, await run)).not.to.include('Roll');
    expect(await stage.exists(configMap('a'))).to.equal(true);
  });
});
