import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import {
  annotated,
  behaving,
  configMap,
  container,
  deployment,
  job,
  method,
  object,
  pods,
  secret,
  taskPod,
} from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

describe('phases', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const inPhase = (phase) => annotated({ 'davit.dev/phase': `${phase}` });

  it('run in numeric order, after the record is created', async () => {
    const objects = [
      configMap('p100', inPhase(100)),
      deployment('p50'),
      taskPod('p40'),
      configMap('p20'),
      configMap('p10', inPhase(10)),
      configMap('p9', inPhase(9)),
    ];
    const writes = await stage.writesDuring(() => stage.deployed(objects));
    expect(writes[0]).to.equal(`create ${stage.namespace}/configmaps`);
    expect(writes.flatMap((write) => /\/(p\d+)$/.exec(write)?.[1] ?? [])).to.eql([
      'p9',
      'p10',
      'p20',
      'p40',
      'p50',
      'p100',
    ]);
  });

  it('wait for an object with a phase annotation, even with --no-verify-result', async () => {
    const database = deployment('db', inPhase(35), pods(behaving('never-ready')));
    const flags = ['--global-timeout', '1s', '--no-verify-result', ...JSON_OUTPUT];
    const { verdicts } = reportOf(70, await stage.deploy([database, taskPod('migrate')], ...flags));
    expect(verdicts).to.eql({ 'Deployment/db': 'timed-out', 'Pod/migrate': 'unfinished' });
    expect(await stage.exists(taskPod('migrate'))).to.equal(false);
  });

  it('write an object with a phase annotation only when all earlier phases are healthy', async () => {
    const objects = [deployment('web', pods(behaving('never-ready'))), job('smoke-test', inPhase(80))];
    exited(70, await stage.deploy(objects, '--global-timeout', '1s'));
    expect(await stage.exists(job('smoke-test'))).to.equal(false);
  });

  it('retry a write while a webhook is down, until the timeout', async () => {
    const webhook = object('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', stage.namespace, {
      webhooks: [
        {
          name: stage.group,
          clientConfig: { service: { namespace: stage.namespace, name: 'absent' } },
          namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': stage.namespace } },
          rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['secrets'] }],
          sideEffects: 'None',
          admissionReviewVersions: ['v1'],
        },
      ],
    });
    const objects = [webhook, secret('checked', {})];
    await stage.deployed([webhook], '--cluster-wide');
    await eventually(() =>
      stage.kubectl('create secret generic probe --dry-run=server').then(
        () => Promise.reject(new Error('admitted')),
        () => {},
      ),
    );
    expect(exited(70, await stage.deploy(objects, '--cluster-wide', '--global-timeout', '1s'))).to.include(
      'failed calling webhook',
    );

    const run = stage.deploy(objects, '--cluster-wide');
    await run.printed('Phase 20');
    await stage.patch(webhook, { webhooks: [{ ...webhook.webhooks[0], failurePolicy: 'Ignore' }] });
    exited(0, await run);
    expect(await stage.exists(secret('checked', {}))).to.equal(true);
  });
});

