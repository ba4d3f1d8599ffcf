import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import { annotated, budget, configMap, labelled, method, widget, widgetCrd } from '../support/objects.ts';
import { enforcePolicy } from '../support/policies.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('in a cluster with admission policies and other tools', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const base = configMap('base', labelled({ team: 'shop' }));
  const configMaps = () => `/api/v1/namespaces/${stage.namespace}/configmaps`;

  it('a plan fails if a policy would reject the record, and --record-labels satisfies the policy', async () => {
    await enforcePolicy(stage, {
      operations: ['CREATE', 'UPDATE'],
      expression: "has(object.metadata.labels) && 'team' in object.metadata.labels",
      message: 'every ConfigMap needs a team',
      isInForce: () => stage.sandbox.request('POST', `${configMaps()}?dryRun=All`, configMap('probe')),
    });
    for (const run of [stage.plan, stage.deploy]) {
      expect(exited(1, await run([base])))
        .to.include('every ConfigMap needs a team')
        .and.include('--record-labels');
    }
    await stage.planned([base], '--record-labels', 'team=shop');
    await stage.deployed([base], '--record-labels', 'team=shop');
    await stage.deployed([base], '--record-labels', 'cost=1,tier=2', 'team=other');
    expect((await stage.record()).metadata.labels).to.eql({ team: 'other', cost: '1', tier: '2' });
    expect(await stage.deployActions([base, budget('a')])).to.include({ 'PodDisruptionBudget/a': 'create' });
  });

  it('a plan fails if a policy would reject a deletion', async () => {
    await stage.deployed([base, configMap('old')]);
    await enforcePolicy(stage, {
      operations: ['DELETE'],
      expression: "oldObject.metadata.name != 'old'",
      message: 'it is under legal hold',
      isInForce: () => stage.sandbox.request('DELETE', `${configMaps()}/old?dryRun=All`),
    });
    expect(exited(1, await stage.plan([base]))).to.match(/ConfigMap\/old can't be deleted: .*legal hold/);
  });

  it('a protected namespace is written to only if --protected-namespaces omits it', async () => {
    const there = configMap(stage.namespace, { metadata: { namespace: 'kube-public' } });
    for (const flags of [[], ['--no-prune']]) {
      expect(await stage.refused([base, there], '--cluster-wide', ...flags)).to.include(
        'protected namespace kube-public',
      );
    }
    await stage.deployed([base, there], '--cluster-wide', '--protected-namespaces', 'kube-system');
    expect(await stage.deployActions([base, there], '--cluster-wide')).to.eql({
      'ConfigMap/base': 'none',
      [`ConfigMap/${stage.namespace}`]: 'none',
    });
  });

  describe('a custom resource without a status subresource', () => {
    const status = { health: 'Healthy' };
    const app = (revision, ...more) => widget(stage.group, 'app', { revision }, ...more);
    const patchAs = (manager, patch) =>
      stage.kubectl(
        `patch widgets.${stage.group} app --type merge --field-manager ${manager} -p ${JSON.stringify(patch)}`,
      );
    beforeEach(async () => {
      await stage.create(widgetCrd(stage.group));
      await eventually(() => stage.kubectl(`get widgets.${stage.group}`));
    });

    it('still belongs to davit if Argo CD writes only its status, but not if Argo CD writes its spec', async () => {
      await stage.deployed([base, app(1)]);
      await patchAs('argocd-application-controller', { status, operation: { sync: {} } });
      await stage.deployed([base, app(2)]);
      await stage.deployed([base, app(3, method('replace'))]);
      expect(await stage.get(app(0))).to.deep.include({ spec: { revision: 3 }, status });
      await patchAs('argocd-controller', { spec: { revision: 9 } });
      expect(await stage.refused([base, app(4)])).to.include('managed by Argo CD');
    });

    it('keeps its status when it is adopted from a manager that wrote both spec and status', async () => {
      await stage.create(app(1));
      await patchAs('argocd-controller', { spec: { revision: 2, extra: true }, status });
      await stage.deployed([app(3)], '--adopt');
      await stage.deployed([app(4)]);
      expect(await stage.get(app(0))).to.deep.include({ spec: { revision: 4 }, status });
    });
  });

  it("Argo CD's tracking id counts only on the object that it names", async () => {
    const [tracked, copy] = [configMap('tracked'), configMap('copy')];
    await stage.deployed([base, tracked, copy]);
    const id = annotated({ 'argocd.argoproj.io/tracking-id': `shop:/ConfigMap:${stage.namespace}/tracked` });
    for (const each of [tracked, copy]) await stage.patch(each, id);
    await stage.deployed([base]);
    expect(await stage.survivors([tracked, copy])).to.eql(['ConfigMap/tracked']);
  });
});
