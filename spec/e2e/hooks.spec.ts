import { expect } from 'chai';
import { chartWith, withToolsOnPath } from '../support/charts.ts';
import { start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import {
  annotated,
  behaving,
  claim,
  configMap,
  container,
  secret,
  job,
  object,
  pods,
  taskPod,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { eachOnNewStage, exited, inputOf, JSON_OUTPUT, type Stage } from '../support/stage.ts';

const hook = (events, { weight, policy }: { weight?: string; policy?: string } = {}) =>
  annotated({ 'helm.sh/hook': events, 'helm.sh/hook-weight': weight, 'helm.sh/hook-delete-policy': policy });
const app = (key) => configMap('app', { data: { key } });
const failing = pods(behaving('fail'));

describe("Helm's hooks", () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  withToolsOnPath();

  /** Runs a command, and returns the hooks that it ran as `event name`. */
  async function hooksOf(code, command, flags) {
    const result = await stage.davit(command, [...flags, ...JSON_OUTPUT]);
    exited(code, result);
    return JSON.parse(result.stdout).outcome.objects.flatMap(({ hook: event, id, written }) =>
      event && written ? [`${event} ${id.name}`] : [],
    );
  }
  const deployHooks = (objects, ...flags) => hooksOf(0, 'deploy', [...inputOf(objects), ...flags]);
  const appKey = async () => (await stage.get(app(''))).data.key;

  it('are created and deleted in the same order as by Helm, in an install and an upgrade', async () => {
    const both = 'pre-install,pre-upgrade';
    const chart = chartWith({
      'templates/app.yaml': app('{{ .Values.key }}'),
      'templates/1.yaml': job(
        'same',
        hook(both, { policy: 'hook-succeeded' }),
        pods({ spec: { serviceAccountName: 'same' } }),
      ),
      'templates/2.yaml': object('v1', 'ServiceAccount', 'same', hook(both, { policy: 'hook-succeeded' })),
      'templates/3.yaml': configMap('z-first', hook(both, { weight: '-5' })),
      'templates/4.yaml': configMap('a-last', hook('pre-upgrade', { weight: '10' })),
      'templates/5.yaml': taskPod('after', hook('post-install, post-upgrade')),
    });
    async function writesOf(agent, namespace, action) {
      await action('one');
      await action('two');
      const isWrite = ({ verb, dryRun, uri, userAgent }) =>
        ['create', 'patch', 'delete'].includes(verb) &&
        !dryRun &&
        userAgent?.startsWith(agent) &&
        uri.includes(`/${namespace}/`) &&
        !/secrets|configmaps(\/davit|\?)/.test(uri);
      return (await stage.sandbox.auditLog())
        .filter(isWrite)
        .map(({ verb, uri }) => `${verb} ${uri.split('?')[0].split('/').slice(-2).join('/')}`);
    }
    const [helm, theirs] = [await stage.sandbox.helm(), `${stage.namespace}-helm`];
    const [expected, actual] = await Promise.all([
      writesOf('Helm', theirs, async (key) =>
        exited(
          0,
          await start(helm, [
            'upgrade',
            '--install',
            'shop',
            chart,
            '--namespace',
            theirs,
            '--create-namespace',
            '--set',
            `key=${key}`,
          ]),
        ),
      ),
      writesOf('davit', stage.namespace, async (key) =>
        exited(0, await stage.davit('deploy', ['-f', chart, '--bindings', `key=${key}`])),
      ),
    ]);
    // Helm also sends a delete for each hook that doesn't exist yet.
    const existing = new Set();
    const effective = expected.filter((write) => {
      const [verb, path] = write.split(' ');
      return verb === 'delete' ? existing.delete(path) : existing.add(path);
    });
    expect(actual).to.have.length.above(12).and.eql(effective);
  });

  it('run only in a run that changes the release, are shown by plan, and are never pruned', async () => {
    const hooks = [job('seed', hook('post-install')), job('migrate', hook('pre-upgrade'))];
    expect(await deployHooks([app('one'), ...hooks])).to.eql(['post-install seed']);
    expect(await stage.writesDuring(() => stage.deployed([app('one'), ...hooks]))).to.eql([]);
    const file = `${folderWith({})}/approved.plan`;
    expect(await stage.planned([app('two'), ...hooks], '--out', file)).to.match(
      /Hooks: pre-upgrade\n {2}\+ Job\/migrate create\n\nPhase 20/,
    );
    expect(await stage.refused([app('two'), hooks[0]], '--plan', file)).to.include('Job/migrate');
    expect(await deployHooks([app('two'), ...hooks], '--plan', file)).to.eql(['pre-upgrade migrate']);
    await stage.deployed([app('three')]);
    expect(await stage.survivors(hooks)).to.have.length(2);
  });

  it('stop the deploy if a pre-hook fails', async () => {
    await stage.deployed([app('one'), configMap('old')]);
    const broken = job('migrate', hook('pre-upgrade', { policy: 'hook-failed' }), failing);
    expect(exited(1, await stage.deploy([app('two'), broken]))).to.include('the pre-upgrade hook Job/migrate failed');
    expect([await appKey(), await stage.survivors([configMap('old'), broken])]).to.eql(['one', ['ConfigMap/old']]);
  });

  for (const occasion of ['install', 'upgrade']) {
    it(`run again after a failed post-${occasion} hook, although nothing else changes`, async () => {
      if (occasion === 'upgrade') await stage.deployed([app('one')]);
      const version = (more) => [
        app('two'),
        job('after', hook(`post-${occasion}`, { policy: 'hook-succeeded' }), more),
      ];
      for (const _ of [1, 2])
        expect(await hooksOf(1, 'deploy', inputOf(version(failing)))).to.eql([`post-${occasion} after`]);
      expect(await deployHooks(version({}))).to.eql([`post-${occasion} after`]);
      expect(await deployHooks(version({}))).to.eql([]);
    });
  }

  it('that --only leaves out run in the next deploy, and one that it names runs at once', async () => {
    const version = (key) => [app(key), job('migrate', hook('pre-install,pre-upgrade'))];
    expect(await stage.refused(version('one'), '--only', 'ConfigMap')).to.include(
      "can't leave out this pre-install hook",
    );
    await stage.deployed(version('one'));
    expect(await deployHooks(version('two'), '--only', 'ConfigMap')).to.eql([]);
    expect(await deployHooks(version('two'))).to.eql(['pre-upgrade migrate']);
    expect(await deployHooks(version('two'))).to.eql([]);
    expect(await deployHooks(version('two'), '--only', 'Job/migrate')).to.eql(['pre-upgrade migrate']);
  });

  it('are named if only they have changed, and a changed delete hook is stored', async () => {
    const version = (key) => [
      app('one'),
      configMap('early', { data: { key } }, hook('pre-upgrade')),
      job(`wipe-${key}`, hook('pre-delete')),
    ];
    await stage.deployed(version('old'));
    expect(await stage.deployed(version('new'))).to.include('An upgrade hook has changed');
    expect(await hooksOf(0, 'prune', ['--all', '--run-delete-hooks'])).to.eql(['pre-delete wipe-new']);
  });

  it('of a chart can read a Secret from another file of the input', async () => {
    const reading = pods(container({ envFrom: [{ secretRef: { name: 'login' } }] }));
    const chart = chartWith({ 'templates/a.yaml': job('migrate', hook('pre-install'), reading) });
    expect(await deployHooks([secret('login', { password: 'hunter22' })], chart)).to.eql(['pre-install migrate']);
  });

  it('are validated before the first write, unless they need another hook', async () => {
    const invalid = job('after', hook('post-install'), { spec: { parallelism: -1 } });
    expect(await stage.refused([app('one'), invalid]))
      .to.include('Job/after')
      .and.include('parallelism');
    const account = object('v1', 'ServiceAccount', 'runner', hook('pre-install', { weight: '-1' }));
    const needy = (name, ...more) => taskPod(name, { spec: { serviceAccountName: 'runner' } }, ...more);
    await stage.deployed([account, needy('before', hook('pre-install')), needy('ordinary')]);
  });

  it('can be a CRD, an instance of a new CRD, or a Job that its TTL deletes at once', async () => {
    const other = `other.${stage.group}`;
    const hooks = [
      widgetCrd(stage.group, {}, hook('pre-install')),
      widget(other, 'b', {}, hook('pre-install')),
      job('c', hook('pre-install'), { spec: { ttlSecondsAfterFinished: 0 } }),
    ];
    expect(await deployHooks([...hooks, widget(stage.group, 'a'), widgetCrd(other)], '--cluster-wide')).to.have.length(
      3,
    );
  });

  it("delete no claim, and replace no one else's object", async () => {
    const data = claim('data', hook('pre-install,pre-upgrade', { policy: 'before-hook-creation,hook-succeeded' }));
    expect(await stage.deployed([app('one'), data])).to.include('is not deleted');
    const uid = await stage.uid(data);
    await stage.deployed([app('two'), data]);
    expect(await stage.uid(data)).to.equal(uid);

    await stage.create(configMap('theirs'));
    expect(await stage.refused([app('three'), configMap('theirs', hook('pre-upgrade'))])).to.include('--adopt');
  });

  it('may share a name with an ordinary object, which stays', async () => {
    const version = (key) => [
      app(key),
      configMap('both'),
      configMap('both', hook('pre-install,pre-upgrade', { policy: 'hook-succeeded' })),
    ];
    await stage.deployed(version('one'));
    const uid = await stage.uid(configMap('both'));
    await stage.deployed(version('two'));
    expect(await stage.uid(configMap('both'))).to.equal(uid);
  });

  it('test only with --run-tests, and a failed test stops the prune', async () => {
    const test = (more) => taskPod('test', hook('test'), more);
    expect(await deployHooks([app('one'), configMap('old'), test({})])).to.eql([]);
    expect(await deployHooks([app('one'), configMap('old'), test({})], '--run-tests')).to.eql(['test test']);
    exited(1, await stage.deploy([app('one'), test(behaving('fail'))], '--run-tests'));
    expect(await stage.exists(configMap('old'))).to.equal(true);
  });

  it('of the restored revision run in a rollback', async () => {
    const version = (key) => [
      app(key),
      job(`undo-${key}`, hook('pre-rollback,post-rollback')),
      job('up', hook('pre-upgrade')),
    ];
    for (const key of ['one', 'two']) await stage.deployed(version(key));
    expect(await hooksOf(0, 'rollback', [])).to.eql(['pre-rollback undo-one', 'post-rollback undo-one']);
  });

  describe('for a deletion', () => {
    const hooks = [job('wipe', hook('pre-delete')), job('notify', hook('post-delete'))];

    it('are named by a teardown, and not run', async () => {
      await stage.deployed([app('one'), ...hooks]);
      expect(exited(0, await stage.davit('prune', ['--all']))).to.match(/--run-delete-hooks.*Job\/wipe, Job\/notify/);
      expect(await stage.survivors([app(''), ...hooks])).to.eql([]);
    });

    it('run around the deletions with --run-delete-hooks', async () => {
      await stage.deployed([app('one'), ...hooks]);
      const writes = await stage.writesDuring(() => hooksOf(0, 'prune', ['--all', '--run-delete-hooks']));
      expect(writes.filter((write) => /jobs|\/app$/.test(write))).to.eql([
        'patch jobs/wipe',
        'delete configmaps/app',
        'patch jobs/notify',
      ]);
    });

    it('are refused once Helm has taken the release over', async () => {
      await stage.deployed([app('one'), ...hooks]);
      await stage.patch(app(''), annotated({ 'meta.helm.sh/release-name': 'shop' }));
      expect(exited(1, await stage.davit('prune', ['--all', '--run-delete-hooks']))).to.include('Helm has taken over');
      expect(await stage.survivors(hooks)).to.eql([]);
    });

    it('stop the teardown if a pre-delete hook fails', async () => {
      await stage.deployed([app('one'), job('wipe', hook('pre-delete'), failing)]);
      await hooksOf(1, 'prune', ['--all', '--run-delete-hooks']);
      expect(await stage.exists(app(''))).to.equal(true);
    });
  });
});
