import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { deploy, GuardError, InputError, restart } from '../../lib/index.ts';
import { eventually } from '../sandbox/eventually.ts';
import { folderWith } from '../support/files.ts';
import {
  annotated,
  autoscaler,
  configMap,
  container,
  deployment,
  object,
  pods,
  secret,
  taskPod,
} from '../support/objects.ts';
import { asYaml, eachOnNewStage, exited, newStage, type Stage } from '../support/stage.ts';

const settings = (key) => configMap('settings', { data: { key } });

describe('a saved plan', () => {
  let stage: Stage;
  let file: string;
  eachOnNewStage((fresh) => {
    stage = fresh;
    file = join(folderWith({}), 'approved.plan');
  });

  it('is applied with the same deployment_id and generated names, and only once', async () => {
    const generated = { ...configMap(''), metadata: { generateName: 'once-' } };
    const input = [
      '-f',
      folderWith({
        'app.yaml': asYaml([generated]),
        'id.yaml.hbs': 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: id-{{deployment_id}}\n',
      }),
    ];
    exited(0, await stage.davit('plan', [...input, '--out', file]));
    exited(0, await stage.davit('deploy', [...input, '--plan', file]));
    const planned = JSON.parse(readFileSync(file, 'utf8')).writes.map(({ id }) => configMap(id.name));
    expect(await stage.survivors(planned)).to.have.length(2);
    exited(1, await stage.davit('deploy', [...input, '--plan', file]));
  });

  const staleCases = {
    'a template has changed': [
      async () => [settings('three'), configMap('other')],
      'data.key: planned "one" → "two"; now "one" → "three"',
    ],
    'another object has changed': [
      async () => [settings('two'), configMap('other', annotated({ a: 'b' }))],
      'ConfigMap/other: this run would update it',
    ],
    'more would be deleted': [async () => [settings('two')], 'ConfigMap/other: this run would prune it'],
    'a planned change is missing': [
      async () => [settings('one'), configMap('other')],
      'ConfigMap/settings: the plan would update it',
    ],
    'someone has edited the field': [
      async () => {
        await stage.patch(settings(''), { data: { key: 'hot fix' } });
        return [settings('two'), configMap('other')];
      },
      'now "hot fix" → "two"',
    ],
  };
  for (const [when, [meanwhile, message]] of Object.entries(staleCases)) {
    it(`is refused, with what differs, if ${when}`, async () => {
      await stage.deployed([settings('one'), configMap('other'), configMap('leaving')]);
      await stage.planned([settings('two'), configMap('other')], '--out', file);
      expect(await stage.refused(await meanwhile(), '--plan', file)).to.include(message);
    });
  }

  it('is refused if someone has edited the rest of a field that quotes a Secret', async () => {
    const version = (host) => [secret('login', { password: 'planted-77' }), settings(`u:planted-77@${host}`)];
    await stage.deployed(version('db1'));
    await stage.planned(version('db2'), '--out', file);
    await stage.patch(settings(''), version('failover')[1]);
    expect(await stage.refused(version('db2'), '--plan', file)).to.include('[redacted]@failover');
  });

  it('is refused if a template quotes another key of a Secret, or if the owner of an adopted object has changed', async () => {
    const version = (key) => [secret('names', { a: 'staging-db', b: 'production' }), settings(key)];
    await stage.planned(version('staging-db'), '--out', file);
    expect(await stage.refused(version('production'), '--plan', file)).to.include('its template is not the one');

    await stage.create(settings('one'));
    await stage.planned([settings('one')], '--out', file);
    await stage.deployed([settings('one')], '--release', 'other');
    expect(await stage.refused([settings('one')], '--plan', file, '--adopt')).to.include('adopt it from the release');
  });

  it("holds no chart's checksum of a Secret, and neither does the printed plan", async () => {
    const version = (digit) => [deployment('web', pods(annotated({ 'checksum/secret': digit.repeat(64) })))];
    await stage.deployed(version('a'));
    const printed = await stage.planned(version('b'), '--out', file);
    expect(printed + readFileSync(file, 'utf8'))
      .to.include('checksum/secret')
      .and.not.match(/a{64}|b{64}/);
    await stage.deployed(version('b'), '--plan', file);
  });

  it('survives a status update, an autoscaler and fewer deletions, and may come from a read-only user', async () => {
    const web = (image) =>
      deployment(
        'web',
        { spec: { replicas: 1 } },
        pods(
          container({
            image,
            resources: { requests: { cpu: 0.25 } },
            envFrom: [{ configMapRef: { name: 'settings' } }],
          }),
        ),
      );
    await stage.deployed([web('app:1'), autoscaler('web'), settings('one'), configMap('leaving')]);
    const next = [web('app:2'), autoscaler('web'), settings('two')];
    await stage.signInWith('view');
    await eventually(() => stage.planned(next, '--out', file));
    stage.kubeconfig = stage.sandbox.kubeconfig;
    await stage.patch(web(''), { spec: { replicas: 3 } }, '/scale');
    await stage.delete(configMap('leaving'));
    expect(await stage.deployActions(next, '--plan', file)).to.include({ 'Deployment/web': 'update' });
  });

  it('is refused for another release, and for another cluster', async () => {
    await stage.planned([settings('one')], '--out', file);
    expect(await (await newStage()).refused([settings('one')], '--plan', file)).to.include('was made for the release');
    const saved = JSON.parse(readFileSync(file, 'utf8'));
    writeFileSync(file, JSON.stringify({ ...saved, cluster: { ...saved.cluster, kubeSystemUid: 'other' } }));
    expect(await stage.refused([settings('one')], '--plan', file)).to.include('another cluster');
  });

  it("pins a Secret by its keys, and is the same whatever the Secret's values are", async () => {
    const version = (password, more = {}) => [
      secret('login', { password, user: 'someone', ...more }),
      settings(`app:${password}@db`),
    ];
    await stage.deployed(version('planted-old-1'));
    const fileFor = async (password) => {
      await stage.planned(version(password), '--out', file);
      const { random: _random, ...rest } = JSON.parse(readFileSync(file, 'utf8'));
      return JSON.stringify(rest);
    };
    const saved = await fileFor('planted-new-2');
    expect(saved)
      .to.equal(await fileFor('planted-new-3'))
      .and.not.include('planted')
      .and.not.include(btoa('planted').slice(0, 8));
    expect(await stage.refused(version('planted-new-3', { user: 'another' }), '--plan', file)).to.include('data.user');
    await stage.deployed(version('planted-new-3'), '--plan', file);
  });

  it('is read in format 1, and refused in a later one', async () => {
    const { namespace } = stage;
    const template = `{"apiVersion":"v1","data":{"key":"one"},"kind":"ConfigMap","metadata":{"name":"settings","namespace":"${namespace}"}}`;
    const saved = {
      format: 1,
      cluster: {
        server: 'https://elsewhere.example.com',
        namespaceUid: await stage.uid(object('v1', 'Namespace', namespace)),
      },
      release: { namespace, name: 'default' },
      random: { deploymentId: 'abc', generatedNames: [] },
      writes: [
        {
          id: { group: '', kind: 'ConfigMap', namespace, name: 'settings' },
          action: 'create',
          template: createHash('sha256').update(template).digest('hex'),
          diff: [],
        },
      ],
      removals: [],
      unchecked: [],
    };
    writeFileSync(file, JSON.stringify({ ...saved, format: 2 }));
    expect(await stage.refused([settings('one')], '--plan', file)).to.include('Upgrade davit');
    writeFileSync(file, `\uFEFF${JSON.stringify(saved)}\r\n`);
    await stage.deployed([settings('one')], '--plan', file);
  });

  it("lists a task's replacement under the tasks in Markdown, and not among the deletions", async () => {
    await stage.deployed([settings('one'), taskPod('migrate'), taskPod('seed-1')]);
    const markdown = await stage.planned(
      [settings('one'), taskPod('migrate'), taskPod('seed-2')],
      '--output',
      'markdown',
    );
    expect(markdown).not.to.include('Deletions');
    expect(markdown.split('#### Tasks')[1])
      .to.include('Pod/migrate')
      .and.include('Pod/seed-1')
      .and.include('Pod/seed-2');
  });
});

