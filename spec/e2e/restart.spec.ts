import { expect } from 'chai';
import { annotated, behaving, deployment, labelled, pods, workload } from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

describe('davit restart', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const optedIn = annotated({ 'shipit.shopify.io/restart': 'false' });
  const slow = pods(behaving('run', { 'start-ms': 200 }));
  const onDelete = { spec: { updateStrategy: { type: 'OnDelete' } } };

  /** Runs `davit restart`, and returns the apps whose pods are all new and ready when it exits. */
  async function restartedBy(...flags) {
    const before = new Set((await stage.list('v1', 'Pod')).map(({ metadata }) => metadata.uid));
    exited(0, await stage.davit('restart', flags));
    const all = (await stage.list('v1', 'Pod')).filter(({ metadata }) => !metadata.deletionTimestamp);
    const isFresh = ({ metadata, status }) => !before.has(metadata.uid) && status.containerStatuses?.[0].ready;
    const apps = [...new Set<string>(all.map(({ metadata }) => metadata.labels.app))].sort();
    return apps.filter((app) => all.filter(({ metadata }) => metadata.labels.app === app).every(isFresh));
  }

  it('restarts exactly the named workloads, of every kind, and the next deploy changes nothing', async () => {
    const objects = [
      deployment('web', slow),
      deployment('other', optedIn),
      workload('StatefulSet', 'db', slow, onDelete, { spec: { replicas: 2 } }),
      workload('StatefulSet', 'cache', slow),
      workload('DaemonSet', 'agent'),
    ];
    await stage.deployed(objects);
    await stage.signInWith('edit');
    const flags = ['--deployments=web', 'web', '--statefulsets', 'db', 'cache', '--daemonsets', 'agent'];
    expect(await restartedBy(...flags)).to.eql(['agent', 'cache', 'db', 'web']);
    expect(await stage.writesDuring(() => stage.deployed(objects))).to.eql([]);

    await stage.deployed([deployment('web', slow, labelled({ new: 'label' })), ...objects.slice(1)]);
    expect((await stage.get(deployment('web'))).spec.template.metadata.annotations).to.have.property(
      'kubectl.kubernetes.io/restartedAt',
    );
  });

  it('restarts the annotated workloads, narrowed by a selector', async () => {
    await stage.deployed([
      deployment('a', optedIn, labelled({ tier: 'back' })),
      deployment('b', optedIn),
      deployment('c'),
    ]);
    expect(await restartedBy()).to.eql(['a', 'b']);
    expect(await restartedBy('--selector', 'tier=back')).to.eql(['a']);
  });

  it('restarts nothing unless every named workload can be restarted', async () => {
    await stage.deployed([
      deployment('web'),
      deployment('held', { spec: { paused: true } }),
      workload('DaemonSet', 'agent', onDelete),
    ]);
    const refusals = {
      '--deployments web wab': 'There is no Deployment/wab. Did you mean web?',
      '--deployments web held --daemonsets agent': /held is paused[^]*agent is updated only OnDelete/,
      '--deployments web --selector a=b': 'either names or --selector',
      '--verify-result': 'Found no workload with the annotation',
    };
    const writes = await stage.writesDuring(async () => {
      for (const [flags, message] of Object.entries(refusals)) {
        expect(exited(1, await stage.davit('restart', flags.split(' ')))).to[
          typeof message === 'string' ? 'include' : 'match'
        ](message);
      }
    });
    expect(writes).to.eql([]);
  });

  it('verifies the rollout, using the timeout annotation of the live object', async () => {
    await stage.create(
      deployment('stuck', annotated({ 'krane.shopify.io/timeout-override': '1s' }), pods(behaving('never-ready'))),
    );
    const flags = ['--deployments', 'stuck'];
    expect(exited(70, await stage.davit('restart', flags))).to.include('Deployment/stuck timed out: after 1s');
    expect(
      reportOf(0, await stage.davit('restart', [...flags, '--verify-result=false', ...JSON_OUTPUT])).verdicts,
    ).to.eql({ 'Deployment/stuck': 'unverified' });
  });
});
