import { expect } from 'chai';
import { load } from 'js-yaml';
import { eventually } from '../../sandbox/eventually.ts';
import * as make from '../../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../../support/stage.ts';
import { codeIn, example, tableOf } from '../manual.ts';

const page = 'docs/reference/access.md';
const RBAC = 'rbac.authorization.k8s.io';
const GROUPS = {
  ...Object.fromEntries(
    ['resourcequotas', 'limitranges', 'namespaces', 'podtemplates', 'nodes'].map((name) => [name, '']),
  ),
  roles: RBAC,
  rolebindings: RBAC,
  customresourcedefinitions: 'apiextensions.k8s.io',
  storageclasses: 'storage.k8s.io',
};

const defaultBackend = { service: { name: 'web', port: { number: 80 } } };
const appWith = (change?) => [
  make.configMap('settings'),
  make.secret('db', { password: 'hunter22' }),
  make.object('v1', 'ServiceAccount', 'app'),
  make.service('web'),
  make.object('networking.k8s.io/v1', 'Ingress', 'web', { spec: { defaultBackend } }),
  make.taskPod('migrate'),
  make.job('seed'),
  make.deployment('web', { spec: { replicas: 1 } }, change),
];
const crashing = make.pods(make.behaving('crash', { logs: 'no database' }));
const podTemplate = make.object('v1', 'PodTemplate', 'tasks', { template: make.container({ name: 'task-runner' }) });

/** Returns the permissions that a request needs, as `verb resource`. Discovery and reading the Namespace need none. */
function rightsFor({ verb, uri, code }) {
  const [, resource, subresource = ''] = /\/namespaces\/[^/]+\/(\w+)(?:\/[^/?]+(\/\w+)?)?/.exec(uri) ?? [];
  const verbs = verb === 'patch' && code === 201 ? ['patch', 'create'] : [verb];
  // When it has permission, davit reads more kinds than it needs.
  return resource && code !== 403 ? verbs.map((each) => `${each} ${resource}${subresource}`) : [];
}

const rightsIn = ({ rules }) =>
  rules.flatMap(({ resources, verbs }) => resources.flatMap((resource) => verbs.map((verb) => `${verb} ${resource}`)));

