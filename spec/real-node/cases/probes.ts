import { expect } from 'chai';
import { adviceIn, SHORT_GRACE, SHORT_TIMEOUT, verdictOn } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { deployment, httpProbe, running, SERVE, serving } from '../support/workloads.ts';

describe('probes and hooks', () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  it('name the liveness probe that kills a container, even if the container exits with 0', async () => {
    const probes = { livenessProbe: httpProbe('/absent'), readinessProbe: httpProbe('/', { initialDelaySeconds: 60 }) };
    const web = deployment('web', running(SERVE, probes));
    await stage.deployed([web], '--no-verify-result');
    await stage.untilContainer(web, ({ restartCount }) => restartCount > 0);
    const output = await stage.unsuccessful([web], ...SHORT_TIMEOUT);
    expect(verdictOn(web, output)).to.match(/liveness/i);
    expect(adviceIn(output)).to.match(/probe/i);
  });

  it('name the startup probe that kills a container', async () => {
    const web = deployment('web', serving({ startupProbe: httpProbe('/absent') }));
    expect(verdictOn(web, await stage.unsuccessful([web], '--global-timeout', '90s', ...SHORT_GRACE)))
      .to.match(/startup/i)
      .and.not.match(/readiness/i);
  });

  it('time out on a readiness probe that never passes, and name its path', async () => {
    const web = deployment('web', running(SERVE, { readinessProbe: httpProbe('/absent') }));
    await stage.deployed([web], '--no-verify-result');
    await stage.untilContainer(web, ({ started }) => started);
    const output = await stage.timedOut([web], ...SHORT_TIMEOUT);
    expect(verdictOn(web, output))
      .to.match(/readiness/i)
      .and.include('/absent');
    expect(await stage.containerOf(web)).to.include({ ready: false, restartCount: 0 });
  });

  it('allow a start that takes longer than the grace period, if the startup probe allows it', async () => {
    const startupProbe = httpProbe('/', { failureThreshold: 120 });
    const web = deployment('web', running(`sleep 10; ${SERVE}`, { startupProbe }));
    await stage.deployed([web], ...SHORT_GRACE);
    expect(await stage.containerOf(web)).to.include({ ready: true, restartCount: 0 });
  });

  it('name a postStart hook that fails', async () => {
    const web = deployment('web', serving({ lifecycle: { postStart: { exec: { command: ['false'] } } } }));
    expect(verdictOn(web, await stage.failed([web], ...SHORT_GRACE))).to.match(/postStart/i);
  });
});
