import { expect } from 'chai';
import { SHORT_GRACE } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { CRASH, PROBED, running, scriptOf, SERVE, serving, statefulSet } from '../support/workloads.ts';

describe("a StatefulSet's crashed pod", () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  const healthy = statefulSet('database', serving());
  const crashing = statefulSet('database', running(CRASH, PROBED));

  async function expectHealthyPod() {
    expect(scriptOf(await stage.podOf(healthy))).to.equal(SERVE);
    expect(await stage.containerOf(healthy)).to.include({ ready: true });
  }

  it('is replaced by a rollback', async () => {
    await stage.deployed([healthy]);
    expect(await stage.failed([crashing], '--rollback-on-failure', ...SHORT_GRACE)).to.include('no database');
    await expectHealthyPod();
  });

  it('is replaced when a fix is deployed, which the controller alone would never roll out', async () => {
    await stage.failed([crashing], ...SHORT_GRACE);
    await stage.deployed([healthy], '--global-timeout', '90s');
    await expectHealthyPod();
  });
});
