import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import { behaving, configMap, container, deployment, object, pods, unprobed, workload } from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

describe('a pod that has only just become ready', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const noGrace = ['--failure-grace', '0s'];
  const crashingSoon = behaving('fail', { 'run-ms': 1500 });
  const onlyPod = () =>
    eventually(async () => {
      const [pod] = await stage.list('v1', 'Pod');
      expect(pod.status.containerStatuses).to.have.length(1);
      return pod;
    });
  const healthOf = async () =>
    JSON.parse((await stage.davit('status', ['--output', 'json'])).stdout).release.members[0];

  it('fails the deploy if it has no probe and crashes soon after starting, which rolls back and prunes nothing', async () => {
    await stage.deployed([configMap('a'), configMap('old'), deployment('web')]);
    const broken = [configMap('a'), deployment('web', pods(unprobed()), pods(crashingSoon))];
    expect(exited(1, await stage.deploy(broken, ...noGrace, '--rollback-on-failure')))
      .to.include('Deployment/web failed: container app exited with code 1')
      .and.include('Deployment/web restored: 1 of 1');
    expect(await stage.exists(configMap('old'))).to.equal(true);
  });

  it('must stay ready if it is a bare Pod, or was started by an earlier run that did not wait', async () => {
    const bare = object('v1', 'Pod', 'bare', unprobed(), crashingSoon);
    expect(reportOf(1, await stage.deploy([bare], ...noGrace, ...JSON_OUTPUT)).verdicts).to.eql({
      'Pod/bare': 'failed',
    });
    const set = workload('StatefulSet', 'db', pods(unprobed()), pods(behaving('fail', { 'run-ms': 3000 })));
    await stage.deployed([set], '--no-verify-result', '--release', 'db');
    expect(reportOf(1, await stage.deploy([set], ...noGrace, '--release', 'db', ...JSON_OUTPUT)).verdicts).to.eql({
      'StatefulSet/db': 'failed',
    });
  });

  it('must stay ready for the --settle period, with or without a probe, even past the timeout', async () => {
    const lasting = behaving('fail', { 'run-ms': 8000 });
    await stage.deployed([deployment('web', pods(unprobed()), pods(lasting))], '--settle', '0s');
    const probed = deployment('web', pods(container()), pods(crashingSoon));
    exited(1, await stage.deploy([probed], '--settle', '30s', ...noGrace));
    await stage.deployed([deployment('web')], '--settle', '4s', '--global-timeout', '3s');
  });

  it('must stay ready after davit restart', async () => {
    await stage.deployed([deployment('web', pods(unprobed()), pods(crashingSoon))], '--no-verify-result');
    const flags = ['--deployments', 'web', '--settle', '30s', ...noGrace, ...JSON_OUTPUT];
    expect(reportOf(1, await stage.davit('restart', flags)).verdicts).to.eql({ 'Deployment/web': 'failed' });
  });

  it('is not ready between repeated crashes, for status or for a redeploy', async () => {
    const web = [deployment('web')];
    await stage.deployed(web);
    const pod = await onlyPod();
    await stage.patch(object('v1', 'Pod', pod.metadata.name), behaving('crash', { crashes: 2 }));
    await eventually(async () => {
      expect((await onlyPod()).status.containerStatuses[0]).to.include({ restartCount: 2, ready: true });
      expect((await stage.get(web[0])).status.availableReplicas).to.equal(1);
    });
    expect(await healthOf()).to.include({ health: 'failing' });
    const run = stage.deploy(web, ...noGrace);
    await run.printed('keeps crashing');
    await stage.patch(object('v1', 'Pod', pod.metadata.name), behaving('crash', { crashes: 99 }));
    expect(exited(1, await run)).not.to.include('Deployment/web ready');
  });

  it('passes if it recovers at the third restart, and is then ready for status too', async () => {
    expect(await stage.deployVerdicts([deployment('web', pods(behaving('crash', { crashes: 3 })))])).to.eql({
      'Deployment/web': 'ready',
    });
    expect(await healthOf()).to.include({ health: 'ready' });
  });

  it('does not fail after the grace period while its image is still being pulled', async () => {
    await stage.deployed([deployment('web', pods(behaving('pull-error')))], '--no-verify-result');
    const pod = await onlyPod();
    await stage.patch(object('v1', 'Pod', pod.metadata.name), behaving('pull-hang'));
    await eventually(async () =>
      expect((await stage.list('v1', 'Event')).map(({ reason }) => reason)).to.include('Pulling'),
    );
    const flags = [...noGrace, '--global-timeout', '2s'];
    expect(exited(70, await stage.deploy([deployment('web', pods(behaving('pull-error')))], ...flags))).to.include(
      'container app is still pulling app:1',
    );
  });
});
