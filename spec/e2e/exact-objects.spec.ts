import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import * as make from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, newStage, reportOf, type Stage } from '../support/stage.ts';

const { annotated, claim, configMap, container, deployment, job, pods, secret, service, widget } = make;
const web = (fields = {}, ...more) => deployment('web', { spec: { replicas: 0 } }, pods(container(fields)), ...more);
const env = (...pairs) => ({ env: pairs.map((pair) => ({ name: pair[0], value: pair.slice(1) })) });
const unselected = annotated({ 'davit.dev/skip-endpoint-validation': 'true' });

describe('the live objects after a deploy', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const settled = (objects) => stage.planned(objects, '--exit-code');
  const podSpec = async () => (await stage.get(web())).spec.template.spec;
  const statusOf = async (code) => {
    const result = await stage.davit('status', ['--exit-code']);
    exited(code, result);
    return result.stdout;
  };
  async function install(spec) {
    await stage.create(make.widgetCrd(stage.group, { spec }));
    await eventually(() => stage.kubectl(`get widgets.${stage.group}`));
  }

  describe('match those of kubectl apply', () => {
    const ports = (...names) =>
      service('s', unselected, {
        spec: { clusterIP: 'None', ports: names.map((name, index) => ({ name, port: 80 + index })) },
      });
    for (const [what, versions] of Object.entries({
      'a repeated env name': [web(env('A1', 'A2')), web(env('A1', 'B1', 'A3')), web(env('B1'))],
      'a repeated port': [
        web({ ports: [{ containerPort: 80 }] }),
        web({ ports: ['a', 'b'].map((name) => ({ name, containerPort: 80 })) }),
      ],
      'an empty protocol': ['1', '2'].map((value) =>
        web({ args: [value], ports: [{ containerPort: 80, protocol: '' }] }),
      ),
      'a null limit': [web({ resources: { requests: { cpu: '10m' }, limits: { cpu: null, memory: '1Gi' } } })],
      'a volume that gets a source': [{}, { configMap: { name: 'c' } }].map((source) =>
        web({}, pods({ spec: { volumes: [{ name: 'v', ...source }] } })),
      ),
      'a switch to Recreate': [web(), web({}, { spec: { strategy: { type: 'Recreate' } } })],
      'ports that come and go': [ports('a', 'b'), ports('b')],
    })) {
      it(`for ${what}`, async () => {
        const oracle = await newStage();
        for (const version of versions) await stage.deployed([version]);
        // kubectl loses both entries of a repeated key in an update, so it applies only the last version.
        await oracle.kubectl('apply -f -', [versions.at(-1)]);
        expect((await stage.get(versions[0])).spec).to.eql((await oracle.get(versions[0])).spec);
        await settled([versions.at(-1)]);
        expect(await stage.writesDuring(() => stage.deployed([versions.at(-1)]))).to.eql([]);
      });
    }

    it('for a custom resource with nulls, an emptied map and a set of maps', async () => {
      const map = { type: 'object', properties: { a: { type: 'string' } } };
      const set = {
        type: 'array',
        'x-kubernetes-list-type': 'set',
        items: { ...map, 'x-kubernetes-map-type': 'atomic' },
      };
      await install({
        type: 'object',
        properties: { map, set, free: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      });
      for (const [spec, stored = spec] of [
        [{ map: null, free: { a: null } }, { free: { a: null } }],
        [{ map: { a: '1' } }],
        [{ map: {} }],
        [{ set: [{ a: '1' }] }],
        [{ set: [{ a: '2' }, { a: '3' }] }],
      ]) {
        await stage.deployed([widget(stage.group, 'a', spec)]);
        expect((await stage.get(widget(stage.group, 'a'))).spec).to.eql(stored);
        await settled([widget(stage.group, 'a', spec)]);
      }
    });

    it('except that a mistyped field is still reported next to a repeated env name', async () =>
      expect(await stage.refused([web({ ...env('A1', 'A2'), imagee: 'a' })]))
        .to.match(/imagee/)
        .and.not.include('duplicate'));
  });

  it('lose a hot-fixed field that is removed from the template, and keep a key that a person added', async () => {
    await stage.deployed([secret('s', { a: 'first-value', b: 'second-value' })]);
    await stage.kubectl(`patch secret s -p {"stringData":{"b":"hot-value","c":"only-copy"}}`);
    await stage.deployed([secret('s', { a: 'first-value' })]);
    expect((await stage.get(secret('s', {}))).data).to.have.keys('a', 'c');
    expect(await statusOf(0)).to.include('added by kubectl-patch: data.c');
  });

  it("lose what a person added to a pod template, and keep a controller's additions and restartedAt", async () => {
    await stage.deployed([web(env('A1'))]);
    const [own] = (await podSpec()).containers;
    await stage.patch(
      web(),
      pods({
        metadata: { annotations: { mesh: '1' } },
        spec: { containers: [{ name: 'mesh', image: 'mesh:1' }, own] },
      }),
    );
    await stage.kubectl('rollout restart deployment/web');
    await stage.kubectl('set env deployment/web DEBUG=1');
    expect(await statusOf(2))
      .to.include('edited by kubectl-set')
      .and.include('DEBUG');
    expect(await stage.planned([web(env('A1'))]))
      .to.match(/- .*\[app\]\.env\[DEBUG\]/)
      .and.not.include('mesh:1');
    await stage.deployed([web(env('A1'))]);
    const { metadata, spec } = (await stage.get(web())).spec.template;
    expect(spec.containers.map(({ name, env: variables = [] }) => [name, variables.length])).to.eql([
      ['mesh', 0],
      ['app', 1],
    ]);
    expect(metadata.annotations).to.have.keys('mesh', 'kubectl.kubernetes.io/restartedAt');
    await statusOf(0);
  });

  it("have a reordered list restored to the template's order", async () => {
    await stage.deployed([web(env('A1', 'B$(A)'))]);
    const [own] = (await podSpec()).containers;
    await stage.patch(web(), pods(container({ ...own, env: own.env.toReversed() })));
    expect(await statusOf(2)).to.include('the order of spec.template.spec.containers[app].env');
    await stage.deployed([web(env('A1', 'B$(A)'))]);
    expect((await podSpec()).containers[0].env).to.eql(own.env);
  });

  it('keep a selector key that a controller added, but not one that a person added', async () => {
    const selecting = (selector) => service('s', unselected, { spec: { selector } });
    await stage.deployed([selecting({ track: 'a' })]);
    await stage.patch(selecting({}), { spec: { selector: { hash: '1' } } });
    for (const selector of [{ track: 'b' }, { track: 'c' }, {}]) {
      await stage.deployed([selecting(selector)]);
      expect((await stage.get(selecting({}))).spec.selector).to.eql({ app: 's', hash: '1', ...selector });
    }
    await stage.kubectl('patch service s -p {"spec":{"selector":{"hash":null,"debug":"1"}}}');
    await stage.deployed([selecting({})]);
    expect((await stage.get(selecting({}))).spec.selector).to.eql({ app: 's' });
  });

  for (const method of ['apply', 'replace']) {
    it(`keep the live values of ignored fields, under the method ${method}`, async () => {
      const paths =
        'spec.template.spec.containers[app].image, metadata.labels."a.b/c",spec.template.spec.tolerations[0].value';
      const version = (value) =>
        web(
          { image: `app:${value}`, args: [value] },
          annotated({ 'davit.dev/ignore-fields': paths }),
          make.method(method),
          make.labelled({ 'a.b/c': value }),
          pods({ spec: { tolerations: [{ key: `k${value}`, value }] } }),
        );
      await stage.deployed([version('1')]);
      await stage.kubectl('set image deployment/web app=app:hot');
      await stage.patch(web(), pods({ spec: { tolerations: [{ key: 'k1', value: 'hot' }] } }));
      await settled([version('1')]);
      await statusOf(0);
      await stage.deployed([version('2')]);
      const { containers, tolerations } = await podSpec();
      expect([containers[0].image, containers[0].args, tolerations]).to.eql([
        'app:hot',
        ['2'],
        [{ key: 'k2', value: 'hot' }],
      ]);
      expect((await stage.get(web())).metadata.labels).to.include({ 'a.b/c': '1' });
    });
  }

  it('lose a manual edit only if the server rejects it in combination with the template', async () => {
    const input = [make.budget('b'), service('s', unselected, { spec: { ports: [{ name: 'http', port: 80 }] } })];
    await stage.deployed(input);
    await stage.kubectl(
      'patch pdb b --type merge -p {"spec":{"maxUnavailable":null,"minAvailable":1,"unhealthyPodEvictionPolicy":"AlwaysAllow"}}',
    );
    await stage.kubectl('patch service s --type merge -p {"spec":{"ports":[{"name":"http","port":81}]}}');
    await stage.deployed(input);
    expect((await stage.get(input[0])).spec).to.have.keys('maxUnavailable', 'selector', 'unhealthyPodEvictionPolicy');
    expect((await stage.get(input[1])).spec.ports.map(({ port }) => port)).to.eql([80]);
  });

  it("keep an ignored port number, an ignored key of stringData, and a controller's pull secret", async () => {
    const version = (value) => [
      service('s', unselected, annotated({ 'davit.dev/ignore-fields': 'spec.ports[http].port', value }), {
        spec: { ports: [{ name: 'http', port: 80 }] },
      }),
      secret('s', { pw: `password-${value}` }, annotated({ 'davit.dev/ignore-fields': 'stringData.pw' })),
      make.object('v1', 'ServiceAccount', 's', { imagePullSecrets: [{ name: `own-${value}` }] }),
    ];
    const [door, login, account] = version('1');
    await stage.deployed(version('1'));
    await stage.patch(door, { spec: { ports: [{ name: 'http', port: 81 }] } });
    await stage.patch(account, { imagePullSecrets: [{ name: 'own-1' }, { name: 'injected' }] });
    await stage.deployed(version('1'));
    await statusOf(0);
    for (const value of ['2', '3']) await stage.deployed(version(value));
    expect((await stage.get(door)).spec.ports.map(({ port }) => port)).to.eql([81]);
    expect((await stage.get(login)).data).to.eql({ pw: btoa('password-1') });
    expect((await stage.get(account)).imagePullSecrets.map(({ name }) => name)).to.have.members(['own-3', 'injected']);
  });

  it('are not written if ignore-fields is malformed or covers the ownership marks', async () => {
    for (const paths of ['spec..a', 'metadata.labels']) {
      expect(await stage.refused([configMap('a', annotated({ 'davit.dev/ignore-fields': paths }))])).to.include(
        'a comma-separated list of paths',
      );
    }
  });

  it('are not written if an immutable field changes, and the error names its value and manager but does not suggest deleting a PVC', async () => {
    await stage.deployed([claim('data', { spec: { volumeMode: 'Block' } })]);
    const output = await stage.refused([claim('data')]);
    expect(output).to.include(`spec.volumeMode can't be changed on a live object. It is "Block", set by davit`);
    expect(output).to.include("ignore-fields: 'spec.volumeMode'").and.not.include('replace-force');
    await stage.deployed([claim('data', annotated({ 'davit.dev/ignore-fields': 'spec.volumeMode' }))]);
  });

  describe('include a Job that', () => {
    it('is not recreated when only its labels change', async () => {
      await stage.deployed([job('seed', make.labelled({ v: '1' }))]);
      const uid = await stage.uid(job('seed'));
      await stage.deployed([job('seed', make.labelled({ v: '3' }))]);
      await stage.patch(job('seed'), annotated({ 'davit.dev/spec-digest': null }));
      await stage.deployed([job('seed', make.labelled({ v: '2' }))]);
      expect((await stage.get(job('seed'))).metadata)
        .to.include({ uid })
        .and.nested.include({ 'labels.v': '2' });
    });

    it('runs once per spec even after its TTL deletes it, and runs again after a failure', async () => {
      const seed = (image, ...more) =>
        job('seed', { spec: { ttlSecondsAfterFinished: 1 } }, pods(container({ image })), ...more);
      const expired = () => eventually(async () => expect(await stage.exists(job('seed'))).to.equal(false));
      await stage.deployed([seed('seed:1')]);
      await expired();
      expect(await stage.writesDuring(() => stage.deployed([seed('seed:1')]))).to.eql([]);
      for (let run = 0; run < 2; run++) {
        expect(
          reportOf(1, await stage.deploy([seed('seed:2', pods(make.behaving('fail')))], ...JSON_OUTPUT)).actions,
        ).to.eql({ 'Job/seed': 'create' });
        await expired();
      }
    });
  });
});
