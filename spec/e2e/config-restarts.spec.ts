import { expect } from 'chai';
import { annotated, configMap, container, deployment, pods, secret, taskPod, behaving } from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

const reader = (name, fields, ...more) => deployment(name, { spec: { replicas: 0 } }, pods(container(fields)), ...more);
const keyOf = (key, more = {}) => ({
  env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'conf', key, ...more } } }],
});
const mounter = (name, mount, ...more) =>
  reader(
    name,
    { volumeMounts: [{ name: 'v', mountPath: '/v', ...mount }] },
    pods({ spec: { volumes: [{ name: 'v', configMap: { name: 'conf' } }] } }),
    ...more,
  );
const restarting = (value) => annotated({ 'davit.dev/restart-on-config': value });

describe('a change to a ConfigMap or Secret', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const conf = (value, more = {}) => configMap('conf', { data: { value, ...more } });
  const stampOf = async (workload) =>
    (await stage.get(workload)).spec.template.metadata.annotations?.['davit.dev/config-changed-at'];

  it('restarts only the workloads that need a restart to see it', async () => {
    const rolling = [
      reader('env', keyOf('value')),
      reader('all', { envFrom: [{ configMapRef: { name: 'conf' } }] }),
      reader(
        'ignoring',
        keyOf('value'),
        annotated({ 'davit.dev/ignore-fields': 'spec.template.metadata.annotations' }),
      ),
      mounter('sub-path', { subPath: 'value' }),
      mounter('asked', {}, restarting('true')),
    ];
    const staying = [
      reader('other-key', keyOf('key')),
      mounter('mounted', {}),
      mounter('other-path', { subPath: 'key' }),
      reader('off', keyOf('value'), restarting('false')),
    ];
    await stage.deployed([conf('1'), ...rolling, ...staying]);
    expect(await stage.planned([conf('2'), ...rolling, ...staying])).to.include(
      'Deployment/env update to pick up new values in ConfigMap/conf',
    );
    await stage.deployed([conf('2'), ...rolling, ...staying]);
    const stamps = await Promise.all([...rolling, ...staying].map(stampOf));
    expect(stamps.map(Boolean)).to.eql([...rolling.map(() => true), ...staying.map(() => false)]);
    await stage.planned([conf('2'), ...rolling, ...staying], '--exit-code');
  });

  it('restarts nothing on adoption, and sets config-changed-at to a time that only a new value changes', async () => {
    const web = (...more) => reader('web', { envFrom: [{ secretRef: { name: 'db' } }] }, ...more);
    await stage.kubectl('apply -f -', [secret('db', { url: 'first-url' }), web()]);
    await stage.deployed([secret('db', { url: 'first-url' }), web()]);
    expect(await stampOf(web())).to.equal(undefined);
    await stage.deployed([secret('db', { url: 'second-url' }), web()]);
    const stamp = await stampOf(web());
    expect(Date.parse(stamp)).to.be.closeTo(Date.now(), 60_000);
    await stage.deployed([secret('db', { url: 'second-url' }, annotated({ a: 'b' })), web(annotated({ a: 'b' }))]);
    expect(await stampOf(web())).to.equal(stamp);
  });

  it('restarts the workload in the next run if a run fails after writing the ConfigMap', async () => {
    const web = reader('web', keyOf('value'));
    await stage.deployed([conf('1'), web]);
    exited(1, await stage.deploy([conf('2'), taskPod('migrate', behaving('fail')), web]));
    expect(await stampOf(web)).to.equal(undefined);
    expect(await stage.deployed([conf('2', { unread: '1' }), web])).to.include('to pick up new values');
  });

  it('is refused if it drops a key that a workload requires', async () => {
    await stage.deployed([conf('1', { a: '1' }), reader('web', keyOf('a'))]);
    expect(await stage.refused([conf('1'), reader('web', keyOf('a'))])).to.include(
      'drops the key a, which Deployment/web',
    );
    await stage.deployed([conf('1'), reader('web', keyOf('a', { optional: true }))]);
  });
});
