import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import { annotated, configMap, labelled, object, retirement, taskPod, widget, widgetCrd } from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

describe('rollout conditions in a cluster', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const conditions = JSON.stringify({
    success_conditions: [{ path: '$.status.phase', value: 'Up' }],
    failure_conditions: [{ path: '$.status.phase', value: 'Broken', error_msg_path: '$.status.why' }],
  });
  const subject = (size = 1, more?) => widget(stage.group, 'a', { size }, more);
  const report = (status) => stage.patch(subject(), { status }, '/status');

  async function install(kraneAnnotations) {
    const annotations = Object.entries(kraneAnnotations).map(([key, value]) => [`krane.shopify.io/${key}`, value]);
    await stage.create(widgetCrd(stage.group, { hasStatus: true }, annotated(Object.fromEntries(annotations))));
    await eventually(() => stage.kubectl(`get widgets.${stage.group}`));
  }

  it('are read from the live CRD, delay the tasks, and ignore the status of an older generation', async () => {
    await install({ 'instance-rollout-conditions': conditions, prunable: 'true' });
    const first = stage.deploy([subject(), taskPod('migrate')], '--no-verify-result');
    await first.printed('Widget/a created');
    expect(await stage.exists(taskPod('migrate'))).to.equal(false);
    await report({ phase: 'Up', observedGeneration: 1 });
    expect(exited(0, await first)).to.match(/Widget\/a ready[^]*Pod\/migrate created/);

    const second = stage.deploy([subject(2)]);
    await second.printed('Widget/a updated');
    await report({ phase: 'Broken', why: 'too large', observedGeneration: 2 });
    expect(exited(1, await second)).to.include('Widget/a failed: too large');
  });

  it("use the CRD's timeout and phase, and are overridden by the object's own conditions", async () => {
    await install({ 'instance-rollout-conditions': 'TRUE', 'instance-timeout': '1s', predeployed: 'false' });
    expect(exited(70, await stage.deploy([subject(), taskPod('migrate')]))).to.match(
      /Pod\/migrate ready[^]*Widget\/a created[^]*after 1s/,
    );
    await report({ phase: 'Up' });
    await stage.deployed([subject(1, annotated({ 'davit.dev/rollout-conditions': conditions }))]);
  });

  it('work on a CRD of the input, and on a built-in kind', async () => {
    const crd = widgetCrd(stage.group, {}, annotated({ 'davit.dev/rollout-conditions': conditions }));
    const filled = JSON.stringify({ success_conditions: [{ path: '$.data.key', value: 'value' }] });
    const objects = [crd, subject(), configMap('a', annotated({ 'davit.dev/rollout-conditions': filled }))];
    const run = stage.deploy(objects, '--cluster-wide');
    await run.printed('Widget/a created');
    await stage.patch(subject(), { status: { phase: 'Up' } });
    expect(exited(0, await run)).to.include('Widget/a ready: its rollout conditions hold');
    expect(await stage.deployActions(objects, '--cluster-wide', '--global-timeout', '0s')).to.eql({
      [`CustomResourceDefinition/widgets.${stage.group}`]: 'none',
      'Widget/a': 'none',
      'ConfigMap/a': 'none',
    });
  });

  it('are refused if they are malformed, on the object or on its live CRD', async () => {
    await install({ 'instance-rollout-conditions': '{"success_conditions": []}' });
    expect(await stage.refused([subject()])).to.include(`The CRD widgets.${stage.group} has an invalid annotation`);
    expect(await stage.refused([configMap('a', annotated({ 'davit.dev/rollout-conditions': 'yes' }))])).to.include(
      'app.yaml:2',
    );
  });

  it("decide whether a Retirement's successor is ready", async () => {
    await install({ 'instance-rollout-conditions': conditions });
    await Promise.all([subject(), configMap('old', labelled({ old: 'yes' }))].map(stage.create));
    const when = { kind: `Widget.${stage.group}`, name: 'a', state: 'ready' };
    const input = [retirement('old', { targets: { kinds: ['ConfigMap'], selector: 'old=yes' }, when })];
    await report({ conditions: [{ type: 'Ready', status: 'True' }] });
    expect(reportOf(0, await stage.retire(input, ...JSON_OUTPUT)).fates).to.eql({ 'ConfigMap/old': 'waiting' });
    await report({ phase: 'Up' });
    expect(reportOf(0, await stage.retire(input, ...JSON_OUTPUT)).fates).to.eql({ 'ConfigMap/old': 'pruned' });
  });

  it('are ignored with a warning when davit has no permission to read the CRD', async () => {
    await install({});
    const rules = [{ apiGroups: ['', stage.group], resources: ['*'], verbs: ['*'] }];
    await stage.create(object('rbac.authorization.k8s.io/v1', 'ClusterRole', stage.namespace, { rules }));
    await stage.signInWith(stage.namespace);
    expect(await stage.deployed([subject()], '--no-verify-result')).to.include(
      'any rollout conditions on it are ignored',
    );
  });
});
