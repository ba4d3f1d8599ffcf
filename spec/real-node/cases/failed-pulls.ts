import { expect } from 'chai';
import { imageNamed } from '../images.ts';
import { adviceIn, SHORT_GRACE, SHORT_TIMEOUT, verdictOn } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { deployment, serving } from '../support/workloads.ts';

describe("an image that can't be pulled", () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  it('fails the deploy when the registry does not have it', async () => {
    const web = deployment('web', serving({ image: imageNamed('missing:1') }));
    const output = await stage.failed([web], ...SHORT_GRACE);
    expect(verdictOn(web, output)).to.include('pull').and.include('missing:1');
    expect(output).to.include('not found');
  });

  it('gets advice about credentials when the registry denies access', async () => {
    const web = deployment('web', serving({ image: imageNamed('private:1') }));
    const output = await stage.failed([web], ...SHORT_GRACE);
    expect(verdictOn(web, output)).to.include('pull').and.include('private:1');
    expect(adviceIn(output)).to.match(/imagePullSecrets|pull secret|credentials/i);
  });

  it('times out and reports the pull when the registry never responds', async () => {
    const web = deployment('web', serving({ image: imageNamed('silent:1') }));
    await stage.deployed([web], '--no-verify-result');
    await stage.untilEvent('Pulling');
    expect(verdictOn(web, await stage.timedOut([web], ...SHORT_TIMEOUT))).to.include('pull');
  });

  it('fails without a grace period when its name is invalid', async () => {
    const web = deployment('web', serving({ image: imageNamed('UPPER:1') }));
    expect(verdictOn(web, await stage.failed([web], '--failure-grace', '1h'))).to.include('UPPER:1');
  });

  it('fails the deploy when the pull policy is Never', async () => {
    const web = deployment('web', serving({ image: imageNamed('elsewhere:1'), imagePullPolicy: 'Never' }));
    expect(verdictOn(web, await stage.failed([web], ...SHORT_GRACE)))
      .to.include('elsewhere:1')
      .and.include('Never');
  });
});
