import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import { behaving, budget, configMap, deployment, method, object, secret, taskPod } from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

describe('the record', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const record = (data) => object('v1', 'ConfigMap', 'davit.default', { data });
  const migration = taskPod('migrate', behaving('run'));

  // Clusters hold records in format 1, so this spec must pass unchanged in every later version of davit.
  it('opens a release stored in format 1', async () => {
    const { namespace } = stage;
    const marks = (kind) => ({
      metadata: {
        labels: { 'davit.dev/release': 'default' },
        annotations: { 'davit.dev/member': `${namespace}/default:${kind}/${namespace}/old`, 'davit.dev/digest': '0' },
      },
    });
    const scopes = `[{"group":"","kind":"ConfigMap","namespace":"${namespace}"},{"group":"policy","kind":"PodDisruptionBudget","namespace":"${namespace}"}]`;
    await stage.create(record({ format: '1', scopes }));
    await stage.create(configMap('old', marks('ConfigMap')));
    await stage.create(budget('old', marks('PodDisruptionBudget.policy')));
    expect(await stage.deployed([configMap('old')])).to.include('1 updated, 1 pruned');
    expect(await stage.exists(budget('old'))).to.equal(false);
  });

  it('is refused if its format is newer or missing', async () => {
    await stage.create(record({ format: '2' }));
    expect(await stage.refused([configMap('a')])).to.include('has format 2, and this davit reads up to 1');
    await stage.patch(record({}), { data: { format: null } });
    expect(await stage.refused([configMap('a')])).to.include("is not a release's record");
  });

  it('is written again if it was deleted', async () => {
    await stage.deployed([secret('a', {})]);
    await stage.delete(record({}));
    await stage.deployed([secret('a', {})]);
    expect(await stage.recordedKinds()).to.eql(['Secret']);
  });

  it('makes a second run wait for the lock, and then read the cluster again', async () => {
    const first = stage.deploy([configMap('base'), secret('first', {}), migration]);
    await first.printed('Pod/migrate created');
    expect(exited(70, await stage.deploy([configMap('base')], '--lock-timeout', '0s'))).to.include(
      'is still deploying',
    );
    const second = stage.deploy([configMap('base')], ...JSON_OUTPUT);
    await second.printed('Waiting for that run');
    await stage.patch(migration, behaving('complete'));
    exited(0, await first);
    expect(reportOf(0, await second).fates).to.include({ 'Secret/first': 'pruned' });
  });

  it('lets only one of several first deploys write at a time', async () => {
    const runs = await Promise.all(['a', 'b', 'c'].map((name) => stage.deploy([configMap('base'), secret(name, {})])));
    for (const run of runs) exited(0, run);
    expect((await stage.list('v1', 'Secret')).filter(({ type }) => type === 'Opaque')).to.have.length(1);
  });

  it('is unlocked on SIGTERM, and the run reports what it did not deploy', async () => {
    const run = stage.deploy([migration, deployment('web')]);
    await run.printed('Pod/migrate created');
    run.kill('SIGTERM');
    expect(exited(1, await run))
      .to.include('Stopped by SIGTERM')
      .and.include('Not deployed: Deployment/web');
    expect((await stage.record()).data).not.to.have.property('lock');
  });

  it('is unlocked when the terminal is closed, which can send SIGHUP twice', async () => {
    const run = stage.deploy([migration, deployment('web')]);
    await run.printed('Pod/migrate created');
    const hangUps = setInterval(() => run.kill('SIGHUP'), 1);
    await run.printed('Stopped by SIGHUP').finally(() => clearInterval(hangUps));
    await run;
    expect((await stage.record()).data).not.to.have.property('lock');
  });

  it('stays locked on SIGTERM until an object that replace-force deleted is created again', async () => {
    const version = (key) => [
      configMap('a', { data: { key } }, method('replace-force')),
      deployment('web', { spec: { replicas: key.length } }),
    ];
    await stage.deployed(version('1'));
    await stage.patch(configMap('a'), { metadata: { finalizers: ['example.com/slow'] } });
    const run = stage.deploy(version('22'), ...JSON_OUTPUT);
    await eventually(async () =>
      expect((await stage.get(configMap('a'))).metadata).to.have.property('deletionTimestamp'),
    );
    run.kill('SIGTERM');
    await run.printed('Waiting to recreate it before stopping');
    await stage.patch(configMap('a'), { metadata: { finalizers: null } });
    expect(reportOf(1, await run).actions).to.eql({ 'ConfigMap/a': 'recreate', 'Deployment/web': 'not-written' });
    expect((await stage.get(configMap('a'))).data.key).to.equal('22');
  });

  it('stays locked by its holder when a queued run exits on SIGINT', async () => {
    const holder = stage.deploy([migration]);
    await holder.printed('Pod/migrate created');
    const queued = stage.deploy([configMap('a')], '--output', 'json');
    await queued.printed('Waiting for that run');
    queued.kill('SIGINT');
    exited(1, await queued);
    expect(JSON.parse((await queued).stdout).error.message).to.include('Stopped by SIGINT, with no write under way');
    await stage.patch(migration, behaving('complete'));
    exited(0, await holder);
  });

  it('lets the next run prune what a killed run created, once the lock is stale', async () => {
    const run = stage.deploy([configMap('base'), secret('orphan', {}), migration]);
    await run.printed('Pod/migrate created');
    run.kill('SIGKILL');
    await run;
    await stage.patch(migration, behaving('complete'));
    await stage.ageLock();
    expect(await stage.deployFates([configMap('base')], '--lock-timeout', '0s')).to.include({
      'Secret/orphan': 'pruned',
    });
  });

  it('has its lock renewed during a run, and a run that loses the lock stops writing', async () => {
    const run = stage.deploy([migration, deployment('web')]);
    await run.printed('Pod/migrate created');
    await eventually(async () => expect(JSON.parse((await stage.record()).data.lock).renewals).to.be.above(0));
    const lock = '{"holder":"another","runId":"another","renewals":0}';
    await stage.patch(record({}), { data: { lock } });
    expect(exited(1, await run))
      .to.include('lost the lock')
      .and.include('Not deployed: Deployment/web');
    expect((await stage.record()).data.lock).to.equal(lock);
  });
});
