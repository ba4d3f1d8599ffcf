import { expect } from 'chai';
import { folderWith } from '../support/files.ts';
import {
  annotated,
  behaving,
  budget,
  claim,
  configMap,
  container,
  deployment,
  method,
  namespace,
  object,
  pods,
  secret,
  service,
  taskPod,
  widget,
  widgetCrd,
  workload,
} from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

describe('pruning', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const base = configMap('base');
  const kept = annotated({ 'davit.dev/keep': 'true' });

  it('deletes kinds that are no longer in the input, in reverse phase order, and then removes them from the record', async () => {
    await stage.deployed([base, secret('s', {}), budget('b', method('replace'))]);
    expect(await stage.recordedKinds()).to.eql(['ConfigMap', 'PodDisruptionBudget', 'Secret']);
    const writes = await stage.writesDuring(() => stage.deployed([base]));
    expect(writes.filter((write) => write.startsWith('delete'))).to.eql([
      'delete poddisruptionbudgets/b',
      'delete secrets/s',
    ]);
    expect(await stage.recordedKinds()).to.eql(['ConfigMap']);
  });

  it('does not delete objects with copied ownership marks, unmanaged objects, or members of other releases', async () => {
    await stage.deployed([base, configMap('leaving')]);
    await stage.deployed([configMap('theirs')], '--release', 'other');
    const { labels, annotations } = (await stage.get(configMap('leaving'))).metadata;
    await stage.create(configMap('copy', { metadata: { labels, annotations } }));
    await stage.create(configMap('stranger'));
    await stage.deployed([base]);
    const all = ['leaving', 'copy', 'stranger', 'theirs'].map((name) => configMap(name));
    expect(await stage.survivors(all)).to.eql(['ConfigMap/copy', 'ConfigMap/stranger', 'ConfigMap/theirs']);
  });

  it('keeps an object whose API version changes', async () => {
    const scaler = (apiVersion) =>
      object(apiVersion, 'HorizontalPodAutoscaler', 'web', {
        spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' }, maxReplicas: 2 },
      });
    await stage.deployed([scaler('autoscaling/v1')], '--no-verify-result');
    const uid = await stage.uid(scaler('autoscaling/v1'));
    await stage.deployed([scaler('autoscaling/v2')], '--no-verify-result');
    expect(await stage.uid(scaler('autoscaling/v2'))).to.equal(uid);
  });

  it('later prunes objects that were skipped because of --no-prune or a missing --cluster-wide', async () => {
    const role = object('rbac.authorization.k8s.io/v1', 'ClusterRole', stage.namespace);
    await stage.deployed([base, secret('s', {}), role], '--cluster-wide');
    await stage.deployed([base, configMap('new')], '--cluster-wide', '--no-prune');
    expect(await stage.survivors([secret('s', {}), role])).to.have.length(2);
    expect(await stage.deployed([base])).to.include('Without --cluster-wide they are not pruned');
    expect(await stage.survivors([secret('s', {}), role])).to.eql([`ClusterRole/${stage.namespace}`]);
    await stage.deployed([base], '--cluster-wide');
    expect(await stage.survivors([role])).to.eql([]);
  });

  it('names the finalizer that blocks a deletion, and deletes nothing further', async () => {
    await stage.deployed([
      base,
      budget('held', { metadata: { finalizers: ['example.com/hold'] } }),
      secret('after', {}),
    ]);
    const output = exited(70, await stage.deploy([base], '--global-timeout', '1s'));
    expect(output).to.include('held by the finalizer example.com/hold').and.include('Not pruned: Secret/after');
    expect(await stage.recordedKinds()).to.include('PodDisruptionBudget');
  });

  it('checks each object again just before deleting it', async () => {
    const migration = taskPod('migrate', behaving('run'));
    await stage.deployed([base, configMap('marked-late'), secret('used-late', {}), configMap('edited')]);
    const run = stage.deploy([base, migration]);
    await run.printed('Pod/migrate created');
    await stage.patch(configMap('marked-late'), kept);
    await stage.patch(configMap('edited'), { data: { key: 'edited' } });
    await stage.create(deployment('stranger', pods({ spec: { imagePullSecrets: [{ name: 'used-late' }] } })));
    await stage.patch(migration, behaving('complete'));
    exited(0, await run);
    expect(await stage.survivors([configMap('marked-late'), secret('used-late', {}), configMap('edited')])).to.eql([
      'ConfigMap/marked-late',
      'Secret/used-late',
    ]);
  });

  describe('refuses', () => {
    it('empty input', async () => {
      await stage.deployed([base]);
      expect(await stage.refused([])).to.match(/app\.yaml.* empty/);
      const commentOnly = folderWith({ 'app.yaml': '# Nothing yet.\n' });
      expect(exited(1, await stage.davit('deploy', ['-f', commentOnly]))).to.include('The input holds no objects.');
      expect(await stage.exists(base)).to.equal(true);
    });

    it('input that shares no object with the release, other than tasks', async () => {
      await stage.deployed([base, taskPod('migrate')]);
      expect(await stage.refused([configMap('other'), taskPod('migrate')])).to.include('shares no object');
      await stage.deployed([configMap('other')], '--allow-mass-prune');
      expect(await stage.survivors([base])).to.eql([]);
    });

    it('to prune more than half of the members, if that is more than five objects', async () => {
      const many = Array.from({ length: 11 }, (_, index) => configMap(`c${index}`));
      await stage.deployed(many);
      expect(await stage.refused(many.slice(0, 5))).to.include('This would prune 6 of the 11 objects');
      expect(Object.values(await stage.deployFates(many.slice(0, 6)))).to.eql(Array(5).fill('pruned'));
    });
  });

  describe('retains until --allow-delete', () => {
    it('PVCs, and StatefulSets that would delete their PVCs', async () => {
      const stateful = (name, whenDeleted) =>
        workload('StatefulSet', name, {
          spec: { serviceName: name, persistentVolumeClaimRetentionPolicy: { whenDeleted } },
        });
      const leaving = [claim('a'), claim('b'), stateful('deletes', 'Delete'), stateful('retains', 'Retain')];
      await stage.deployed([base, ...leaving]);
      expect(await stage.deployed([base])).to.include('To allow this, pass --allow-delete PersistentVolumeClaim/a');
      expect(await stage.survivors(leaving)).to.eql([
        'PersistentVolumeClaim/a',
        'PersistentVolumeClaim/b',
        'StatefulSet/deletes',
      ]);
      expect(await stage.writesDuring(() => stage.deployed([base]))).to.eql([]);
      await stage.deployed([base], '--allow-delete', 'PersistentVolumeClaim/a', 'statefulset');
      expect(await stage.survivors(leaving)).to.eql(['PersistentVolumeClaim/b']);
    });

    it('a CRD with instances outside the release, and even with the flag if one of them is kept', async () => {
      const [crd, ours, theirs] = [widgetCrd(stage.group), widget(stage.group, 'ours'), widget(stage.group, 'theirs')];
      const consent = ['--cluster-wide', '--allow-delete', 'CustomResourceDefinition'];
      await stage.deployed([base, crd, ours], '--cluster-wide');
      await stage.create(theirs);
      expect(await stage.deployed([base], '--cluster-wide')).to.include(
        'all its instances would be deleted with it (Widget/theirs)',
      );
      await stage.patch(theirs, kept);
      await stage.deployed([base], ...consent);
      expect(await stage.survivors([ours, theirs])).to.eql(['Widget/theirs']);
      await stage.patch(theirs, { metadata: { annotations: null } });
      await stage.deployed([base], ...consent);
      expect(await stage.survivors([crd])).to.eql([]);
    });

    it('a Namespace, and even with the flag if the templates have objects in it', async () => {
      const other = namespace(`${stage.namespace}-other`);
      const inside = configMap('inside', { metadata: { namespace: other.metadata.name } });
      await stage.deployed([base, other, inside], '--cluster-wide');
      expect(await stage.deployed([base, inside], '--cluster-wide', '--allow-delete', 'Namespace')).to.include(
        'is still in the templates',
      );
      await stage.create(secret('theirs', {}, { metadata: { namespace: other.metadata.name } }));
      expect(await stage.deployed([base], '--cluster-wide')).to.match(
        /everything in it would be deleted with it \(.*Secret\/theirs/,
      );
      expect((await stage.get(other)).status.phase).to.equal('Active');
    });
  });

  it('prunes objects that were written by replace, even when no member was written by apply', async () => {
    const stays = configMap('stays', method('replace'));
    const leaving = [
      budget('web', method('replace-force')),
      widget(stage.group, 'a', {}, method('replace')),
      service('web', method('replace'), { spec: { selector: null } }),
    ];
    await stage.deployed([widgetCrd(stage.group)], '--cluster-wide', '--release', 'crds');
    await stage.deployed([stays, ...leaving]);
    await stage.deployed([stays]);
    expect(await stage.survivors([stays, ...leaving])).to.eql(['ConfigMap/stays']);
  });

  it('finds members of every kind after the record was lost, and names the kinds that it has no permission to list', async () => {
    const hidden = object('v1', 'PodTemplate', 'hidden', { template: container() });
    await stage.deployed([base, budget('forgotten'), hidden]);
    await stage.delete(configMap('davit.default'));
    const forbid = ({ path }) =>
      path.includes('/podtemplates') ? { status: 403, body: { message: 'cannot list resource' } } : undefined;
    expect(await stage.through(forbid, () => stage.deployed([base])))
      .to.include('PodDisruptionBudget/forgotten pruned')
      .and.include('members among them are not pruned: PodTemplate.');
    expect(await stage.deployFates([base], '--all-kinds')).to.eql({ 'PodTemplate/hidden': 'pruned' });
  });

  it('tears down a release whose record was lost', async () => {
    await stage.deployed([base, budget('forgotten')]);
    await stage.delete(configMap('davit.default'));
    expect(reportOf(0, await stage.davit('prune', ['--all', ...JSON_OUTPUT])).fates).to.eql({
      'ConfigMap/base': 'pruned',
      'PodDisruptionBudget/forgotten': 'pruned',
    });
    expect(await stage.exists(configMap('davit.default'))).to.equal(false);
  });

  it('neither writes nor prunes CRDs with --skip-crds', async () => {
    await stage.deployed([base, widgetCrd(stage.group)], '--cluster-wide');
    const changed = widgetCrd(stage.group, { hasStatus: true });
    expect(await stage.writesDuring(() => stage.deployed([base, changed], '--skip-crds'))).to.eql([]);
    expect(await stage.refused([configMap('wrong')], '--skip-crds', '--cluster-wide')).to.include('shares no object');
    await stage.deployed([base, secret('s', {})], '--skip-crds', '--cluster-wide');
    expect(await stage.deployFates([base], '--cluster-wide')).to.eql({
      'Secret/s': 'pruned',
      [`CustomResourceDefinition/widgets.${stage.group}`]: 'pruned',
    });
  });

  it('removes a CRD together with its only instances', async () => {
    await stage.deployed([base, widgetCrd(stage.group), widget(stage.group, 'ours')], '--cluster-wide');
    expect(await stage.deployFates([base], '--cluster-wide')).to.eql({
      'Widget/ours': 'pruned',
      [`CustomResourceDefinition/widgets.${stage.group}`]: 'pruned',
    });
    expect(await stage.survivors([widgetCrd(stage.group)])).to.eql([]);
  });

  it('lets go of objects that are kept or that another tool has taken over', async () => {
    const leaving = [
      configMap('kept', kept),
      configMap('helm-kept', annotated({ 'helm.sh/resource-policy': 'keep' })),
      configMap('taken'),
    ];
    await stage.deployed([base, ...leaving]);
    await stage.patch(configMap('taken'), { metadata: { labels: { 'kustomize.toolkit.fluxcd.io/name': 'apps' } } });
    expect(await stage.deployed([base]))
      .to.include('Flux has taken it over')
      .and.include('3 let go');
    for (const item of leaving)
      expect(JSON.stringify((await stage.get(item)).metadata)).not.to.match(/davit.dev\/(release|member)/);
  });

  it('honours a keep mark after a PUT, after an adoption, and with ignore-changes', async () => {
    const helmKept = annotated({ 'helm.sh/resource-policy': 'keep' });
    const ignored = annotated({ 'davit.dev/ignore-changes': 'true' });
    await stage.kubectl('apply -f -', [configMap('adopted', helmKept)]);
    await stage.deployed([
      base,
      configMap('adopted'),
      configMap('put', method('replace')),
      configMap('ignored', ignored),
    ]);
    await stage.patch(configMap('put'), kept);
    const changed = { data: { key: 'changed' } };
    await stage.deployed([
      base,
      configMap('adopted', changed),
      configMap('put', method('replace'), changed),
      configMap('ignored', ignored, helmKept),
    ]);
    expect(await stage.deployFates([base])).to.eql({
      'ConfigMap/adopted': 'let-go',
      'ConfigMap/put': 'let-go',
      'ConfigMap/ignored': 'let-go',
    });
  });

  it('retains a ServiceAccount whose token Secret is kept or still deployed, and otherwise prunes both', async () => {
    const account = (name) => object('v1', 'ServiceAccount', name);
    const token = (name, more?) =>
      object(
        'v1',
        'Secret',
        name,
        { type: 'kubernetes.io/service-account-token' },
        annotated({ 'kubernetes.io/service-account.name': name }),
        more,
      );
    const accounts = ['kept', 'staying', 'leaving'].map(account);
    await stage.deployed([
      ...accounts,
      token('kept', annotated({ 'davit.dev/keep': 'true' })),
      token('staying'),
      token('leaving'),
    ]);
    expect(await stage.deployFates([token('staying')])).to.eql({
      'ServiceAccount/leaving': 'pruned',
      'Secret/leaving': 'pruned',
      'Secret/kept': 'let-go',
      'ServiceAccount/kept': 'retained',
      'ServiceAccount/staying': 'retained',
    });
    expect(await stage.deployed([token('staying')])).to.include('would also delete Secret/kept');
    expect(await stage.survivors(accounts)).to.eql(['ServiceAccount/kept', 'ServiceAccount/staying']);
  });

  it('retains a ConfigMap only while a remaining workload uses it', async () => {
    const using = (name) => deployment('web', pods(container({ envFrom: [{ configMapRef: { name } }] })));
    await stage.deployed([base, configMap('v1'), using('v1'), secret('ejson-keys', {})]);
    expect(await stage.deployed([base, using('v1')])).to.include('ConfigMap/v1 retained: Deployment/web still uses it');
    expect(await stage.deployFates([base, configMap('v2'), using('v2')])).to.include({ 'ConfigMap/v1': 'pruned' });
    await stage.deployed([base]);
    expect(await stage.survivors([configMap('v1'), configMap('v2'), secret('ejson-keys', {})])).to.eql([
      'Secret/ejson-keys',
    ]);
  });

  describe('with davit prune', () => {
    it('deletes objects that left the input, and does not write the others', async () => {
      await stage.deployed([base, deployment('web'), service('web')]);
      const writes = await stage.writesDuring(async () =>
        exited(
          0,
          await stage.prune([configMap('base', { data: { key: 'new' } }), deployment('web'), taskPod('migrate')]),
        ),
      );
      expect(writes.filter((write) => !/davit\.default$|\/secrets$/.test(write))).to.eql(['delete services/web']);
    });

    it('refuses if objects of the input are missing from the cluster, as after a rename', async () => {
      await stage.deployed([base, configMap('before')]);
      expect(exited(1, await stage.prune([base, configMap('after')]))).to.include(
        'not in the cluster: ConfigMap/after',
      );
      expect(await stage.survivors([configMap('before')])).to.have.length(1);
      exited(0, await stage.prune([base, configMap('after')], '--allow-missing'));
      expect(await stage.survivors([configMap('before'), configMap('after')])).to.eql([]);
    });
  });
});