describe(page, () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const [refusal, roleText] = [example(page, 'cannot list'), example(page, 'kind: Role')];
  const role = () => load(roleText());

  async function isAllowed(verb, resource, group = '') {
    const spec = { user: 'deployer', resourceAttributes: { namespace: stage.namespace, verb, resource, group } };
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    return (await stage.sandbox.request('POST', path, { spec })).body.status.allowed;
  }

  /** Grants more permissions to the user that davit runs as. */
  async function grant(name, rules) {
    await stage.create(make.object(`${RBAC}/v1`, 'Role', name, { rules }));
    await stage.create(make.binding(name, 'Role', name));
    const [{ verbs, resources, apiGroups }] = rules;
    await eventually(async () => expect(await isAllowed(verbs[0], resources[0], apiGroups[0])).to.equal(true));
    stage.kubeconfig = stage.sandbox.kubeconfigFor({ user: 'deployer' });
  }

  describe('the minimal Role', () => {
    it('grants exactly what it takes to deploy, verify, diagnose and prune', async () => {
      await grant('davit', role().rules);
      const earlier = (await stage.sandbox.auditLog()).length;
      const used = async () => new Set((await stage.sandbox.auditLog()).slice(earlier).flatMap(rightsFor));

      await stage.deployed(appWith());
      // An object is read by its name only if it exists outside the release.
      exited(0, await stage.plan(appWith(), '--release', 'other', '--adopt'));
      expect(exited(1, await stage.deploy(appWith(crashing), '--failure-grace=0s'))).to.include('| no database');

      // davit watches a deletion only if it is not immediate.
      const [configmaps, secrets, serviceaccounts, services, ingresses] = appWith();
      const slow = Object.entries({ configmaps, secrets, serviceaccounts, services, ingresses });
      const hold = (object, finalizers) => stage.patch(object, { metadata: { finalizers } });
      await Promise.all(slow.map(([, object]) => hold(object, ['example.com/slow'])));
      const teardown = stage.davit('prune', ['--all']);
      const releases = slow.map(async ([resource, object]) => {
        await eventually(async () => expect(await used()).to.include(`watch ${resource}`));
        await hold(object, null);
      });
      await Promise.all(releases);
      exited(0, await teardown);

      expect(await stage.survivors(appWith())).to.eql([]);
      expect(await used()).to.eql(new Set(rightsIn(role())));
    });

    it('needs no write access to pods without tasks, and needs update for the method replace', async () => {
      const [core, ...others] = role().rules;
      const withoutPods = { ...core, resources: core.resources.filter((resource) => resource !== 'pods') };
      await grant('davit', [withoutPods, ...others, { ...core, resources: ['pods'], verbs: ['list', 'watch'] }]);
      const replaced = (key) => make.configMap('settings', make.method('replace'), { data: { key } });
      const failed = await stage.deploy([replaced('old'), make.deployment('web', crashing)], '--failure-grace=0s');
      expect(exited(1, failed)).to.include('| no database');
      expect(await stage.refused([replaced('new')])).to.include('cannot update resource "configmaps"');
    });

    it('is enough to roll back and restart, and needs one more permission for davit run', async () => {
      await Promise.all([grant('davit', role().rules), stage.create(podTemplate)]);
      await stage.deployed([make.deployment('web')]);
      const failing = [make.deployment('web', crashing), make.configMap('new')];
      const { stdout } = await stage.deploy(failing, '--failure-grace=0s', '--rollback-on-failure', '--output=json');
      expect(JSON.parse(stdout).outcome.rollback.map(({ fate }) => fate)).to.have.members(['restored', 'removed']);
      exited(0, await stage.davit('restart', ['--deployments', 'web']));

      expect(exited(1, await stage.davit('run', ['-f', 'tasks']))).to.include('cannot get resource "podtemplates"');
      await grant('run', [{ apiGroups: [''], resources: ['podtemplates'], verbs: ['get'] }]);
      expect(exited(0, await stage.davit('run', ['-f', 'tasks']))).to.include('task-runner |');
    });

    it('restarts StatefulSets and DaemonSets with watch and patch on them', async () => {
      const onDelete = { spec: { updateStrategy: { type: 'OnDelete' } } };
      await stage.deployed([make.workload('StatefulSet', 'db', onDelete), make.workload('DaemonSet', 'agent')]);
      await grant('davit', role().rules);
      await grant('sets', [
        { apiGroups: ['apps'], resources: ['statefulsets', 'daemonsets'], verbs: ['watch', 'patch'] },
      ]);
      const output = exited(0, await stage.davit('restart', ['--statefulsets', 'db', '--daemonsets', 'agent']));
      expect(output).to.include('StatefulSet/db ready').and.include('DaemonSet/agent ready');
    });

    it('allows status and an unvalidated plan with only its read verbs', async () => {
      await stage.deployed(appWith());
      const reading = role().rules.map((rule) => ({
        ...rule,
        verbs: rule.verbs.filter((verb) => /get|list|watch/.test(verb)),
      }));
      await grant(
        'reader',
        reading.filter(({ verbs }) => verbs.length > 0),
      );

      const { release } = JSON.parse((await stage.davit('status', ['--output=json'])).stdout);
      expect([release.members.map(({ health }) => health), release.unchecked]).to.eql([
        appWith().map(() => 'ready'),
        [],
      ]);
      expect(await stage.planned(appWith({ spec: { replicas: 2 } })))
        .to.include('+ spec.replicas: 2')
        .and.match(/not validated/i);
    });
  });

  describe('the built-in role', () => {
    async function signInWith(name) {
      await stage.signInWith(name);
      await eventually(async () => expect(await isAllowed('list', 'pods')).to.equal(true));
    }

    it('view allows plan and status, except for Secrets', async () => {
      await stage.deployed([make.configMap('settings'), make.secret('db', {})]);
      await signInWith('view');
      const plan = await stage.planned([make.configMap('settings', { data: { key: 'new' } }), make.secret('db', {})]);
      expect(plan).to.include('+ data.key: new').and.include("Can't check Secret/db");
      expect((await stage.davit('status', [])).stdout)
        .to.include("Can't list Secret")
        .and.include('1 ready');
    });

    it('edit has all that the minimal Role has, for the other usual kinds too', async () => {
      const [{ verbs }] = role().rules;
      const others = {
        apps: ['statefulsets', 'daemonsets'],
        policy: ['poddisruptionbudgets'],
        autoscaling: ['horizontalpodautoscalers'],
        '': ['persistentvolumeclaims'],
      };
      const rules = Object.entries(others).map(([group, resources]) => ({ apiGroups: [group], resources, verbs }));
      await signInWith('edit');
      // The API server does not let users grant permissions that they lack.
      await grant('granter', [{ apiGroups: [RBAC], resources: ['roles'], verbs: ['get', 'list', 'create', 'patch'] }]);
      await stage.deployed([{ ...role(), rules: [...role().rules, ...rules] }]);
    });

    it('edit lacks the permissions in the table, and the error names the missing one', async () => {
      await signInWith('edit');
      const rights = tableOf(page, 'Right').flatMap(([cell]) => codeIn(cell));
      for (const [verb, resource] of rights.map((right) => right.split(' '))) {
        expect(GROUPS).to.have.property(resource);
        expect(await isAllowed(verb, resource, GROUPS[resource]), `${verb} ${resource}`).to.equal(false);
      }
      expect(await stage.refused([make.binding('more', 'ClusterRole', 'view')])).to.include(refusal().trim());
    });

    it('edit deploys without permission to read Nodes, StorageClasses or CRDs', async () => {
      const conditions = make.annotated({ 'davit.dev/rollout-conditions': 'true' });
      await stage.create(make.widgetCrd(stage.group, {}, conditions));
      await eventually(() => stage.kubectl(`get widgets.${stage.group}`));
      await signInWith('edit');
      await grant('widgets', [{ ...role().rules[0], apiGroups: [stage.group], resources: ['widgets'] }]);

      const objects = [make.workload('DaemonSet', 'agent'), make.claim('data'), make.widget(stage.group, 'a')];
      const { outcome, warnings } = JSON.parse((await stage.deploy(objects, '--output=json')).stdout);
      expect(Object.fromEntries(outcome.objects.map(({ id, verdict }) => [id.kind, verdict]))).to.eql({
        DaemonSet: 'ready',
        PersistentVolumeClaim: 'unverified',
        Widget: 'unverified',
      });
      expect(warnings.join()).to.match(/rollout conditions/);
    });
  });
});
