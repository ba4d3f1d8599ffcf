import { expect } from 'chai';
import { configMap } from '../../support/objects.ts';
import { adviceIn, SHORT_GRACE, verdictOn } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { CRASH, deployment, PROBED, running, serving, withoutExecutable } from '../support/workloads.ts';

describe('a container that crashes', () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  it('fails the deploy when it has no probe and crashes after its start, and nothing is pruned', async () => {
    const [staying, leaving] = [configMap('staying'), configMap('leaving')];
    await stage.deployed([staying, leaving]);
    const output = await stage.failed([staying, deployment('worker', running(`sleep 4; ${CRASH}`))]);
    expect(output).to.include('no database').and.include('code 3');
    expect(await stage.exists(leaving)).to.equal(true);
  });

  it('is reported as out of memory when it was OOM-killed', async () => {
    const limits = { memory: '16Mi' };
    const web = deployment('web', running('exec tail /dev/zero', { ...PROBED, resources: { limits } }));
    const output = await stage.failed([web], ...SHORT_GRACE);
    expect(verdictOn(web, output)).to.match(/OOMKilled|memory/);
    expect(adviceIn(output)).to.include('memory');
  });

  it('fails a Deployment even when its exit code is 0', async () => {
    const worker = deployment('worker', running('echo finished'));
    expect(verdictOn(worker, await stage.failed([worker], ...SHORT_GRACE))).to.include('code 0');
  });

  it('is reported with the name of its missing executable', async () => {
    const web = deployment('web', withoutExecutable());
    expect(verdictOn(web, await stage.failed([web], ...SHORT_GRACE))).to.include('/no/such/program');
  });

  it('is reported as the cause, and the healthy container in its pod is not', async () => {
    // Without its own probe it would be ready for an instant, and a workload with probes has no settle time.
    const exporter = running(CRASH, { name: 'exporter', readinessProbe: { tcpSocket: { port: 9090 } } });
    const web = deployment('web', [serving(), exporter]);
    const output = await stage.failed([web], ...SHORT_GRACE);
    expect(verdictOn(web, output)).to.include('container exporter').and.not.include('container app');
    expect(output).to.include('no database');
  });
});
