import { expect } from 'chai';
import { behaving, labelled, object, secret } from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('davit run', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const runner = {
    name: 'task-runner',
    image: 'app:1',
    command: ['rake'],
    args: ['help'],
    env: [{ name: 'A', value: 'old' }],
    envFrom: [{ secretRef: { name: 'db', optional: true } }],
  };
  const template = (behaviour, containers: object[] = [runner]) =>
    object(
      'v1',
      'PodTemplate',
      'tasks',
      { template: labelled({ app: 'tasks' }) },
      { template: behaviour },
      {
        template: { metadata: { name: 'x'.repeat(60) }, spec: { containers } },
      },
    );

  it('changes only the given fields of the template, streams the logs, and does not delete the pod', async () => {
    await stage.create(secret('db', { password: 'hunter22' }));
    const objects = [
      template(behaving('complete', { logs: 'using hunter22' }), [runner, { name: 'side', image: 'side:1' }]),
    ];
    await stage.deployed(objects);
    const flags = ['-f', 'tasks', '--arguments', ' db:seed  --trace', '--env-vars', 'A=1,B=x=y'];
    expect(exited(0, await stage.davit('run', flags)))
      .to.include('restartPolicy is changed to Never')
      .and.include('task-runner | using [redacted]')
      .and.include('side | using');

    await stage.deployed(objects);
    const [{ metadata, spec }, ...others] = await stage.list('v1', 'Pod');
    expect([metadata.labels, others]).to.eql([{ app: 'tasks' }, []]);
    expect(metadata.name).to.match(/^x{46}-[\da-f]{16}$/);
    const env = [
      { name: 'A', value: '1' },
      { name: 'B', value: 'x=y' },
    ];
    expect(spec.containers[0]).to.deep.include({ command: ['rake'], args: ['db:seed', '--trace'], env });
    expect(spec.containers[1]).not.to.have.any.keys('args', 'env');
  });

  it('exits with 1 when the task fails, and with 0 if that is not verified', async () => {
    await stage.create(template(behaving('fail')));
    expect(exited(1, await stage.davit('run', ['--template=tasks']))).to.include(
      'failed: container task-runner exited with code 1',
    );
    expect(exited(0, await stage.davit('run', ['--template=tasks', '--no-verify-result']))).to.include('Unverified');
  });

  it('exits with 70 when the task exceeds the timeout, and leaves it running', async () => {
    await stage.create(template(behaving('run')));
    exited(
      70,
      await stage.davit('run', ['-f', 'tasks', '--global-timeout', '1s', '--command', 'sh', '--', '-c', 'date']),
    );
    const [{ spec, status }] = await stage.list('v1', 'Pod');
    expect([spec.containers[0].command, status.phase]).to.eql([['sh', '-c', 'date'], 'Running']);
  });

  it('refuses a missing template, one with no task-runner, and a variable with no value', async () => {
    await stage.create(template(behaving('run'), [{ name: 'app', image: 'app:1' }]));
    expect(exited(1, await stage.davit('run', ['-f', 'tasks.yaml']))).to.include('takes its name, not a file');
    expect(exited(1, await stage.davit('run', ['-f', 'tasks']))).to.include('no container called task-runner');
    expect(exited(1, await stage.davit('run', ['-f', 'tasks', '--env-vars', 'A=hun,ter']))).to.include(
      "can't hold a comma",
    );
    expect(await stage.list('v1', 'Pod')).to.eql([]);
  });
});
