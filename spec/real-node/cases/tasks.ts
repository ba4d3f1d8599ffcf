import { expect } from 'chai';
import { object } from '../../support/objects.ts';
import { exited } from '../../support/stage.ts';
import { imageNamed } from '../images.ts';
import { SHORT_GRACE, verdictOn } from '../support/output.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { CRASH, deployment, podSpec, running, serving, taskPod, withoutExecutable } from '../support/workloads.ts';

describe('a task Pod', () => {
  let stage: Stage;
  eachOnNewStage((next) => (stage = next));

  const web = deployment('web', serving());

  it('has its whole log printed in order, before the workloads are written', async () => {
    const task = taskPod('migrate', running('for n in $(seq 200); do echo "step $n"; [ $n != 100 ] || sleep 2; done'));
    const output = await stage.deployed([task, web]);
    expect(output.match(/step \d+/g)).to.eql(Array.from({ length: 200 }, (_, index) => `step ${index + 1}`));
    expect(output.indexOf('Deployment/web created')).to.be.above(output.indexOf('step 200'));
  });

  it('stops the deploy before the workloads when it fails', async () => {
    const task = taskPod('migrate', running(CRASH));
    const output = await stage.failed([task, web]);
    expect(verdictOn(task, output)).to.include('code 3');
    expect(output).to.include('no database');
    expect(await stage.exists(web)).to.equal(false);
  });

  it('is reported with the name of its missing executable', async () => {
    const task = taskPod('migrate', withoutExecutable());
    expect(verdictOn(task, await stage.failed([task]))).to.include('/no/such/program');
  });

  it('is replaced by the next deploy when its image could not be pulled', async () => {
    await stage.failed([taskPod('migrate', running('true', { image: imageNamed('missing:2') }))], ...SHORT_GRACE);
    const fixed = taskPod('migrate', running('echo "schema is current"'));
    expect(await stage.deployed([fixed])).to.include('schema is current');
    expect((await stage.get(fixed)).status.phase).to.equal('Succeeded');
  });

  it('gets its variables from davit run', async () => {
    const template = { spec: podSpec(running('echo "hello, $WHO"', { name: 'task-runner' })) };
    await stage.create(object('v1', 'PodTemplate', 'greeting', { template }));
    expect(exited(0, await stage.davit('run', '-f', 'greeting', '--env-vars', 'WHO=world'))).to.include('hello, world');
  });
});
