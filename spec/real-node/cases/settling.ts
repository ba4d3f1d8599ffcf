import { expect } from 'chai';
import { SHORT_GRACE, verdictOn } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { CRASH, daemonSet, deployment, LISTEN, PROBED, running, serving, STAY_UP } from '../support/workloads.ts';

describe('settling', () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  /** Deploys, expects success, and returns the seconds from the container's readiness to the end of the run. */
  async function secondsAfterReady(workload, ...flags) {
    const readyAt = stage.untilContainer(workload, ({ ready }) => ready).then(() => Date.now());
    const endedAt = stage.deployed([workload], ...flags).then(() => Date.now());
    const [ready, ended] = await Promise.all([readyAt, endedAt]);
    return (ended - ready) / 1000;
  }

  it('is not needed by a healthy workload with a readiness probe', async () => {
    expect(await secondsAfterReady(deployment('web', serving()))).to.be.below(7);
  });

  it('takes 10 s for a workload with no probe', async () => {
    const worker = deployment('worker', running(STAY_UP));
    expect(await secondsAfterReady(worker)).to.be.below(20);
    // Measure the lower bound from the container's actual start, which a busy kubelet reports seconds late.
    const { startedAt } = (await stage.containerOf(worker)).state.running;
    expect(Date.now() - Date.parse(startedAt)).to.be.at.least(10_000);
  });

  it('is turned off by --settle 0s', async () => {
    expect(await secondsAfterReady(deployment('worker', running(STAY_UP)), '--settle', '0s')).to.be.below(5);
  });

  it('catches a late crash of a workload with probes when --settle is given', async () => {
    const web = deployment('web', running(`${LISTEN}; sleep 15; ${CRASH}`, PROBED));
    expect(await stage.failed([web], '--settle', '40s', ...SHORT_GRACE)).to.include('no database');
  });

  it('catches a DaemonSet that crashes after its start', async () => {
    const agent = daemonSet('agent', running(`sleep 4; ${CRASH}`));
    expect(verdictOn(agent, await stage.failed([agent], ...SHORT_GRACE))).to.include('code 3');
  });
});