describe('tasks', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const unverified = annotated({ 'davit.dev/verify': 'false' });
  const leaveRunning = async (task, ...flags) =>
    exited(70, await stage.deploy([task], '--global-timeout', '1s', ...flags));
  const isRunning = (pod) => eventually(async () => expect((await stage.get(pod)).status.phase).to.equal('Running'));

  it("streams a migration's logs while it runs, as plain text without secrets", async () => {
    const logs = 'adding column\n\u001b[2Jurl is hunter22\n::error::injected ##[error]too\n';
    const migration = taskPod('migrate', behaving('run', { logs }));
    const run = stage.deploy([secret('db', { password: 'hunter22' }), migration, deployment('web')]);
    await run.printed('app | adding column');
    expect(await stage.exists(deployment('web'))).to.equal(false);
    await stage.patch(migration, behaving('complete'));

    const output = exited(0, await run);
    expect(output).to.include('app | url is [redacted]').and.not.include('\u001b').and.not.include('##[');
    expect(output).not.to.match(/^\s*::/m);
  });

  for (const flags of [[], ['--no-verify-result']]) {
    it(`stops the deploy and the prune when a migration fails ${flags.join('')}`, async () => {
      await stage.deployed([configMap('old'), configMap('stays')]);
      const migration = taskPod('migrate', behaving('fail', { logs: 'column exists already' }));
      const output = exited(1, await stage.deploy([configMap('stays'), migration, deployment('web')], ...flags));
      expect(output).to.include('app | column exists already');
      expect(output).to.include('app.yaml:4: Pod/migrate failed: container app exited with code 1');
      expect(await stage.exists(deployment('web'))).to.equal(false);
      expect(await stage.exists(configMap('old'))).to.equal(true);
    });
  }

  it('runs a task Pod on every deploy, and a Job only if it changed, failed, or uses replace-force', async () => {
    const tasks = (image) => [
      taskPod('pod'),
      job('same'),
      job('changed', pods(container({ image }))),
      job('forced', method('replace-force')),
    ];
    const uids = () => Promise.all(tasks('').map(stage.uid));
    await stage.deployed(tasks('app:1'));
    const before = await uids();
    await stage.deployed(tasks('app:2'));
    expect((await uids()).map((uid, index) => uid !== before[index])).to.eql([true, false, true, true]);

    const failing = [job('same', pods(behaving('fail')))];
    exited(1, await stage.deploy(failing));
    const uid = await stage.uid(job('same'));
    exited(1, await stage.deploy(failing));
    expect(await stage.uid(job('same'))).not.to.equal(uid);
  });

  for (const name of ['migrate-1', 'migrate-2']) {
    it(`waits for migrate-1 to end before it starts ${name}`, async () => {
      const earlier = taskPod('migrate-1', behaving('run'));
      await leaveRunning(earlier);
      await isRunning(earlier);
      const uid = await stage.uid(earlier);

      expect(exited(70, await stage.deploy([taskPod(name)], '--global-timeout', '1s'))).to.include('is still running');
      expect((await stage.list('v1', 'Pod')).map(({ metadata }) => [metadata.uid, metadata.deletionTimestamp])).to.eql([
        [uid, undefined],
      ]);

      const run = stage.deploy([taskPod(name)]);
      await run.printed('Waiting for it');
      await stage.patch(earlier, behaving('complete'));
      exited(0, await run);
      expect((await stage.list('v1', 'Pod')).map(({ metadata }) => metadata.name)).to.eql([name]);
    });
  }

  it('delays workloads while an earlier migration runs, and a new task while an unchanged Job runs', async () => {
    const backfill = job('backfill', pods(behaving('run')));
    await stage.deployed([backfill], '--no-verify-result');
    await eventually(async () => expect((await stage.get(backfill)).status.ready).to.equal(1));
    exited(70, await stage.deploy([backfill, taskPod('new')], '--global-timeout', '1s'));
    expect(await stage.exists(taskPod('new'))).to.equal(false);

    const earlier = taskPod('migrate', behaving('run'));
    await leaveRunning(earlier, '--release', 'other');
    await isRunning(earlier);
    exited(70, await stage.deploy([deployment('web')], '--release', 'other', '--global-timeout', '1s'));
    expect(await stage.exists(deployment('web'))).to.equal(false);
  });

  it('never prunes a running Job', async () => {
    await stage.deployed([configMap('a'), job('backfill', pods(behaving('run')))], '--no-verify-result');
    await eventually(async () => expect((await stage.get(job('backfill'))).status.ready).to.equal(1));
    exited(70, await stage.deploy([configMap('a')], '--global-timeout', '1s'));
    expect((await stage.get(job('backfill'))).metadata).not.to.have.property('deletionTimestamp');
  });

  it('removes a task that never started before the new one starts', async () => {
    await stage.deployed([taskPod('stuck', behaving('pull-error'), unverified)]);
    const writes = await stage.writesDuring(() => stage.deployed([taskPod('next')]));
    expect([...new Set(writes.filter((write) => write.includes('pods/')))]).to.eql([
      'delete pods/stuck',
      'patch pods/next',
    ]);
  });
});
