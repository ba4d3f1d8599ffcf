import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import {
  annotated,
  behaving,
  configMap,
  container,
  deployment,
  job,
  object,
  pods,
  taskPod,
  workload,
} from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

describe('an object left by an earlier deploy', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const noGrace = ['--failure-grace', '0s'];
  const shortTimeout = ['--global-timeout', '20s'];
  const unverified = annotated({ 'davit.dev/verify': 'false' });
  const db = (...more) => workload('StatefulSet', 'db', { spec: { replicas: 2 } }, ...more);
  const fixed = pods(container({ image: 'app:2' }));

  for (const behaviour of ['crash', 'never-ready']) {
    it(`is deleted if it is a StatefulSet's pod that blocks the fix: ${behaviour}`, async () => {
      await stage.deployed([db()]);
      await stage.deployed([db(pods(behaving(behaviour)))], '--no-verify-result');
      await eventually(async () => expect((await stage.get(db())).status.updatedReplicas).to.equal(1));
      expect(await stage.deployed([db(fixed)], ...shortTimeout)).to.include('Deleting Pod/db-1');
    });
  }

  it('is not deleted if it is a running pod of the last complete revision, or is below the partition', async () => {
    await stage.deployed([db()]);
    const first = object('v1', 'Pod', 'db-0');
    const uid = await stage.uid(first);
    const partitioned = { spec: { updateStrategy: { rollingUpdate: { partition: 1 } } } };
    for (const [behaviour, more] of [
      ['never-ready', {}],
      ['crash', partitioned],
    ]) {
      await stage.patch(first, behaving(behaviour));
      expect(exited(70, await stage.deploy([db(fixed, more)], '--global-timeout', '2s'))).to.include(
        'Pod/db-0 of an earlier',
      );
    }
    expect(await stage.uid(first)).to.equal(uid);
  });

  it('is replaced if it is a task whose main container never started', async () => {
    const initContainers = [
      { name: 'setup', image: 'setup:1' },
      { name: 'proxy', image: 'proxy:1', restartPolicy: 'Always' },
    ];
    const migration = (...more) => taskPod('migrate', { spec: { initContainers } }, ...more);
    exited(1, await stage.deploy([migration(behaving('pull-error'))], ...noGrace));
    expect(await stage.deployed([migration()], ...shortTimeout, ...noGrace)).not.to.include('proxy exited');
  });

  it('does not delay the deploy if it is a running task that is not verified', async () => {
    const backfill = (...more) => job('backfill', unverified, pods(behaving('run')), ...more);
    const isRunning = () => eventually(async () => expect((await stage.get(backfill())).status.ready).to.equal(1));
    await stage.deployed([configMap('a'), backfill()]);
    await isRunning();
    expect(await stage.deployActions([configMap('a'), backfill(fixed)], ...shortTimeout)).to.include({
      'Job/backfill': 'recreate',
    });
    await isRunning();
    expect(await stage.deployed([configMap('a'), taskPod('migrate')], ...shortTimeout)).to.include(
      'it is still running',
    );

    const pod = (await stage.list('v1', 'Pod')).find(({ metadata }) => metadata.name.startsWith('backfill'));
    await stage.patch(object('v1', 'Pod', pod.metadata.name), behaving('complete'));
    await stage.kubectl('wait --for condition=Complete job/backfill');
    expect(await stage.deployFates([configMap('a'), taskPod('migrate')])).to.eql({ 'Job/backfill': 'pruned' });
  });

  it('triggers no rollback if it is an unchanged workload that was already failing, while a new failure still does', async () => {
    const sick = deployment('sick', pods(behaving('crash')));
    const flags = [...noGrace, '--rollback-on-failure'];
    const image = async () => (await stage.get(deployment('web'))).spec.template.spec.containers[0].image;
    await stage.deployed([deployment('web')]);
    exited(1, await stage.deploy([sick, deployment('web')], ...noGrace));
    expect(exited(1, await stage.deploy([sick, deployment('web', fixed)], ...flags))).to.include(
      'Nothing is rolled back',
    );
    expect(await image()).to.equal('app:2');

    const slowToFail = deployment('web', pods(behaving('crash', { 'start-ms': 1000 })));
    expect(reportOf(1, await stage.deploy([sick, slowToFail], ...flags, ...JSON_OUTPUT)).rollback).to.eql({
      'Deployment/web': 'restored',
    });
    expect(await image()).to.equal('app:2');
  });
});
