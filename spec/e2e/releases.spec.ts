import { expect } from 'chai';
import { davit } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import {
  annotated,
  budget,
  claim,
  clusterRole,
  configMap,
  deployment,
  labelled,
  namespace,
  secret,
  taskPod,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, newStage, reportOf, type Stage } from '../support/stage.ts';

describe('a release', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  describe('with a selector', () => {
    const of = (team, name) => configMap(name, labelled({ team }));
    const all = [of('a', 'a1'), of('a', 'a2'), of('b', 'b1')];

    it('refuses objects that lack its labels', async () => {
      expect(await stage.refused(all, '--selector', 'team=a')).to.include('ConfigMap/b1: it lacks the labels team=a');
      expect(await stage.refused(all, '--selector', 'team!=a')).to.include('--selector must be');
      expect(await stage.refused(all, '--selector', 'team=c', '--selector-as-filter')).to.include(
        'No object of the input is left',
      );
    });

    for (const flags of [[], ['--release', 'shared']]) {
      it(`as a filter, deploys and prunes only what matches ${flags.join(' ')}`, async () => {
        const deploy = (objects, team) =>
          stage.deployActions(objects, '--selector', `team=${team}`, '--selector-as-filter', ...flags);
        expect(await deploy(all, 'a')).to.eql({ 'ConfigMap/a1': 'create', 'ConfigMap/a2': 'create' });
        expect(await deploy(all, 'b')).to.eql({ 'ConfigMap/b1': 'create' });
        await deploy([of('a', 'a1')], 'a');
        expect(await stage.survivors(all)).to.eql(['ConfigMap/a1', 'ConfigMap/b1']);
      });
    }

    // The name is stored in clusters, so this spec must pass unchanged in every later version of davit.
    it('is named after the selector, whatever the order of its labels', async () => {
      await stage.deployed([configMap('a', labelled({ team: 'a', app: 'Shop' }))], '--selector', 'team=a,app=Shop');
      expect((await stage.get(configMap('a'))).metadata.labels['davit.dev/release']).to.equal(
        'app-shop-team-a-80a34c86e1',
      );
    });
  });

  it('of cluster-scoped objects is deployed and pruned by global-deploy', async () => {
    const role = (name) => clusterRole(`${stage.namespace}-${name}`, labelled({ app: stage.namespace }));
    const deploy = (items, ...flags) => {
      const folder = folderWith({ 'all.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
      return davit(['global-deploy', 'sandbox', '-f', folder, '--selector', `app=${stage.namespace}`, ...flags], {
        env: { KUBECONFIG: stage.kubeconfig },
      });
    };
    expect(exited(0, await deploy([role('a'), role('b')]))).to.include('Release kube-system/global-app-');
    expect((await deploy([role('a')], '--dry-run')).stdout).to.include(`- ClusterRole/${stage.namespace}-b prune`);
    expect(reportOf(0, await deploy([role('a')], ...JSON_OUTPUT)).fates).to.eql({
      [`ClusterRole/${stage.namespace}-b`]: 'pruned',
    });
    expect(await stage.survivors([role('a'), role('b')])).to.eql([`ClusterRole/${stage.namespace}-a`]);
    expect(exited(1, await deploy([role('a'), configMap('a', labelled({ app: stage.namespace }))]))).to.include(
      'takes only cluster-scoped objects',
    );
  });

  describe('with --skip-plan-validation', () => {
    for (const scope of ['Namespaced', 'Cluster']) {
      it(`waits for a ${scope} kind that its operator installs`, async () => {
        const objects = [deployment('operator'), widget(stage.group, 'a')];
        expect(await stage.refused(objects)).to.include('--skip-plan-validation');
        const run = stage.deploy(objects, '--skip-plan-validation', '--cluster-wide', ...JSON_OUTPUT);
        await run.printed('Waiting for the server to serve Widget');
        await stage.create(widgetCrd(stage.group, {}, { spec: { scope } }));
        expect(reportOf(0, await run).actions).to.eql({ 'Deployment/operator': 'create', 'Widget/a': 'create' });
        expect(await stage.deployActions(objects, '--cluster-wide')).to.eql({
          'Deployment/operator': 'none',
          'Widget/a': 'none',
        });
        expect(await stage.deployFates([deployment('operator')], '--cluster-wide')).to.eql({ 'Widget/a': 'pruned' });
      });
    }

    it('times out if the kind is never installed', async () => {
      const result = await stage.deploy([widget(stage.group, 'a')], '--skip-plan-validation', '--global-timeout', '1s');
      expect(exited(70, result)).to.include('the server has no Widget');
    });
  });

  describe('that is torn down', () => {
    const tearDown = async (...flags) => exited(0, await stage.davit('prune', ['--all', ...flags]));
    const isActive = async () => (await stage.get(namespace(stage.namespace))).status.phase === 'Active';

    it('deletes its namespace with --allow-delete, and can be torn down twice', async () => {
      stage = await newStage({ createNamespace: false });
      const objects = [
        configMap('a'),
        claim('data'),
        deployment('web'),
        taskPod('migrate'),
        widgetCrd(stage.group),
        widget(stage.group, 'a'),
      ];
      const flags = ['--create-namespace', '--cluster-wide'];
      expect(await stage.planned(objects, ...flags)).to.include(`+ Namespace/${stage.namespace} create`);
      await stage.deployed(objects, ...flags);
      expect(await stage.deployed(objects, ...flags)).not.to.include('Namespace/');

      const consent = ['--cluster-wide', '--allow-delete', 'Namespace', 'PersistentVolumeClaim'];
      expect(await tearDown(...consent))
        .to.include(`Namespace/${stage.namespace} pruned`)
        .and.not.include('[WARN]');
      expect(await stage.exists(namespace(stage.namespace))).to.equal(false);
      await tearDown(...consent);
    });

    it('keeps the namespace without --allow-delete, and keeps the record only while something is retained', async () => {
      await stage.deployed([configMap('a'), budget('b'), claim('data')]);
      expect(reportOf(0, await stage.davit('prune', ['--all', ...JSON_OUTPUT])).fates).to.eql({
        'ConfigMap/a': 'pruned',
        'PodDisruptionBudget/b': 'pruned',
        'PersistentVolumeClaim/data': 'retained',
      });
      expect(await stage.recordedKinds()).to.eql(['PersistentVolumeClaim']);
      await tearDown('--allow-delete', 'PersistentVolumeClaim');
      expect(await stage.exists(configMap('davit.default'))).to.equal(false);
      expect(await isActive()).to.equal(true);
    });

    it('keeps the namespace if the release does not exist, or if it holds another release or a kept object', async () => {
      const consent = ['--allow-delete', 'Namespace'];
      expect(await tearDown(...consent)).to.include('There is no release');
      await stage.deployed([configMap('a')]);
      await stage.deployed([secret('theirs', {}, annotated({ 'davit.dev/keep': 'false' }))], '--release', 'other');
      expect(await tearDown(...consent)).to.include('would also delete Secret/theirs');
      expect(await stage.recordedKinds(), 'the record stays, so that the teardown can be retried').to.eql([]);
      await stage.patch(secret('theirs', {}), annotated({ 'davit.dev/keep': 'true' }));
      expect(await tearDown('--release', 'other', ...consent)).to.include('is marked davit.dev/keep');
      expect(await isActive()).to.equal(true);
    });

    it('keeps the namespace while the record still tracks objects outside it', async () => {
      await stage.deployed([configMap('a'), clusterRole(stage.namespace)], '--cluster-wide');
      expect(await tearDown('--allow-delete', 'Namespace')).to.include('some of the release remains');
      expect(await stage.recordedKinds()).to.eql(['ClusterRole']);
    });

    it('needs --all, without -f', async () => {
      for (const flags of [[], ['--all', '-f', 'templates']])
        expect(exited(1, await stage.davit('prune', flags))).to.include('Give either -f');
    });
  });
});
