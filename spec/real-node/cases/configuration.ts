import { expect } from 'chai';
import { configMap } from '../../support/objects.ts';
import { adviceIn, SHORT_GRACE, SHORT_TIMEOUT, verdictOn } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { deployment, PROBED, running, SERVE, serving } from '../support/workloads.ts';

describe("a pod's configuration", () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  const FROM_SETTINGS = { envFrom: [{ configMapRef: { name: 'settings' } }] };

  it('reaches the running container when only a ConfigMap has changed', async () => {
    const settings = (COLOUR) => configMap('settings', { data: { COLOUR } });
    const web = deployment('web', running(`echo "colour is $COLOUR"; ${SERVE}`, { ...PROBED, ...FROM_SETTINGS }));
    await stage.deployed([settings('red'), web]);
    await stage.deployed([settings('blue'), web]);
    expect(await stage.logOf(await stage.podOf(web))).to.include('colour is blue');
  });

  it('names a missing source of environment variables', async () => {
    const web = deployment('web', serving(FROM_SETTINGS));
    expect(verdictOn(web, await stage.failed([web], ...SHORT_GRACE))).to.include('settings');
  });

  it('names a missing volume source, which appears only in an event', async () => {
    const volumes = [{ name: 'files', secret: { secretName: 'certificates' } }];
    const web = deployment('web', serving({ volumeMounts: [{ name: 'files', mountPath: '/files' }] }), { volumes });
    await stage.deployed([web], '--no-verify-result');
    await stage.untilEvent('FailedMount');
    expect(verdictOn(web, await stage.unsuccessful([web], ...SHORT_TIMEOUT))).to.include('certificates');
  });

  it('gets advice about runAsUser, not ConfigMaps, when it violates runAsNonRoot', async () => {
    const web = deployment('web', serving({ securityContext: { runAsNonRoot: true } }));
    const output = await stage.failed([web], ...SHORT_GRACE);
    expect(verdictOn(web, output)).to.include('runAsNonRoot');
    expect(adviceIn(output)).to.match(/user/i).and.not.include('ConfigMap');
  });
});
