import { expect } from 'chai';
import {
  annotated,
  budget,
  claim,
  configMap,
  container,
  deployment,
  job,
  method,
  pods,
  secret,
  service,
  taskPod,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('davit plan', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const web = (image, env, more?) =>
    deployment(
      'web',
      pods(container({ image, env, ports: [{ containerPort: 80 }], resources: { requests: { cpu: 0.25 } } })),
      more,
    );
  const before = [
    configMap('config', { data: { 'app.conf': 'one\ntwo\nthree\n' } }),
    secret('db', { same: 'unchanged', password: 'old-secret', dropped: 'old-token' }),
    web('app:1', [{ name: 'OLD', value: '1' }]),
    job('once'),
    service('web'),
    budget('web'),
    claim('data'),
    configMap('kept', annotated({ 'davit.dev/keep': 'true' })),
  ];
  const after = [
    configMap('config', { data: { 'app.conf': 'one\n2\nthree\n' } }),
    secret('db', { same: 'unchanged', password: 'new-secret', added: 'new-token' }),
    web('app:2', [{ name: 'NEW', value: 'new-secret' }], { spec: { minReadySeconds: 0 } }),
    job('once', pods(container({ image: 'app:2' }))),
    service('web'),
    taskPod('migrate'),
  ];
  const webDiff = `
  ~ Deployment/web update
    | - spec.template.spec.containers[app].image: app:1
    | + spec.template.spec.containers[app].image: app:2
    | + spec.template.spec.containers[app].env[NEW]: {"name":"NEW","value":"[redacted]"}
    | - spec.template.spec.containers[app].env[OLD]: {"name":"OLD","value":"1"}
`;

  it('diffs many changed objects of a kind from one list, and one dry run each', async () => {
    const maps = (key) => Array.from({ length: 12 }, (_, index) => configMap(`map-${index}`, { data: { key } }));
    await stage.deployed(maps('old'));
    let plan;
    const requests = await stage.requestsDuring(async () => (plan = await stage.planned(maps('new'))));
    expect(plan.match(/- data.key: old\n.*\+ data.key: new/g)).to.have.length(12);
    expect(requests.filter(({ uri }) => uri.includes('/map-'))).to.have.length(12);
  });

  it('shows each change, by phase, with only the fields that change and no value of a Secret', async () => {
    await stage.deployed(before);
    expect(await stage.planned(after)).to.equal(`Phase 20: configuration
  ~ ConfigMap/config update
    |   data."app.conf":
    |     one
    | -   two
    | +   2
    |     three
  ~ Secret/db update
    | - data.password: (hidden)
    | + data.password: (hidden)
    | + data.added: (hidden)
    | - data.dropped: (hidden)

Phase 40: tasks
  + Pod/migrate create

Phase 50: workloads and services${webDiff}  ± Job/once delete and recreate
    | - spec.template.spec.containers[app].image: app:1
    | + spec.template.spec.containers[app].image: app:2

Pruning
  - PodDisruptionBudget/web prune
  = ConfigMap/kept let go: it is marked davit.dev/keep
  = PersistentVolumeClaim/data retain: its volume's data may be deleted with it. To allow this, pass --allow-delete PersistentVolumeClaim/data

Plan: 1 to create, 3 to update, 1 to recreate, 1 to prune, 1 to let go, 1 to retain, 1 unchanged
`);
  });

  it('works with read-only permissions, and lists what it could not check', async () => {
    await stage.deployed(before);
    await stage.signInWith('view');
    const output = await stage.planned(after);
    expect(output).to.include(webDiff).and.include('- PodDisruptionBudget/web prune');
    expect(output).to.match(/! Can't check Secret\/db: .*cannot list resource "secrets"/);
    expect(output).to.include('! Not validated, for lack of the right to write them: ConfigMap/config');
  });

  it('shows what an adoption removes, and none of the defaults that kubectl owns', async () => {
    await stage.kubectl('apply -f -', [
      web('app:1', [], { spec: { revisionHistoryLimit: 3 } }),
      service('web'),
      secret('db', { password: 'old-secret' }),
    ]);
    expect(await stage.planned([web('app:1', []), service('web'), secret('db', { password: 'old-secret' })])).to
      .equal(`Phase 20: configuration
  ~ Secret/db adopt from kubectl-client-side-apply

Phase 50: workloads and services
  ~ Deployment/web adopt from kubectl-client-side-apply
    | - spec.revisionHistoryLimit: 3
  ~ Service/web adopt from kubectl-client-side-apply

Plan: 3 to adopt
`);
  });

  it('shows whose edit is reverted, and which fields of other managers a replace removes', async () => {
    const replaced = (more?) => configMap('replaced', method('replace'), more);
    await stage.deployed([configMap('a'), replaced()]);
    for (const item of [configMap('a'), replaced()])
      await stage.patch(item, { data: { key: 'edited', added: 'theirs' } });
    const output = await stage.planned([configMap('a'), replaced({ data: { key: 'edited' } })]);
    expect(output).to.include(
      'ConfigMap/a update undoing an edit by someone to data\n    | - data.key: edited\n    | + data.key: value\n  ~',
    );
    expect(output).to.include('ConfigMap/replaced update\n    | - data.added: theirs\n\n');
  });

  it('hides the old value of a rotated password too, with or without permission to read it', async () => {
    const objects = (password) => [
      secret('db', { password }),
      web('app:1', [{ name: 'URL', value: `pg://u:${password}@db` }]),
    ];
    await stage.deployed(objects('old-secret'));
    expect(await stage.planned([secret('db', {}), web('app:1', [])])).to.include('pg://u:[redacted]@db');
    await stage.signInWith('view');
    expect(await stage.planned(objects('new-secret')))
      .to.include('env[URL].value')
      .and.not.match(/(old|new)-secret/);
  });

  it("shows the removal of a list's first item as one removal, and which fields of other managers a recreation removes", async () => {
    const ports = (...numbers) =>
      deployment('web', pods(container({ ports: numbers.map((containerPort) => ({ containerPort })) })));
    const forced = (key) => configMap('forced', method('replace-force'), { data: { key } });
    await stage.deployed([ports(80, 81), forced('a')]);
    await stage.patch(forced('a'), { data: { added: 'theirs' } });
    const output = await stage.planned([ports(81), forced('b')]);
    expect(output).to.include('update\n    | - spec.template.spec.containers[app].ports[0]: {"containerPort":80}\n\n');
    expect(output).to.include('| - data.added: theirs');
  });

  it('exits with 2 for changes, not counting tasks that run on every deploy', async () => {
    const objects = (id) => [configMap('a'), taskPod(`migrate-${id}`), job('forced', method('replace-force'))];
    exited(2, await stage.plan(objects(1), '--exit-code'));
    await stage.deployed([...objects(1), configMap('b')]);
    exited(0, await stage.plan([...objects(2), configMap('b')], '--exit-code'));
    exited(2, await stage.plan(objects(2), '--exit-code'));
  });

  it('fails when the deploy would fail', async () => {
    await stage.deployed([configMap('a')]);
    expect(exited(1, await stage.plan([configMap('other')]))).to.include('shares no object');
    expect(exited(1, await stage.plan([configMap('a'), deployment('typo', { spec: { replica: 1 } })]))).to.include(
      'spec.replica',
    );
  });

  it('plans a CRD with its instances, and a field that is added and used in the same run', async () => {
    const objects = (spec) => {
      const properties = Object.fromEntries(Object.keys(spec).map((name) => [name, { type: 'integer' }]));
      return [widgetCrd(stage.group, { spec: { type: 'object', properties } }), widget(stage.group, 'a', spec)];
    };
    const first = await stage.planned(objects({ old: 1 }), '--cluster-wide');
    expect(first)
      .to.include('+ Widget/a create')
      .and.include('Not validated until the objects that they depend on are written: Widget/a');
    await stage.deployed(objects({ old: 1 }), '--cluster-wide');
    const second = await stage.planned(objects({ old: 1, added: 2 }), '--cluster-wide');
    expect(second).to.include(
      '| + spec.versions[v1].schema.openAPIV3Schema.properties.spec.properties.added.type: integer\n\n',
    );
    expect(second).to.include('| + spec.added: 2');
  });

  it('previews a prune', async () => {
    await stage.deployed([configMap('a'), budget('b')]);
    let result;
    expect(
      await stage.writesDuring(
        async () => (result = await stage.prune([configMap('a', { data: { key: 'new' } })], '--dry-run')),
      ),
    ).to.eql([]);
    expect(result).to.include({ code: 0, stdout: 'Pruning\n  - PodDisruptionBudget/b prune\n\nPlan: 1 to prune\n' });
  });
});
