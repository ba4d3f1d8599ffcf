import { expect } from 'chai';
import { davit } from '../support/cli.ts';
import {
  annotated,
  autoscaler,
  budget,
  configMap,
  container,
  deployment,
  job,
  method,
  namespace,
  object,
  pods,
  secret,
  service,
  widget,
  widgetCrd,
  workload,
} from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, newStage, reportOf, type Stage } from '../support/stage.ts';

describe('davit deploy', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  it('deploys the example app, and prunes what its second version drops', async () => {
    const deploy = async (...flags) => {
      const args = ['deploy', stage.namespace, 'sandbox', '-f', 'templates', '--cluster-wide', ...flags];
      const result = await davit(args, { env: { KUBECONFIG: stage.kubeconfig } });
      expect(result.stdout).to.equal('');
      return exited(0, result);
    };
    expect(await deploy('--current-sha', '1234e56')).to.include('11 created');
    const output = await deploy('--current-sha', '0123456', '--bindings', 'disruption_budget=false,promotion=false');

    expect(output).to.include('PodDisruptionBudget/web pruned').and.include('Promotion/winter-sale pruned');
    expect(await stage.exists(budget('web'))).to.equal(false);
    expect(await stage.list('shop.example.com/v1', 'Promotion')).to.eql([]);
    expect((await stage.get(configMap('shop-version'))).data).to.eql({ sha: '0123456' });
    expect((await stage.get(deployment('web'))).spec.template.spec.containers[0].image).to.equal(
      'example.com/shop:0123456',
    );
    // The app's CRD is cluster-scoped, so remove it before other specs use the cluster.
    exited(0, await stage.davit('prune', ['--all', '--cluster-wide']));
  });

  it('reads manifests from stdin', async () => {
    const stdin = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: piped}\ndata: {text: "{{ not rendered }}"}';
    exited(
      0,
      await davit(['deploy', stage.namespace, 'sandbox', '-f', '-'], { stdin, env: { KUBECONFIG: stage.kubeconfig } }),
    );
    expect((await stage.get(configMap('piped'))).data).to.eql({ text: '{{ not rendered }}' });
  });

  it('makes no write, no dry run and one list request per kind when nothing changed', async () => {
    const app = (name) => [
      configMap(name),
      secret(name, { password: 'hunter22' }),
      deployment(
        name,
        { spec: { replicas: 2 } },
        pods(container({ ports: [{ containerPort: 80 }], resources: { requests: { cpu: 0.25 } } })),
      ),
      service(name),
      budget(name),
      job(name),
    ];
    const objects = ['a', 'b', 'c'].flatMap(app);
    await stage.deployed(objects);
    const requests = await stage.requestsDuring(() => stage.deployed(objects));
    expect(requests.filter(({ verb }) => verb !== 'get' && verb !== 'list')).to.eql([]);
    expect(requests.filter(({ verb }) => verb === 'list')).to.have.length(8); // The six kinds, autoscalers and pods.
  });

  it('writes only what changed', async () => {
    await stage.deployed([configMap('a'), configMap('b')]);
    const writes = await stage.writesDuring(() =>
      stage.deployed([configMap('a'), configMap('b', { data: { key: 'new' } })]),
    );
    const record = 'update configmaps/davit.default';
    expect(writes).to.have.members([record, 'patch configmaps/b', `create ${stage.namespace}/secrets`, record]);
  });

  it('sends every field and character as the template has it', async () => {
    const text = 'del \x7f, next line \x85, separator \u2028, mark \ufeff, emoji 🚢, tab \t, slash /';
    const ingress = [{ from: [{ podSelector: { matchLabels: { app: 'web' } } }] }];
    const policy = object('networking.k8s.io/v1', 'NetworkPolicy', 'only-web', { spec: { podSelector: {}, ingress } });
    await stage.deployed([policy, configMap('text', { data: { key: '@' } })]);
    expect((await stage.get(policy)).spec.ingress).to.eql(ingress);

    const escaped = JSON.stringify(text).replaceAll(
      /[\x7f-\uffff]/g,
      (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`,
    );
    const stdin = JSON.stringify([policy, configMap('text', { data: { key: '@' } })]).replace('"@"', escaped);
    const list = `{"apiVersion": "v1", "kind": "List", "items": ${stdin}}`;
    exited(
      0,
      await davit(['deploy', stage.namespace, 'sandbox', '-f', '-'], {
        stdin: list,
        env: { KUBECONFIG: stage.kubeconfig },
      }),
    );
    expect((await stage.get(configMap('text'))).data.key).to.equal(text);
  });

  describe('drift', () => {
    it('reverts an edit, a removed field and a scaling, and names who made the edit', async () => {
      const objects = [configMap('edited'), configMap('emptied'), deployment('web', { spec: { replicas: 2 } })];
      await stage.deployed(objects);
      await stage.patch(configMap('edited'), { data: { key: 'by hand' } });
      await stage.patch(configMap('emptied'), { data: null });
      await stage.kubectl('scale deployment web --replicas 1');

      const output = await stage.deployed(objects);
      expect(output).to.include('ConfigMap/edited updated undoing an edit by someone to data');
      expect((await stage.get(configMap('edited'))).data).to.eql({ key: 'value' });
      expect((await stage.get(configMap('emptied'))).data).to.eql({ key: 'value' });
      expect((await stage.get(deployment('web'))).spec.replicas).to.equal(2);
    });

    it('reverts an edit to the only field of a map, or to the only item of a list', async () => {
      const web = deployment(
        'web',
        pods(container({ env: [{ name: 'A', value: '1' }], resources: { limits: { cpu: '1' } } })),
      );
      await stage.deployed([web]);
      for (const command of [
        'set env deployment web A=2',
        'set env deployment web A-',
        'set resources deployment web --limits cpu=2',
      ]) {
        await stage.kubectl(command);
        await stage.deployed([web]);
        const [{ env, resources }] = (await stage.get(web)).spec.template.spec.containers;
        expect({ env, resources }, command).to.eql({
          env: [{ name: 'A', value: '1' }],
          resources: { limits: { cpu: '1' } },
        });
      }
    });

    it('reverts an edit to a selector that is empty in the template', async () => {
      const policy = object('networking.k8s.io/v1', 'NetworkPolicy', 'deny-all', { spec: { podSelector: {} } });
      await stage.deployed([policy]);
      await stage.patch(policy, { spec: { podSelector: { matchLabels: { app: 'none' } } } });
      await stage.deployed([policy]);
      expect((await stage.get(policy)).spec.podSelector).to.eql({});
    });

    it('ignores fields that others add, and empty values that the server does not store', async () => {
      const objects = [configMap('a'), deployment('web', pods(container({ env: [], resources: {}, args: null })))];
      await stage.deployed(objects);
      await stage.patch(configMap('a'), { data: { added: 'by hand' } });
      expect(await stage.writesDuring(() => stage.deployed(objects))).to.eql([]);
    });

    it('recreates an object that was deleted', async () => {
      await stage.deployed([configMap('a'), configMap('b')]);
      await stage.delete(configMap('a'));
      await stage.deployed([configMap('a'), configMap('b')]);
      expect(await stage.exists(configMap('a'))).to.equal(true);
    });
  });

  describe('fields that are removed from a template', () => {
    it('removes a key dropped from stringData', async () => {
      await stage.deployed([secret('db', { user: 'shop', password: 'hunter22' })]);
      await stage.deployed([secret('db', { user: 'shop' })]);
      expect((await stage.get(secret('db', {}))).data).to.eql({ user: 'c2hvcA==' });
    });

    it('removes serviceAccountName together with its alias serviceAccount', async () => {
      const account = object('v1', 'ServiceAccount', 'web');
      await stage.deployed([account, deployment('web', pods({ spec: { serviceAccountName: 'web' } }))]);
      await stage.deployed([account, deployment('web')]);
      expect((await stage.get(deployment('web'))).spec.template.spec).not.to.have.any.keys(
        'serviceAccountName',
        'serviceAccount',
      );
    });

    it('keeps the live replicas when the template no longer sets them', async () => {
      await stage.deployed([deployment('web', { spec: { replicas: 3 } })]);
      await stage.deployed([deployment('web')]);
      expect((await stage.get(deployment('web'))).spec.replicas).to.equal(3);
    });

    it('switches to a strategy that has no rolling update', async () => {
      const stateful = (more?) => workload('StatefulSet', 'db', { spec: { serviceName: 'db' } }, more);
      await stage.deployed([deployment('web'), stateful()]);
      await stage.deployed([
        deployment('web', { spec: { strategy: { type: 'Recreate' } } }),
        stateful({ spec: { updateStrategy: { type: 'OnDelete' } } }),
      ]);
      expect((await stage.get(deployment('web'))).spec.strategy).to.eql({ type: 'Recreate' });
      expect((await stage.get(stateful())).spec.updateStrategy).to.eql({ type: 'OnDelete' });
    });
  });

  describe('an autoscaled workload', () => {
    const web = (image) => deployment('web', { spec: { replicas: 2 } }, pods(container({ image })));
    const replicas = async () => (await stage.get(deployment('web'))).spec.replicas;

    it("starts with the template's replicas, and then keeps the live replicas", async () => {
      await stage.deployed([web('app:1'), autoscaler('web')]);
      await stage.deployed([web('app:2'), autoscaler('web')]);
      expect(await replicas()).to.equal(2);

      await stage.kubectl('scale deployment web --replicas 4');
      expect(await stage.writesDuring(() => stage.deployed([web('app:2'), autoscaler('web')]))).to.eql([]);
      await stage.deployed([web('app:3'), autoscaler('web')]);
      expect(await replicas()).to.equal(4);

      await stage.deployed([web('app:3')]);
      expect(await replicas()).to.equal(2);
    });

    it('keeps the live replicas when replace-force recreates it, including on adoption', async () => {
      const tier = (name) => ({
        spec: { selector: { matchLabels: { tier: name } }, template: { metadata: { labels: { tier: name } } } },
      });
      await stage.create(deployment('web', { spec: { replicas: 4 } }));
      for (const name of ['adopted', 'changed']) {
        const uid = await stage.uid(deployment('web'));
        const forced = deployment('web', { spec: { replicas: 2 } }, tier(name), method('replace-force'));
        await stage.deployed([forced, autoscaler('web')]);
        expect([await replicas(), (await stage.uid(forced)) === uid]).to.eql([4, false]);
      }
    });

    it('keeps the live replicas when the autoscaler is not in the templates', async () => {
      await stage.deployed([web('app:1')]);
      await stage.create(autoscaler('web'));
      await stage.kubectl('scale deployment web --replicas 3');
      await stage.deployed([web('app:2')]);
      expect(await replicas()).to.equal(3);
    });
  });

  describe('custom resources', () => {
    it('deploys a CRD with its instances, and applies changes inside arrays and maps exactly', async () => {
      const { group } = stage;
      const deploy = (spec) => stage.deployed([widget(group, 'a', spec), widgetCrd(group)], '--cluster-wide');
      await deploy({ list: [{ a: 1, b: 2 }, { c: 3 }], map: { x: 1, y: { z: 2 } } });
      const changed = { list: [{ a: 1 }], map: { y: { w: false } } };
      await deploy(changed);
      expect((await stage.get(widget(group, 'a'))).spec).to.eql(changed);
    });

    it('repairs the only field of a map that no schema describes', async () => {
      const subject = widget(stage.group, 'a', { db: { host: 'a' } });
      await stage.deployed([widgetCrd(stage.group), subject], '--cluster-wide');
      await stage.patch(subject, { spec: { db: { host: 'by hand' } } });
      await stage.deployed([widgetCrd(stage.group), subject], '--cluster-wide');
      expect((await stage.get(subject)).spec).to.eql({ db: { host: 'a' } });
    });

    it('prunes an instance while its CRD stops serving the version that it was written in', async () => {
      const crd = widgetCrd(stage.group);
      const [v1] = crd.spec.versions;
      const versions = [
        { ...v1, served: false, storage: false },
        { ...v1, name: 'v2' },
      ];
      await stage.deployed([crd, widget(stage.group, 'a')], '--cluster-wide');
      await stage.deployed([widgetCrd(stage.group, {}, { spec: { versions } })], '--cluster-wide');
      expect(await stage.list(`${stage.group}/v2`, 'Widget')).to.eql([]);
    });

    it('recreates a terminating CRD and its instances', async () => {
      const objects = [widgetCrd(stage.group), widget(stage.group, 'a')];
      await stage.deployed(objects, '--cluster-wide');
      await stage.patch(objects[1], { metadata: { finalizers: ['example.com/hold'] } });
      await stage.delete(objects[0]);
      const run = stage.deploy(objects, '--cluster-wide', ...JSON_OUTPUT);
      await run.printed('Phase 10');
      await stage.patch(objects[1], { metadata: { finalizers: null } });
      expect(reportOf(0, await run).actions).to.eql({
        [`CustomResourceDefinition/widgets.${stage.group}`]: 'create',
        'Widget/a': 'create',
      });
    });

    it('adds a field to a CRD and uses it in the same run', async () => {
      const { group } = stage;
      const crd = (...fields) =>
        widgetCrd(group, {
          spec: { type: 'object', properties: Object.fromEntries(fields.map((name) => [name, { type: 'integer' }])) },
        });
      await stage.deployed([crd('old'), widget(group, 'a', { old: 1 })], '--cluster-wide');
      await stage.deployed([crd('old', 'added'), widget(group, 'a', { old: 1, added: 2 })], '--cluster-wide');
      expect((await stage.get(widget(group, 'a'))).spec).to.eql({ old: 1, added: 2 });
    });
  });

  it('creates its own namespace when the input has it', async () => {
    const empty = await newStage({ createNamespace: false });
    expect(await empty.refused([configMap('a')])).to.include(`The namespace ${empty.namespace} does not exist`);
    await empty.deployed([job('first'), configMap('a'), namespace(empty.namespace)], '--cluster-wide');
    expect(await empty.recordedKinds()).to.eql(['ConfigMap', 'Job', 'Namespace']);
  });

  it("creates an object with ignore-changes, and afterwards updates only davit's annotations", async () => {
    const ignored = annotated({ 'davit.dev/ignore-changes': 'true' });
    const changed = configMap('seed', ignored, { data: { key: 'changed' } });
    await stage.deployed([configMap('seed', ignored)]);
    await stage.patch(changed, { data: { key: 'by hand' } });
    expect(await stage.writesDuring(() => stage.deployed([changed]))).to.eql([]);

    await stage.deployed([configMap('seed', ignored, annotated({ 'davit.dev/keep': 'true' }))]);
    const { data, metadata } = await stage.get(changed);
    expect(data).to.eql({ key: 'by hand' });
    expect(metadata.annotations['davit.dev/keep']).to.equal('true');

    await stage.deployed([configMap('seed')]);
    expect((await stage.get(changed)).data).to.eql({ key: 'value' });
    expect((await stage.get(changed)).metadata.annotations).to.have.all.keys(
      'davit.dev/member',
      'davit.dev/digest',
      'davit.dev/fields',
    );
  });
});
