import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import {
  annotated,
  autoscaler,
  behaving,
  configMap,
  deployment,
  labelled,
  pods,
  secret,
  service,
  taskPod,
} from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('davit status', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  it('omits a member that has moved to another release', async () => {
    await stage.deployed([configMap('a'), configMap('moving')]);
    await stage.deployed([configMap('moving')], '--release', 'other', '--adopt');
    expect(await status(0)).to.not.include('moving');
  });

  async function status(code, ...flags) {
    let result;
    expect(
      await stage.writesDuring(async () =>
        exited(code, (result = await stage.davit('status', ['--exit-code', ...flags]))),
      ),
    ).to.eql([]);
    return result.stdout.replaceAll(/ +/g, ' ');
  }

  it('shows the members and who deployed which SHA, and does not count added fields or autoscaling as drift', async () => {
    const tuned = configMap('tuned', annotated({ 'davit.dev/ignore-changes': 'true' }));
    const web = deployment('web', { spec: { replicas: 1 } });
    await stage.deployed(
      [web, autoscaler('web'), service('web'), tuned, configMap('old'), taskPod('migrate')],
      '--current-sha',
      'abc',
    );
    exited(0, await stage.prune([web, service('web'), tuned]));
    await stage.patch(tuned, { data: { key: 'other' } });
    await stage.patch(service('web'), labelled({ added: 'yes' }));
    await stage.patch(web, { spec: { replicas: 0 } }, '/scale');
    await stage.kubectl('rollout status deployment/web');
    expect(await status(0))
      .to.include(
        'ready ConfigMap/tuned\nunverified Deployment/web: it has 0 replicas, so no pod runs its template\nready Service/web',
      )
      .and.match(/Last deploy, of abc, by .+@.+ at 20[-\dT:]+Z: succeeded\n.*: 2 ready, 1 unverified\n$/);
  });

  it('shows edits, removals, missing members and failing ones, and no secret', async () => {
    const objects = [
      configMap('gone'),
      configMap('emptied'),
      secret('db', { password: 'hunter22' }),
      deployment('web', pods(behaving('crash'))),
    ];
    await stage.deployed(objects, '--no-verify-result');
    await stage.delete(configMap('gone'));
    await stage.patch(configMap('emptied'), { data: null });
    await stage.patch(secret('db', {}), { stringData: { password: 'hunter23' } });
    await eventually(async () => expect(await status(2)).to.include('failing Deployment/web: container app exited'));
    expect(await status(2))
      .to.include('missing ConfigMap/gone')
      .and.include('ConfigMap/emptied\n drifted a field was removed')
      .and.include('drifted edited by someone: data.password')
      .and.not.match(/hunter|aHVudGVy/);

    await stage.deployed(objects.slice(0, 3));
    expect(await status(0)).to.include(': 3 ready\n');
  });

  it('names the lock holder, and reports a run that was killed', async () => {
    const run = stage.deploy([deployment('web', pods(behaving('never-ready')))], '--release', 'slow');
    await run.printed('Deployment/web created');
    run.kill('SIGKILL');
    await run;
    expect(await status(2, '--release', 'slow')).to.match(/progressing Deployment\/web[^]*@.* holds the lock/);
    expect(exited(1, await stage.davit('status', []))).to.include('Pass --release with one of: slow.');
    await stage.ageLock('slow');
    expect(await status(2, '--release', 'slow'))
      .to.include('was cut off')
      .and.include('Drift is known again');
  });
});
