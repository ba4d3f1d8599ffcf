import { expect } from 'chai';
import { davit } from '../support/cli.ts';
import {
  configMap,
  container,
  deployment,
  namespace,
  object,
  pods,
  secret,
  service,
  taskPod,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('validation', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  it("reports all the server's rejections together, with file and line, before any write", async () => {
    const twice = [{ name: 'A' }, { name: 'A', valeu: '1' }];
    const output = await stage.refused([
      configMap('fine'),
      deployment('typo', { spec: { replica: 2 } }),
      deployment('number', pods(container({ env: [{ name: 'PORT', value: 8080 }] }))),
      deployment('twice', pods(container({ env: twice }))),
      service('range', { spec: { ports: [{ port: 70000 }] } }),
    ]);
    expect(output).to.include('app.yaml:4: Deployment/typo: spec.replica is not a field of this kind.');
    expect(output).to.match(/app.yaml:6: Deployment\/number: .*env\[name="PORT"\]\.value must be a string/);
    expect(output).to.match(/app.yaml:8: Deployment\/twice: .*valeu/);
    expect(output).to.match(/app.yaml:10: Service\/range: spec.ports\[0\].port: .*between 1 and 65535/);
  });

  it('refuses a change to an immutable field, and deletes nothing', async () => {
    await stage.deployed([deployment('web')]);
    const labels = { app: 'web', tier: 'front' };
    const output = await stage.refused([
      deployment('web', { spec: { selector: { matchLabels: labels } } }, pods({ metadata: { labels } })),
    ]);
    expect(output).to.include("Deployment/web: spec.selector.matchLabels.tier can't be changed on a live object.");
    expect(output).to.include('davit.dev/deploy-method: replace-force');
  });

  it('refuses objects outside the namespace without --cluster-wide', async () => {
    const output = await stage.refused([namespace('other'), configMap('a', { metadata: { namespace: 'elsewhere' } })]);
    expect(output).to.include('Namespace/other: it is cluster-scoped').and.include('it is in the namespace elsewhere');
  });

  it('refuses an unknown kind, an unserved version, a duplicate and the name of a record', async () => {
    const output = await stage.refused([
      widget('nowhere.example.com', 'a'),
      { ...deployment('old'), apiVersion: 'extensions/v1beta1' },
      configMap('twin'),
      configMap('twin', { metadata: { namespace: stage.namespace } }),
      configMap('davit.default'),
    ]);
    expect(output).to.include('the server has no Widget in nowhere.example.com/v1');
    expect(output).to.include('no Deployment in extensions/v1beta1. Use apps/v1.');
    expect(output).to.match(/app.yaml:8: ConfigMap\/twin: it is also defined at .*app.yaml:6/);
    expect(output).to.include('are reserved for release records');
  });

  it('validates other objects while it defers the instances of a new CRD', async () => {
    const { group } = stage;
    const output = await stage.refused(
      [widgetCrd(group), widget(group, 'a'), deployment('typo', { spec: { replica: 2 } })],
      '--cluster-wide',
    );
    expect(output).to.include('Deployment/typo').and.not.include('Widget/a');
  });

  it('validates a deferred object before any other of its phase is written', async () => {
    const account = object('v1', 'ServiceAccount', 'runner');
    const usingAccount = { spec: { serviceAccountName: 'runner' } };
    const invalid = taskPod('invalid', usingAccount, container({ name: 'Not Valid' }));
    const output = exited(1, await stage.deploy([account, taskPod('valid', usingAccount), invalid]));
    expect(output).to.match(/Pod\/invalid failed: spec.containers\[0\].name/);
    expect(await stage.exists(account)).to.equal(true);
    expect(await stage.list('v1', 'Pod')).to.eql([]);
  });

  it('defers a pod whose priority class is new', async () => {
    const priority = object('scheduling.k8s.io/v1', 'PriorityClass', stage.namespace, { value: 5 });
    await stage.deployed(
      [priority, taskPod('urgent', { spec: { priorityClassName: stage.namespace } })],
      '--cluster-wide',
    );
    expect((await stage.get(taskPod('urgent'))).spec.priority).to.equal(5);
  });

  it("never prints a Secret's value in a validation error", async () => {
    const output = await stage.refused([
      secret('db', { password: 'correct horse!' }),
      secret('typed', { '.dockerconfigjson': 'battery staple' }, { type: 'kubernetes.io/dockerconfigjson' }),
      configMap('echo', { metadata: { labels: { copy: 'correct horse!' } } }),
    ]);
    expect(output).to.include('Secret/typed').and.include('Invalid value: "[redacted]"');
    expect(output).not.to.match(/correct horse|battery staple|Y29ycmVjdCBob3JzZSE/);
  });

  it('suggests an existing context for a mistyped one, and never guesses a cluster', async () => {
    const args = ['deploy', stage.namespace, 'sandbax', '-f', 'templates'];
    expect(exited(1, await davit(args, { env: { KUBECONFIG: stage.kubeconfig } }))).to.include(
      'no context called sandbax. Did you mean sandbox?',
    );
    expect(exited(1, await davit(args))).to.include('There is no kubeconfig at /dev/null');
  });

  it('refuses to prune in a protected namespace', async () => {
    const output = await stage.refused([configMap('a')], '--protected-namespaces', stage.namespace);
    expect(output).to.include(`protected namespace ${stage.namespace}`);
    await stage.deployed([configMap('a')], '--protected-namespaces', stage.namespace, '--no-prune');
  });
});