describe("the library's objects and approve", () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const target = () => ({ namespace: stage.namespace, context: 'sandbox', kubeconfig: stage.kubeconfig });

  it('deploy objects without files, and name the one that is invalid', async () => {
    const objects = [settings('one')];
    expect((await deploy({ ...target(), objects })).objects[0]).to.include({ source: 'objects[0]', action: 'create' });
    expect(objects).to.eql([settings('one')]);
    const error = await deploy({ ...target(), objects: [...objects, { kind: 'ConfigMap' }] }).catch((thrown) => thrown);
    expect(error).to.be.instanceOf(InputError);
    expect(error.problems.map(({ file }) => file)).to.eql(['objects[1]']);
  });

  it('refuse an empty list for only, and a value that JSON would lose', async () => {
    for (const options of [
      { objects: [settings('one')], only: [] },
      { objects: [{ ...settings('one'), data: new Map() }] },
    ])
      expect(await deploy({ ...target(), ...options }).catch((error) => error)).to.be.instanceOf(InputError);
  });

  it('write nothing without a yes, also for a restart', async () => {
    await stage.deployed([deployment('web')]);
    const refused = { ...target(), approve: () => false };
    const errors = [];
    const writes = await stage.writesDuring(async () => {
      errors.push(await deploy({ ...refused, objects: [deployment('web'), settings('one')] }).catch((error) => error));
      errors.push(await restart({ ...refused, deployments: ['web'] }).catch((error) => error));
    });
    expect(writes).to.eql([]);
    for (const error of errors) expect(error).to.be.instanceOf(GuardError);
    expect((await deploy({ ...refused, objects: [deployment('web')] })).status).to.equal('succeeded');
  });

  it('ask again if the plan has changed while the caller was deciding', async () => {
    await stage.deployed([settings('one')]);
    const asked = [];
    const approve = async ({ steps }) => {
      asked.push(steps[0].diff[0].before);
      if (asked.length === 1) await stage.patch(settings(''), { data: { key: 'hot fix' } });
      return true;
    };
    await deploy({ ...target(), objects: [settings('two')], approve });
    expect(asked).to.eql(['one', 'hot fix']);
  });
});
