import { randomBytes } from 'node:crypto';
import { gunzipSync, gzipSync } from 'node:zlib';
import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import { davit } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import {
  annotated,
  behaving,
  claim,
  configMap,
  container,
  deployment,
  job,
  labelled,
  namespace,
  object,
  pods,
  retirement,
  secret,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { eachOnNewStage, exited, JSON_OUTPUT, reportOf, type Stage } from '../support/stage.ts';

const PASSWORD = 'planted-9d41c7';
const settings = (key, name = 'settings', ...more) => configMap(name, { data: { key } }, ...more);
const failing = job('broken', pods(behaving('fail')));

describe('history', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  const history = async (...flags) =>
    JSON.parse((await stage.davit('history', [...flags, ...JSON_OUTPUT])).stdout).history;
  const results = async () => (await history()).revisions.map(({ number, result }) => `${number} ${result}`);
  const rollback = async (...flags) => reportOf(0, await stage.davit('rollback', [...flags, ...JSON_OUTPUT]));
  const valueOf = async (name = 'settings') => (await stage.get(configMap(name))).data.key;
  const revisionSecrets = async () =>
    (await stage.list('v1', 'Secret')).filter(({ type }) => type === 'davit.dev/revision');
  const asSecret = ({ metadata }) => object('v1', 'Secret', metadata.name);
  async function refusedRollback(...flags) {
    let output;
    expect(await stage.writesDuring(async () => (output = exited(1, await stage.davit('rollback', flags))))).to.eql([]);
    return output;
  }

  describe('revisions', () => {
    it('say who shipped what and with what result, and an unchanged deploy neither stores nor reads one', async () => {
      await stage.deployed([settings('one'), deployment('web')], '--current-sha', 'a'.repeat(40));
      exited(1, await stage.deploy([settings('two'), deployment('web'), failing]));
      await stage.deployed([settings('two'), deployment('web')]);
      const requests = await stage.requestsDuring(() => stage.deployed([settings('two'), deployment('web')]));
      expect(requests.filter(({ uri }) => uri.includes('secrets'))).to.eql([]);

      expect(await results()).to.eql(['1 succeeded', '2 failed', '3 succeeded']);
      const { stdout } = await stage.davit('history', []);
      expect(stdout).to.match(
        /^1 +\d{4}-\S+ \S+ +\S+@\S+ +a{8} +succeeded +2 created \(Deployment\/web, ConfigMap\/settings\)$/m,
      );
      expect((await stage.davit('history', ['--output', 'markdown'])).stdout).to.match(/^\| `2` \|.* `failed` \|/m);
    });

    it('show their objects with the values of Secrets hidden, also where another object quotes them', async () => {
      await stage.deployed([secret('login', { password: PASSWORD }), settings(`postgres://app:${PASSWORD}@db`)]);
      const { objects } = await history('--revision', '1');
      expect(objects.map(({ data }) => data)).to.eql([
        { password: '(hidden)' },
        { key: 'postgres://app:[redacted]@db' },
      ]);
      for (const format of [[], ['--output', 'markdown']]) {
        const { stdout } = await stage.davit('history', ['--revision', '1', ...format]);
        expect(stdout).to.include('password: (hidden)').and.not.include(PASSWORD).and.not.include(btoa(PASSWORD));
      }
    });

    it('hide a value that an object quotes, also if the revision has the Secret with another value', async () => {
      const version = (password) => [secret('login', { password }), settings(`postgres://app:${password}@db`)];
      await stage.deployed(version(`${PASSWORD}-1`));
      await stage.deployed(version('second-7be3'), '--only', 'Secret');
      await stage.deployed(version('third-51af'), '--except', 'Secret');
      for (const number of ['2', '3'])
        expect(JSON.stringify(await history('--revision', number))).to.include('postgres://app:[redacted]@db');
    });

    it('are kept up to the limit, along with the last success, and prune keeps to that limit', async () => {
      const limit = ['--history-limit', '1'];
      await stage.deployed([settings('one')], ...limit);
      for (const key of ['two', 'three']) exited(1, await stage.deploy([settings(key), failing], ...limit));
      expect(await results()).to.eql(['1 succeeded', '3 failed']);
      exited(0, await stage.prune([settings('three')]));
      expect(await results()).to.eql(['4 succeeded']);
      expect(await revisionSecrets()).to.have.length(1);
    });

    it('start with an unchanged deploy, which restarts nothing, and end with a teardown', async () => {
      await stage.deployed([deployment('web'), claim('data')], '--history-limit', '0');
      expect(await revisionSecrets()).to.eql([]);
      const writes = await stage.writesDuring(() => stage.deployed([deployment('web'), claim('data')]));
      expect(writes.filter((write) => !/davit\.default|\/secrets$/.test(write))).to.eql([]);
      expect(await results()).to.eql(['1 succeeded']);
      exited(0, await stage.davit('prune', ['--all']));
      expect(await revisionSecrets()).to.eql([]);
    });

    it('leave out a Secret of another namespace, which a rollback leaves as it is', async () => {
      const other = `${stage.namespace}-other`;
      const version = (key) => [
        namespace(other),
        settings(key),
        secret('far', { key: `${PASSWORD}-${key}` }, { metadata: { namespace: other } }),
      ];
      for (const key of ['one', 'two']) await stage.deployed(version(key), '--cluster-wide');
      for (const { data } of await revisionSecrets())
        expect(String(gunzipSync(Buffer.from(data.content, 'base64')))).not.to.include(btoa(PASSWORD).slice(0, 16));
      expect(await refusedRollback()).to.include('--cluster-wide');
      expect((await rollback('--cluster-wide')).fates).to.eql({});
      expect(atob((await stage.get(version('two')[2])).data.key)).to.equal(`${PASSWORD}-two`);
    });

    it('are written in format 1, and one in that format can be rolled back to without the record', async () => {
      await stage.deployed([settings('one')], '--current-sha', 'v1');
      const [written] = await revisionSecrets();
      const header = JSON.parse(written.metadata.annotations['davit.dev/revision']);
      const { id, by, at } = header.entry;
      const entry = {
        number: 1,
        id,
        command: 'deploy',
        by,
        at,
        sha: 'v1',
        result: 'running',
        changes: { create: 1 },
        changed: ['ConfigMap/settings'],
      };
      const contentWith = (key) => ({
        objects: [
          {
            id: { group: '', kind: 'ConfigMap', namespace: stage.namespace, name: 'settings' },
            body: settings(key, 'settings', { metadata: { namespace: stage.namespace } }),
          },
        ],
        untouched: [],
        adopted: [],
        hooks: [],
        secretTexts: [],
      });
      expect(header).to.eql({ format: 1, part: 1, parts: 1, entry, earlier: {} });
      expect(written.metadata).to.deep.include({
        name: `davit.default.v1.${id}.1`,
        labels: { 'davit.dev/history': 'default', 'davit.dev/revision': '1' },
      });
      expect(JSON.parse(String(gunzipSync(Buffer.from(written.data.content, 'base64'))))).to.eql(contentWith('one'));
      expect(JSON.parse((await stage.record()).data.history)).to.eql({
        revisions: [{ ...entry, result: 'succeeded' }],
        isCurrent: true,
        limit: 10,
      });

      await stage.patch(asSecret(written), {
        data: { content: gzipSync(JSON.stringify(contentWith('by hand'))).toString('base64') },
      });
      await stage.deployed([settings('two')]);
      await stage.delete(await stage.record());
      expect(await results()).to.eql(['1 succeeded', '2 unknown']);
      await rollback();
      expect(await valueOf()).to.equal('by hand');
    });

    it('are split over several Secrets, and keep integers above 2^53', async () => {
      const large = [1, 2, 3].map((index) => settings(randomBytes(500_000).toString('base64'), `large-${index}`));
      const exact = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: rare}, spec: {schedule: "@yearly", startingDeadlineSeconds: 9007199254740993, jobTemplate: ${JSON.stringify({ spec: job('any').spec })}}}`;
      const first = [
        '-f',
        folderWith({
          'large.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items: large }),
          'exact.yaml': exact,
        }),
      ];
      exited(0, await stage.davit('deploy', first));
      expect(await revisionSecrets()).to.have.length(2);
      await stage.deployed([large[0]], '--allow-mass-prune');
      await rollback();
      expect(await stage.writesDuring(async () => exited(0, await stage.davit('deploy', first)))).to.eql([]);
    });
  });

  describe('never blocks a deploy', () => {
    const secretQuota = async (count) => {
      const quota = await stage.create(
        object('v1', 'ResourceQuota', 'few', { spec: { hard: { secrets: `${count}` } } }),
      );
      await eventually(async () => expect((await stage.get(quota)).status.used).to.have.property('secrets'));
    };

    it('if a quota has no room for a revision', async () => {
      await secretQuota(0);
      expect(await stage.deployed([settings('one')])).to.include('No revision is stored');
      expect(await results()).to.eql([]);
    });

    it("if revisions have filled the quota that the release's own Secret needs", async () => {
      await secretQuota(2);
      for (const key of ['one', 'two']) await stage.deployed([settings(key)]);
      await stage.deployed([settings('two'), secret('login', { password: PASSWORD })]);
      expect(await results()).to.eql(['2 succeeded']);
    });

    it('of another release, since old revisions leave room in a quota', async () => {
      await secretQuota(3);
      for (const key of ['one', 'two', 'three', 'four']) await stage.deployed([settings(key)]);
      expect(await results()).to.eql(['3 succeeded', '4 succeeded']);
      await eventually(() => stage.deployed([secret('login', { password: PASSWORD })], '--release', 'other'));
    });

    it('if a quota has room for only two revisions, which are then the newest', async () => {
      await secretQuota(2);
      for (const key of ['one', 'two', 'three', 'four']) await stage.deployed([settings(key)]);
      expect(await results()).to.eql(['3 succeeded', '4 succeeded']);
    });

    it('if the Role has no right to Secrets', async () => {
      const rules = [{ apiGroups: [''], resources: ['configmaps'], verbs: ['*'] }];
      await stage.create(object('rbac.authorization.k8s.io/v1', 'ClusterRole', stage.namespace, { rules }));
      await stage.signInWith(stage.namespace);
      expect(await eventually(() => stage.deployed([settings('one')]))).to.include('No revision is stored');
      expect(await stage.deployed([settings('one')])).not.to.include('WARN');
    });

    it('if a revision is damaged, although a rollback to it is refused', async () => {
      await stage.deployed([settings('one'), settings('one', 'other')]);
      await stage.patch(asSecret((await revisionSecrets())[0]), { data: { content: btoa('junk') } });
      await stage.deployed([settings('two'), settings('two', 'other')], '--only', 'ConfigMap/settings');
      expect(await refusedRollback())
        .to.include('Revision 1 of')
        .and.include('damaged');
      expect((await history('--revision', '2')).untouched.map(({ name }) => name)).to.eql(['other']);
    });
  });

  describe('rollback', () => {
    it('restores configuration, prunes what came later, and goes further back each time', async () => {
      const web = deployment('web', pods(container({ envFrom: [{ configMapRef: { name: 'settings' } }] })));
      await stage.deployed([web, settings('one'), configMap('old')]);
      await stage.deployed([web, settings('two'), configMap('old')], '--current-sha', 'good');
      await stage.deployed([web, settings('three'), configMap('new'), claim('data')]);

      let preview;
      expect(await stage.writesDuring(async () => (preview = await stage.davit('rollback', ['--dry-run'])))).to.eql([]);
      expect(preview.stdout).to.include('+ data.key: two');
      const { actions, fates } = await rollback();
      expect(actions).to.eql({ 'Deployment/web': 'update', 'ConfigMap/settings': 'update', 'ConfigMap/old': 'create' });
      expect(fates).to.eql({ 'ConfigMap/new': 'pruned', 'PersistentVolumeClaim/data': 'retained' });
      const { revisions } = await history();
      expect(revisions[2]).to.include({ isRolledBack: true });
      expect(revisions[3]).to.include({
        number: 4,
        command: 'rollback',
        restores: 2,
        sha: 'good',
        result: 'succeeded',
      });

      await rollback();
      expect(await valueOf()).to.equal('one');
      expect(await refusedRollback()).to.include('no successful revision that differs');
      expect(await refusedRollback('--to', '99')).to.include('It has these: 1, 2, 3, 4, 5.');
    });

    it('never goes forward into the revisions that --to has jumped over', async () => {
      for (const key of ['one', 'two', 'three', 'four']) await stage.deployed([settings(key)]);
      await rollback('--to', '2');
      await rollback();
      expect(await valueOf()).to.equal('one');
    });

    it('needs --to if runs that stored no revision may have made its choice wrong', async () => {
      await stage.deployed([settings('one')]);
      await stage.deployed([settings('two'), configMap('new')], '--history-limit', '0');
      expect(exited(0, await stage.davit('history', []))).to.include('runs that stored none');
      expect(await refusedRollback()).to.include('would prune ConfigMap/new');
      await rollback('--to', '1');
      expect(await refusedRollback()).to.include('Going back to revision 1 would change nothing');
    });

    it('needs --to if it would change nothing, because --except leaves out the only difference', async () => {
      await stage.deployed([settings('one'), settings('one', 'db')]);
      await stage.deployed([settings('one'), settings('two', 'db', labelled({ tier: 'db' }))]);
      expect(await refusedRollback('--except', 'tier=db')).to.include('Going back to revision 1 would change nothing');
    });

    it('needs --to in order to pass over a revision whose result was lost', async () => {
      for (const key of ['one', 'two']) await stage.deployed([settings(key)]);
      await stage.delete(await stage.record());
      await stage.deployed([settings('three')]);
      expect(await refusedRollback()).to.include('The result of revision 2 was lost');
    });

    it('deletes neither an object that a later revision marked to keep, nor one that it adopted', async () => {
      await stage.create(configMap('theirs'));
      await stage.deployed([settings('one')]);
      await stage.deployed([settings('two'), configMap('db'), configMap('theirs')]);
      await stage.deployed([
        settings('three'),
        configMap('db', annotated({ 'davit.dev/keep': 'true' })),
        configMap('theirs'),
      ]);
      await rollback();
      await rollback();
      expect(await valueOf()).to.equal('one');
      expect(await stage.survivors([configMap('db'), configMap('theirs')])).to.have.length(2);
      expect(await refusedRollback()).to.include('no successful revision that differs');
    });

    it('does not carry an adopted object that has since been deleted into its revision', async () => {
      await stage.create(configMap('theirs'));
      await stage.deployed([settings('one')]);
      await stage.deployed([settings('two'), configMap('theirs')]);
      await stage.delete(configMap('theirs'));
      await rollback();
      await rollback('--to', '3');
      expect(await stage.exists(configMap('theirs'))).to.equal(false);
    });

    it('runs no task again, leaves CRDs as they are, and says so', async () => {
      const version = (key) => [
        settings(key),
        job('migrate', pods(annotated({ key }))),
        widgetCrd(stage.group, {}, annotated({ key })),
      ];
      for (const key of ['one', 'two']) await stage.deployed(version(key), '--cluster-wide');
      let output;
      const writes = await stage.writesDuring(async () => (output = exited(0, await stage.davit('rollback', []))));
      expect(writes.filter((write) => /jobs|customresource/.test(write))).to.eql([]);
      expect(output).to.include('runs no task again').and.include('leaves CRDs as they are');
      expect(await valueOf()).to.equal('one');
    });

    it("does not prune a Retirement's target that is still waiting", async () => {
      const retiring = retirement('old', {
        targets: { kinds: ['ConfigMap'], names: ['old'] },
        when: { kind: 'Deployment', name: 'next' },
      });
      await stage.deployed([settings('one'), configMap('old')]);
      for (const key of ['two', 'three']) await stage.deployed([settings(key), retiring]);
      await rollback();
      expect([await valueOf(), await stage.exists(configMap('old'))]).to.eql(['two', true]);
    });

    it('refuses by name a revision whose API is gone, and nothing else is blocked', async () => {
      await stage.deployed([settings('one'), widgetCrd(stage.group), widget(stage.group, 'w')], '--cluster-wide');
      await stage.deployed([settings('two')], '--cluster-wide', '--allow-mass-prune');
      await eventually(async () =>
        expect(await refusedRollback('--dry-run')).to.include(
          `Widget/w: the server has no Widget in ${stage.group}/v1`,
        ),
      );
      await refusedRollback();
      await rollback('--except', 'Widget/w');
      expect(await valueOf()).to.equal('one');
    });
  });

  describe('--only and --except', () => {
    const app = (key, ...extra) => [settings(key, 'web', labelled({ app: 'web' })), settings(key, 'worker'), ...extra];

    it('neither write nor prune what is left out, and store the previous revision with those objects replaced', async () => {
      await stage.deployed(app('one', configMap('leaving'), settings('one', 'old', labelled({ app: 'web' }))));
      const { actions, fates } = await stage.deployReport(app('two'), '--only', 'app=web');
      expect(actions).to.eql({ 'ConfigMap/web': 'update' });
      expect(fates).to.eql({ 'ConfigMap/leaving': 'retained', 'ConfigMap/old': 'pruned' });
      const { objects, revisions } = await history('--revision', '2');
      expect(revisions[0].isPartial).to.equal(true);
      expect(objects.map(({ metadata, data }) => `${metadata.name}=${data.key}`)).to.have.members([
        'web=two',
        'worker=one',
        'leaving=value',
      ]);

      await stage.deployed(app('three'));
      await rollback('--except', 'ConfigMap/worker');
      expect([await valueOf('web'), await valueOf('worker'), await valueOf('leaving')]).to.eql([
        'two',
        'three',
        'value',
      ]);
    });

    it('refuse a term that matches nothing, but let --except name a kind that is absent', async () => {
      expect(await stage.refused(app('one'), '--except', 'ConfigMap/wroker')).to.include(
        'Did you mean ConfigMap/worker?',
      );
      expect(await stage.refused(app('one'), '--only', 'Job')).to.include('matches no object');
      await stage.deployed(app('one'), '--except', 'Job');
    });

    it('let the live labels protect an object from --except, and never let --only ship nothing', async () => {
      await stage.deployed(app('one'));
      const unlabelled = [settings('two', 'web'), settings('two', 'worker')];
      expect(await stage.refused(unlabelled, '--only', 'app=web')).to.include('matches no object');
      expect(await stage.deployActions(unlabelled, '--except', 'app=web')).to.eql({ 'ConfigMap/worker': 'update' });
    });

    it('still stop a run from the wrong folder', async () => {
      await stage.deployed([deployment('web'), ...app('one', configMap('shared'))]);
      expect(await stage.refused([configMap('shared')], '--only', 'Deployment')).to.include('--allow-mass-prune');
    });

    it('postpone the restart of a workload that is left out, and protect the keys that it requires', async () => {
      const web = deployment(
        'web',
        pods(container({ env: [{ name: 'A', valueFrom: { configMapKeyRef: { name: 'settings', key: 'key' } } }] })),
      );
      await stage.deployed([web, settings('one')]);
      expect(await stage.refused([web, object('v1', 'ConfigMap', 'settings')], '--only', 'ConfigMap')).to.include(
        'drops the key',
      );
      expect(await stage.deployed([web, settings('two')], '--only', 'ConfigMap')).to.include(
        'leaves out Deployment/web',
      );
      expect(await stage.deployActions([web, settings('two')])).to.include({ 'Deployment/web': 'update' });
    });

    it('leave the other members in the revision of a --no-prune deploy too', async () => {
      await stage.deployed(app('one'), '--history-limit', '0');
      for (const key of ['two', 'three']) await stage.deployed([app(key)[0]], '--no-prune');
      expect((await rollback()).fates).to.eql({});
      expect([await valueOf('web'), await valueOf('worker')]).to.eql(['two', 'one']);
    });
  });

  it('lists the releases of a namespace, and warns of a ConfigMap that only looks like a record', async () => {
    for (const release of ['blue', 'green']) await stage.deployed([configMap(release)], '--release', release);
    await stage.create(configMap('davit.fake'));
    const result = await davit(['list', 'sandbox', stage.namespace, ...JSON_OUTPUT], {
      env: { KUBECONFIG: stage.kubeconfig },
    });
    const { releases, warnings } = JSON.parse(result.stdout);
    expect(releases.map(({ release, revision, lastDeploy }) => [release, revision, lastDeploy.status])).to.eql([
      ['blue', 1, 'succeeded'],
      ['green', 1, 'succeeded'],
    ]);
    expect(warnings).to.have.length(1);
  });
});
