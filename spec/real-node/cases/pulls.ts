import { expect } from 'chai';
import { imageNamed } from '../images.ts';
import { SHORT_GRACE } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { barePod, deployment, serving } from '../support/workloads.ts';

describe('an image that is eventually pulled', () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  it('passes when its pull takes longer than the grace period', async () => {
    const web = deployment('web', serving({ image: imageNamed('slow:1') }));
    await stage.deployed([web], ...SHORT_GRACE);
    expect(await stage.containerOf(web)).to.include({ ready: true });
  });

  it('passes when the first pull fails and the second succeeds within the grace period', async () => {
    const web = deployment('web', serving({ image: imageNamed('late:1') }));
    expect(await stage.deployed([web], '--failure-grace', '90s')).to.include('late:1');
    expect(await stage.containerOf(web)).to.include({ ready: true });
  });

  it('passes when a slow second pull exceeds the grace period, while the status still shows the first error', async () => {
    const web = deployment('web', serving({ image: imageNamed('late-and-slow:1') }));
    await stage.deployed([web]);
    expect(await stage.containerOf(web)).to.include({ ready: true });
  });

  it('passes when a Pod moves to another tag of the same image', async () => {
    const podOn = (tag) => barePod('single', serving({ image: imageNamed(`retagged:${tag}`) }));
    await stage.deployed([podOn('1')]);
    await stage.deployed([podOn('1-alias')], '--global-timeout', '90s');
    expect(await stage.containerOf(podOn('1-alias'))).to.include({ ready: true, restartCount: 1 });
  });
});
