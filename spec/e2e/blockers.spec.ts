import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import * as make from '../support/objects.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';
import { withWebhook } from '../support/webhooks.ts';

const { annotated, autoscaler, configMap, deployment, object, service, widget } = make;

describe('a write that depends on another object of the run', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const base = [configMap('a'), configMap('b')];
  const web = deployment('web', { spec: { replicas: 0 } });

  for (const passesDryRuns of [true, false]) {
    it(`waits for the Deployment that a webhook requires${passesDryRuns ? '' : ', in dry runs too'}`, async () => {
      await stage.create(make.widgetCrd(stage.group));
      await eventually(() => stage.kubectl(`get widgets.${stage.group}`));
      const scaler = widget(stage.group, 'web', { scaleTargetRef: { name: 'web' } });
      const refuse = async ({ dryRun }) =>
        !(dryRun && passesDryRuns) && !(await stage.exists(web)) && 'Deployment.apps "web" not found';
      await withWebhook(stage, { sample: scaler, plural: 'widgets', refuse }, async () =>
        expect(await stage.deployed([scaler, web])).to.match(/Deployment\/web created[^]*Widget\/web created/),
      );
    });
  }

  it('fails before any write if the webhook rejects it for another reason', () =>
    withWebhook(
      stage,
      { sample: web, plural: 'deployments', refuse: () => 'Deployment web is missing a label' },
      async () => expect(await stage.refused([web, service('web')])).to.include('is missing a label'),
    ));

  it('gets the node port of a leaving Service only with --prune-first', async () => {
    const door = (name, ...more) =>
      service(
        name,
        annotated({ 'davit.dev/verify': 'false' }),
        { spec: { type: 'NodePort', ports: [{ port: 80, nodePort: 30_017 }] } },
        ...more,
      );
    await stage.deployed([...base, door('old')]);
    const { stderr } = await stage.deploy([...base, door('new')]);
    expect([stderr.includes('--prune-first Service/old'), await stage.exists(door('old'))]).to.eql([true, true]);
    const invalid = door('new', { spec: { ports: [{ port: 80, nodePort: 30_017, targetPort: 99_999 }] } });
    expect(await stage.refused([...base, invalid], '--prune-first', 'Service/old')).to.include('targetPort');
    await stage.deployed([...base, door('new')], '--prune-first', 'Service/old');
    expect(await stage.survivors([door('old'), door('new')])).to.eql(['Service/new']);
  });

  it('can use the quota of a leaving object with --prune-first, but not that of a kept object', async () => {
    const account = (name) => object('v1', 'ServiceAccount', name);
    const quota = object('v1', 'ResourceQuota', 'q', { spec: { hard: { 'count/serviceaccounts': 2 } } });
    await stage.deployed([...base, quota]);
    await stage.deployed([...base, quota, account('old')]);
    await eventually(async () => expect((await stage.get(quota)).status.used).to.eql({ 'count/serviceaccounts': '2' }));
    expect(await stage.refused([...base, quota, account('new')])).to.include('--prune-first ServiceAccount/old');
    await stage.deployed([...base, quota, account('new')], '--prune-first', 'ServiceAccount/old');
    await stage.patch(account('new'), annotated({ 'davit.dev/keep': 'true' }));
    expect(await stage.refused([...base, quota, account('next')], '--prune-first', 'ServiceAccount/new')).to.include(
      'it is marked davit.dev/keep',
    );
  });

  it('deletes a renamed autoscaler before it creates the new one', async () => {
    await stage.deployed([...base, web, autoscaler('web')]);
    const renamed = { ...autoscaler('web'), metadata: { name: 'new' } };
    expect(await stage.deployed([...base, web, renamed])).to.match(/Autoscaler\/web pruned[^]*Autoscaler\/new created/);
  });
});
