import { expect } from 'chai';
import { configMap } from '../../support/objects.ts';
import { imageNamed } from '../images.ts';
import { SHORT_GRACE } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { CRASH, deployment, PROBED, running, scriptOf, serving, STAY_UP } from '../support/workloads.ts';

describe('--rollback-on-failure', () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  const ROLLING_BACK = ['--rollback-on-failure', ...SHORT_GRACE];

  it('restores a worker whose new version crashes after starting', async () => {
    const worker = deployment('worker', running(STAY_UP));
    await stage.deployed([worker]);
    await stage.failed([deployment('worker', running(`sleep 4; ${CRASH}`))], ...ROLLING_BACK);
    expect(scriptOf(await stage.podOf(worker))).to.equal(STAY_UP);
    expect(await stage.containerOf(worker)).to.include({ ready: true });
  });

  it('leaves the old pod serving when the new image is missing, and removes what the run created', async () => {
    const web = deployment('web', serving());
    await stage.deployed([web]);
    const before = await stage.podOf(web);
    const added = configMap('added');
    await stage.failed([added, deployment('web', serving({ image: imageNamed('missing:3') }))], ...ROLLING_BACK);
    expect((await stage.podOf(web)).metadata.uid).to.equal(before.metadata.uid);
    expect(await stage.containerOf(web)).to.include({ ready: true, restartCount: 0 });
    expect(await stage.exists(added)).to.equal(false);
  });

  it('is not triggered by an unchanged workload that was already failing', async () => {
    const broken = deployment('broken', running(CRASH, PROBED));
    const settings = (key) => configMap('settings', { data: { key } });
    await stage.failed([settings('old'), broken], ...SHORT_GRACE);
    await stage.failed([settings('new'), broken], ...ROLLING_BACK);
    expect((await stage.get(settings('new'))).data.key).to.equal('new');
  });
});
