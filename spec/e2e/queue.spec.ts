import { expect } from 'chai';
import { deploy } from '../../lib/index.ts';
import { eventually } from '../sandbox/eventually.ts';
import { behaving, configMap, object, secret, taskPod } from '../support/objects.ts';
import { eachOnNewStage, exited, inputOf, type Stage } from '../support/stage.ts';

describe('concurrent runs', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const migration = taskPod('migrate', behaving('run'));
  const version = (key) => configMap('version', { data: { key } });
  const record = object('v1', 'ConfigMap', 'davit.default');
  const waiters = async () => Object.keys((await stage.record()).metadata.annotations ?? {});
  const options = (objects, more = {}) => ({
    namespace: stage.namespace,
    context: 'sandbox',
    kubeconfig: stage.kubeconfig,
    filenames: [inputOf(objects)[1]],
    ...more,
  });

  /** Starts a run that holds the lock, and then one for each key, which queues behind it. */
  async function queueUp(keys) {
    const runs = [stage.deploy([version('holder'), migration])];
    await runs[0].printed('Pod/migrate created');
    for (const key of keys) {
      runs.push(stage.deploy([version(key), secret(key, {})]));
      await runs.at(-1).printed('Waiting for that run');
    }
    return runs;
  }

  it('take the lock in order of arrival', async () => {
    const runs = await queueUp(['a', 'b', 'c', 'd']);
    const writes = await stage.writesDuring(async () => {
      await stage.patch(migration, behaving('complete'));
      for (const run of runs) exited(0, await run);
    });
    expect(writes.filter((write) => write.startsWith('patch secrets/')).map((write) => write.at(-1))).to.eql([
      'a',
      'b',
      'c',
      'd',
    ]);
    expect(await waiters()).to.eql([]);
  });

  it('skip an interrupted waiter immediately, and a killed waiter after a few seconds', async () => {
    const [holder, stopped, killed, last] = await queueUp(['stopped', 'killed', 'last']);
    stopped.kill('SIGINT');
    killed.kill('SIGKILL');
    exited(1, await stopped);
    expect(await waiters()).to.have.length(2);
    await stage.patch(migration, behaving('complete'));
    exited(0, await holder);
    exited(0, await last);
    expect([(await stage.get(version(''))).data.key, await waiters()]).to.eql(['last', []]);
  });

  it('write lastArrival to the record when they skip an unresponsive waiter, even with nothing to change', async () => {
    await stage.deployed([version('first')]);
    const silent = JSON.stringify({ holder: 'suspended', ticket: 1, seenAt: '2020-01-01T00:00:00Z' });
    await stage.patch(record, {
      metadata: { annotations: { 'queue.davit.dev/1': silent } },
      data: { lastArrival: null },
    });
    await stage.deployed([version('first')]);
    expect((await stage.record()).data).to.have.property('lastArrival');
  });

  it('refuse a deploy that a later one overtook while it waited for confirmation', async () => {
    await stage.deployed([version('first'), secret('old', {})]);
    const confirm = async () => {
      await stage.deployed([version('newer'), secret('new', {})]);
      const lastArrival = JSON.parse((await stage.record()).data.lastArrival);
      // Simulate a confirmation prompt that was open for a minute.
      const at = new Date(Date.parse(lastArrival.at) + 60_000);
      await stage.patch(record, { data: { lastArrival: JSON.stringify({ ...lastArrival, at }) } });
      return true;
    };
    expect(await deploy(options([version('older')], { confirm })).catch(String)).to.include('started after this one');
    expect([(await stage.get(version(''))).data.key, await stage.exists(secret('new', {}))]).to.eql(['newer', true]);
  });

  it('do not take a slow validation for being overtaken', async () => {
    await stage.deployed([version('one')]);
    let dryRuns = 0;
    const delayFirst = ({ path }) =>
      path.includes('dryRun') && dryRuns++ === 0 ? { status: 429, headers: { 'retry-after': 5 } } : undefined;
    await stage.through(delayFirst, () => stage.deployed([version('two')]));
  });

  it('plan only once, even if another client keeps annotating the record', async () => {
    await stage.deployed([version('1')]);
    let writes = 0;
    const meddle = async ({ method }) => {
      if (method === 'PUT' && writes++ % 3 < 2)
        await stage.patch(record, { metadata: { annotations: { scanned: `${writes}` } } });
    };
    const requests = await stage.requestsDuring(() => stage.through(meddle, () => stage.deployed([version('2')])));
    expect(requests.filter(({ dryRun }) => dryRun)).to.have.length(1);
    expect((await stage.record()).data).not.to.have.property('lock');
  });

  it('time out if another run changes the release after every plan', async () => {
    await stage.deployed([version('1')]);
    let runs = 0;
    const overtake = async ({ method }) => {
      if (method === 'PUT') await stage.patch(record, { data: { lastRunId: `"${runs++}"` } });
    };
    const result = await stage.through(overtake, () => stage.deploy([version('2')], '--lock-timeout', '0s'));
    expect(exited(70, result)).to.include('Other runs keep changing');
  });

  for (const verb of ['creates', 'adopts']) {
    it(`fail the release that ${verb} an object just after another release has`, async () => {
      if (verb === 'adopts') await stage.create(version('by hand'));
      let rival;
      const letRivalWin = async ({ method, path }) => {
        if (method !== 'PATCH' || path.includes('dryRun')) return;
        await (rival ??= deploy({
          ...options([version('rival')]),
          kubeconfig: stage.sandbox.kubeconfig,
          release: 'rival',
        }));
      };
      const result = await stage.through(letRivalWin, () => stage.deploy([version('loser')], '--rollback-on-failure'));
      expect(exited(1, result)).to.include(`the release ${stage.namespace}/rival has taken it`);
      exited(0, await stage.plan([version('rival')], '--release', 'rival', '--exit-code'));
    });
  }

  it('start no write after releasing the lock when a listener throws during a prune', async () => {
    const leaving = Array.from({ length: 150 }, (_, index) => configMap(`leaving-${index}`));
    await stage.deployed([version('1'), ...leaving]);
    const onEvent = ({ type }) => expect(type).not.to.equal('removal');
    const writes = await stage.writesDuring(async () => {
      expect(await deploy(options([version('1')], { allowMassPrune: true, onEvent })).catch(String)).to.include(
        'removal',
      );
    });
    expect(writes.at(-1)).to.equal('update configmaps/davit.default');
    expect(writes).to.have.length.below(leaving.length);
    await eventually(async () => expect((await stage.record()).data).not.to.have.property('lock'));
  });
});
