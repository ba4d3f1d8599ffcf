import { expect } from 'chai';
import type { Intercept } from '../sandbox/proxy.ts';
import {
  binding,
  budget,
  configMap,
  deployment,
  job,
  method,
  object,
  secret,
  service,
  taskPod,
} from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('with limited access to the cluster', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const rbac = 'rbac.authorization.k8s.io';

  it('deploys, verifies and prunes with the edit role alone', async () => {
    await stage.signInWith('edit');
    const app = [deployment('web', { spec: { replicas: 2 } }), service('web')];
    await stage.deployed([...app, configMap('a'), secret('a', {}), budget('web'), job('once'), taskPod('migrate')]);
    expect(await stage.deployFates(app)).to.eql({
      'ConfigMap/a': 'pruned',
      'Secret/a': 'pruned',
      'PodDisruptionBudget/web': 'pruned',
      'Job/once': 'pruned',
      'Pod/migrate': 'pruned',
    });
    expect(exited(1, await stage.deploy([...app, binding('more', 'ClusterRole', 'view')]))).to.include(
      'cannot list resource "rolebindings"',
    );
  });

  it('creates a RoleBinding to a Role that is created in the same phase', async () => {
    await stage.signInWith('admin');
    const role = object(`${rbac}/v1`, 'Role', 'reader', {
      rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }],
    });
    expect(await stage.deployActions([binding('reader', 'Role', 'reader'), role])).to.eql({
      'Role/reader': 'create',
      'RoleBinding/reader': 'create',
    });
  });

  it('does not delete an object for replace-force without permission to create it again', async () => {
    const forced = (value) => secret('a', { value }, method('replace-force'));
    await stage.deployed([forced('one')]);
    const forbid: Intercept = (request) =>
      request.method === 'PATCH'
        ? { status: 403, headers: { 'content-type': 'application/json' }, body: '{"message":"cannot patch resource"}' }
        : undefined;
    expect(await stage.through(forbid, () => stage.refused([forced('two')]))).to.include('cannot patch');
  });

  for (const [plural, message] of [
    ['secrets', 'The prune is incomplete'],
    ['pods', "can't tell whether it is safe to delete"],
  ]) {
    it(`reports an incomplete prune when it can't list ${plural}, and finishes it next time`, async () => {
      await stage.deployed([configMap('base'), secret('leaving', {})]);
      const forbid: Intercept = ({ path }) => (path.includes(`/${plural}?`) ? { status: 403 } : undefined);
      expect(
        exited(1, await stage.through(forbid, () => stage.deploy([configMap('base', { data: { key: 'new' } })]))),
      ).to.include(message);
      expect(await stage.deployFates([configMap('base')])).to.eql({ 'Secret/leaving': 'pruned' });
    });
  }

  it('retries after throttling, a 503 and dropped connections', async () => {
    const faults = {
      'GET deployments': { status: 429 },
      'PATCH web': 'reset',
      'POST configmaps': { status: 503 },
      'WATCH deployments': 'reset',
    };
    const once: Intercept = ({ method: verb, path }) => {
      const key = `${path.includes('watch=true') ? 'WATCH' : verb} ${path.split('?')[0].split('/').at(-1)}`;
      const fault = faults[key];
      delete faults[key];
      return fault;
    };
    expect(await stage.through(once, () => stage.deployVerdicts([deployment('web')]))).to.eql({
      'Deployment/web': 'ready',
    });
    expect(faults).to.eql({});
  });
});
