import { expect } from 'chai';
import { exited } from '../../support/stage.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { CRASH, crashingAtFirst, deployment, LISTEN, PROBED, running, SCRATCH, SERVE } from '../support/workloads.ts';

describe('a crash loop', () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  it('passes when the third restart recovers', async () => {
    const web = deployment('web', crashingAtFirst(3, SERVE, PROBED), SCRATCH);
    await stage.deployed([web]);
    expect(await stage.containerOf(web)).to.include({ ready: true, restartCount: 3 });
  });

  it('fails the deploy when the third restart has failed too', async () => {
    const web = deployment('web', running(CRASH, PROBED));
    expect(await stage.failed([web])).to.include('no database');
    expect(await stage.containerOf(web)).to.include({ restartCount: 3 });
  });

  it('is not ready between two crashes, for status or for a redeploy', async () => {
    const web = deployment('web', running(`${LISTEN}; sleep 15; ${CRASH}`, PROBED));
    await stage.deployed([web], '--no-verify-result');
    await stage.untilContainer(web, ({ ready, restartCount }) => ready && restartCount >= 2);

    const [status, redeploy] = await Promise.all([stage.davit('status', '--exit-code'), stage.deploy([web])]);
    expect(status.stdout)
      .to.include('Deployment/web')
      .and.not.match(/^ready +Deployment/m);
    exited(2, status);
    expect(exited(1, redeploy)).to.include('no database');
  });
});
