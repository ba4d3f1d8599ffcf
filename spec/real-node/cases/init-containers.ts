import { expect } from 'chai';
import { SHORT_GRACE, verdictOn } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import {
  CRASH,
  crashingAtFirst,
  deployment,
  job,
  running,
  SCRATCH,
  serving,
  sidecar,
  taskPod,
} from '../support/workloads.ts';

describe('init containers and sidecars', () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  it('fail the deploy with the log of an init container that crashes', async () => {
    const web = deployment('web', serving(), { initContainers: [running(CRASH, { name: 'prepare' })] });
    const output = await stage.failed([web], ...SHORT_GRACE);
    expect(verdictOn(web, output)).to.include('container prepare');
    expect(output).to.include('no database');
  });

  it('pass when an init container takes longer than the grace period', async () => {
    const web = deployment('web', serving(), { initContainers: [running('sleep 8', { name: 'prepare' })] });
    await stage.deployed([web], ...SHORT_GRACE);
    expect(await stage.containerOf(web)).to.include({ ready: true });
  });

  it('pass when an init container succeeds at its second try', async () => {
    const initContainers = [crashingAtFirst(1, 'true', { name: 'prepare' })];
    const web = deployment('web', serving(), { initContainers, ...SCRATCH });
    await stage.deployed([web]);
    expect((await stage.podOf(web)).status.initContainerStatuses[0]).to.include({ restartCount: 1 });
  });

  it('fail the deploy when a sidecar keeps crashing', async () => {
    const web = deployment('web', serving(), { initContainers: [sidecar(CRASH)] });
    expect(verdictOn(web, await stage.failed([web], ...SHORT_GRACE))).to.include('container proxy');
  });

  it('report no crash when a sidecar is killed at the end of its task', async () => {
    const task = taskPod('migrate', running('sleep 1'), { initContainers: [sidecar('sleep 86400')] });
    expect(await stage.deployed([task])).not.to.match(/proxy (exited|crash)/);
    const { status } = await stage.get(task);
    expect(status.initContainerStatuses[0].state.terminated.exitCode).to.be.oneOf([137, 143]);
  });

  it('report the main container of a failed Job, not the sidecar that was killed after it', async () => {
    const report = job('report', running(CRASH), { initContainers: [sidecar('sleep 86400')] }, { backoffLimit: 0 });
    const output = await stage.failed([report]);
    expect(output)
      .to.include('no database')
      .and.not.match(/proxy (exited|crash)/);
  });
});
