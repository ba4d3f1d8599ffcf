import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { deploy, GuardError, prune } from '../../lib/index.ts';
import { eventually } from '../sandbox/eventually.ts';
import { ROOT } from '../support/cli.ts';
import { newFleet, withThreeClusters } from '../support/fleet.ts';
import { mergeKubeconfigs } from '../support/kubeconfigs.ts';
import {
  annotated,
  behaving,
  claim,
  configMap,
  deployment,
  job,
  namespace,
  object,
  pods,
  secret,
  widget,
  widgetCrd,
} from '../support/objects.ts';
import { exited } from '../support/stage.ts';

const value = (name, key = '{{v}}') => configMap(name, { data: { key } });
const everywhere = (key) => [key, key, key];

describe('a project', () => {
  const sandboxes = withThreeClusters();
  const fleetOf = (releases, more = {}) => newFleet(sandboxes, releases, more);
  const deployed = (fleet, v, ...flags) => fleet.result(0, 'deploy', '--bindings', `v=${v}`, ...flags);
  async function refused(fleet, command, ...flags) {
    let output;
    expect(await fleet.writesDuring(async () => (output = exited(1, await fleet.davit(command, ...flags))))).to.eql([]);
    return output;
  }

  describe('is deployed', () => {
    it('wave by wave and by needs, with the target on every line, and a rerun writes nothing', async () => {
      const fleet = fleetOf(
        { shop: [value('shop', '{{environment}} {{cluster}} {{release}}')], db: [value('db')] },
        { releases: { shop: { needs: ['db'] } } },
      );
      const output = exited(0, await fleet.davit('deploy', '--bindings', 'v=1'));
      const order = [...output.matchAll(/\[(\w+\/\w+)\] +ConfigMap\/\w+ created/g)].map(([, name]) => name);
      expect(order.slice(0, 2)).to.eql(['eu/db', 'eu/shop']);
      for (const cluster of ['us', 'ap'])
        expect(order.filter((name) => name.startsWith(cluster))).to.eql([`${cluster}/db`, `${cluster}/shop`]);
      expect(output)
        .to.match(/2 +ap +db +succeeded +.*created/)
        .and.not.include('WARN');
      expect(await fleet.values('shop')).to.eql(['eu', 'us', 'ap'].map((cluster) => `${fleet.env} ${cluster} shop`));
      expect(await fleet.writesDuring(() => deployed(fleet, 1))).to.eql([]);
    });

    it('with options from the release, the environment, the cluster and the command line, in that order', async () => {
      const more = {
        releases: {
          shop: { bindings: [{ m: { a: 'release', b: 'release', c: 'release', d: 'release' } }], prune: false },
        },
        environment: { waves: [['eu']], bindings: [{ m: { b: 'env', c: 'env', d: 'env' } }] },
        clusters: { eu: { bindings: [{ m: { c: 'cluster', d: 'cluster' } }] } },
      };
      const shop = value('shop', '{{m.a}} {{m.b}} {{m.c}} {{m.d}}');
      const fleet = fleetOf({ shop: [shop, configMap('old')] }, more);
      await fleet.result(0, 'deploy', '--bindings', 'm.d=flag');
      expect((await fleet.values('shop'))[0]).to.equal('release env cluster flag');
      fleet.setObjects('shop', [shop]);
      await fleet.result(0, 'deploy');
      expect((await fleet.values('old'))[0]).to.equal('value');
      await fleet.result(0, 'deploy', '--prune');
      expect((await fleet.values('old'))[0]).to.equal(null);
    });

    it('only once every target is valid', async () => {
      const fleet = fleetOf(
        { shop: [configMap('a', { metadata: { labels: { v: '{{v}}' } } })] },
        { environment: { bindings: ['v=fine'] }, clusters: { ap: { bindings: ['v=not fine'] } } },
      );
      await fleet.result(0, 'deploy', '--cluster', 'ap', '--bindings', 'v=fine');
      expect(await refused(fleet, 'deploy')).to.match(/app\.yaml\.hbs:2: \[ap\/shop\] ConfigMap\/a/);
    });

    it('with a resource whose CRD and namespace come from a release that it needs, and torn down in reverse', async () => {
      const group = 'needed.example.com';
      const fleet = fleetOf(
        { shop: [widget(group, 'w')], operator: [widgetCrd(group), configMap('a')] },
        { environment: { waves: [['us']] } },
      );
      expect(await refused(fleet, 'plan', '--cluster-wide')).to.include('the server has no Widget');
      fleet.configure({
        environment: { waves: [['us']], clusterWide: true },
        releases: { shop: { needs: ['operator'], createNamespace: false } },
      });
      expect((await fleet.result(0, 'plan')).targets[0].plan.unchecked.join()).to.include('Widget/w');
      await fleet.result(0, 'deploy');
      const { plan } = (await fleet.result(0, 'prune', '--all', '--dry-run')).targets[1];
      expect(plan.removals.find(({ id }) => id.name === `widgets.${group}`).fate).to.equal('waiting');
      const writes = await fleet.writesDuring(() => fleet.result(0, 'prune', '--all'));
      expect(writes.filter((write) => /delete .*widgets/.test(write))).to.eql([
        'us delete widgets/w',
        `us delete customresourcedefinitions/widgets.${group}`,
      ]);
    });

    it('no further than a wave that fails', async () => {
      const fleet = fleetOf({ shop: [value('shop'), job('migrate', pods(behaving('fail')))] });
      expect(await fleet.statuses(1, 'deploy', '--bindings', 'v=1')).to.eql({
        'eu/shop': 'failed',
        'us/shop': 'skipped',
        'ap/shop': 'skipped',
      });
      expect(await fleet.values('shop')).to.eql(['1', null, null]);
    });

    it('in part, with a term of --only that matches in one release', async () => {
      const fleet = fleetOf({ shop: [value('shop')], db: [value('db')] });
      await deployed(fleet, 1);
      await deployed(fleet, 2, '--only', 'ConfigMap/db', '--cluster', 'eu', 'ap');
      expect([await fleet.values('shop'), await fleet.values('db')]).to.eql([everywhere('1'), ['2', '1', '2']]);
      expect(await refused(fleet, 'deploy', '--bindings', 'v=2', '--only', 'ConfigMap/dv')).to.include(
        'Did you mean ConfigMap/db?',
      );
    });

    it('by two runs at once, and both end', async () => {
      const fleet = fleetOf({ shop: [value('shop')], db: [value('db')] });
      await Promise.all([deployed(fleet, 1), deployed(fleet, 1)]);
      expect(await fleet.values('db')).to.eql(everywhere('1'));
    });
  });

  describe('goes to the right cluster', () => {
    it('by its address alone, and refuses a context or an id that disagrees', async () => {
      const fleet = fleetOf({ shop: [value('shop')] });
      const pin = (eu) => fleet.configure({ environment: { waves: [['eu']], bindings: ['v=1'] }, clusters: { eu } });
      const idOf = async (name) =>
        (await sandboxes[name].request('GET', '/api/v1/namespaces/kube-system')).body.metadata.uid;
      pin({ server: sandboxes.us.server });
      expect(await refused(fleet, 'deploy')).to.match(
        /davit\.yaml:\d+: the cluster eu is at .* your context eu points at/,
      );
      pin({ id: await idOf('us') });
      expect(await refused(fleet, 'deploy')).to.include('pinned by the uid of kube-system');
      pin({ context: null, server: `${sandboxes.us.server}/`, id: await idOf('us') });
      await fleet.result(0, 'deploy');
      expect(await fleet.values('shop')).to.eql([null, '1', null]);
    });

    it("and refuses another environment's release without --adopt", async () => {
      const fleet = fleetOf({ shop: [value('shop')] }, { environments: { staging: { waves: [['eu']] } } });
      await deployed(fleet, 1);
      expect(await refused(fleet, 'deploy', '--env', 'staging', '--bindings', 'v=2')).to.include(
        `belongs to the environment ${fleet.env}`,
      );
      await refused(fleet, 'prune', '--env', 'staging', '--all');
      await deployed(fleet, 1, '--env', 'staging', '--adopt');
      await refused(fleet, 'deploy', '--bindings', 'v=1');
    });

    it("and refuses another project's release, and another environment's in every command", async () => {
      const fleet = fleetOf({ shop: [value('shop'), deployment('web')] });
      const configure = (name) =>
        fleet.configure({
          ...(name && { name }),
          environment: { waves: [['eu']] },
          environments: { other: { waves: [['eu']] } },
        });
      configure('first');
      await deployed(fleet, 1);
      for (const words of ['restart --deployments web', 'run --template t', 'status'])
        expect(await refused(fleet, ...words.split(' '), '--env', 'other')).to.include('belongs to the environment');
      for (const name of ['second', undefined]) {
        configure(name);
        expect(await refused(fleet, 'deploy', '--bindings', 'v=2')).to.include('belongs to the project first');
      }
      expect(exited(0, await fleet.davit('deploy', '--bindings', 'v=1', '--adopt'))).to.include(
        'this run takes it over',
      );
      await deployed(fleet, 2);
    });

    it('and refuses two targets that are one release, or that have one object', async () => {
      const fleet = fleetOf({ shop: [value('a')] }, { clusters: { ap: { context: 'us' } } });
      expect(await refused(fleet, 'deploy', '--bindings', 'v=1')).to.include(
        'us/shop and ap/shop are the same release',
      );
      const twice = fleetOf({ shop: [configMap('a')], db: [configMap('a')] });
      expect(await refused(twice, 'deploy')).to.include('ConfigMap/a is in the input of both eu/shop and eu/db');
    });

    it('and writes nothing if one is unreachable, unless --cluster goes round it', async () => {
      const fleet = fleetOf({ shop: [value('shop')] });
      const gone = { name: 'ap', kubeconfig: sandboxes.ap.kubeconfigFor({ server: 'https://127.0.0.1:1' }) };
      fleet.kubeconfig = mergeKubeconfigs([
        ...['eu', 'us'].map((name) => ({ name, kubeconfig: sandboxes[name].kubeconfig })),
        gone,
      ]);
      expect(await refused(fleet, 'deploy', '--bindings', 'v=1'))
        .to.include('[ap]')
        .and.include('--cluster eu us');
      await deployed(fleet, 1, '--cluster', 'eu', 'us');
    });
  });

  describe('deletes', () => {
    it('after one question, and no more than that named', async () => {
      const fleet = fleetOf({ shop: [configMap('stays'), configMap('old')] });
      await fleet.result(0, 'deploy');
      fleet.setObjects('shop', [configMap('stays'), configMap('late')]);
      const questions = [];
      expect(await deploy({ ...fleet.options(), confirm: () => false }).catch((error) => error)).to.be.instanceOf(
        GuardError,
      );
      async function confirm(deletions) {
        questions.push(deletions);
        // A member appears that the question did not name.
        const { metadata } = (await fleet.request('us', 'GET', '/configmaps/old')).body;
        const annotations = { 'davit.dev/member': metadata.annotations['davit.dev/member'].replace(/old$/, 'extra') };
        await fleet.request(
          'us',
          'POST',
          '/configmaps',
          configMap('extra', { metadata: { labels: metadata.labels, annotations } }),
        );
        return true;
      }
      expect((await deploy({ ...fleet.options(), confirm })).status).to.equal('succeeded');
      expect(questions).to.eql([['eu', 'us', 'ap'].map((cluster) => `[${cluster}/shop] prune ConfigMap/old`)]);
      expect([await fleet.values('old'), await fleet.values('extra')]).to.eql([
        everywhere(null),
        [null, 'value', null],
      ]);
    });

    it('no object that moves to another release', async () => {
      const fleet = fleetOf(
        { db: [configMap('db'), configMap('moving')], shop: [configMap('shop')] },
        { releases: { shop: { needs: ['db'] } } },
      );
      await fleet.result(0, 'deploy');
      fleet.setObjects('db', [configMap('db')]);
      fleet.setObjects('shop', [configMap('shop'), configMap('moving')]);
      const writes = await fleet.writesDuring(async () => {
        expect(exited(0, await fleet.davit('deploy', '--release', 'db'))).to.include('it is in the input of ap/shop');
        await fleet.result(0, 'deploy', '--adopt');
      });
      expect(writes.filter((write) => /delete configmaps/.test(write))).to.eql([]);
    });

    it("a release's own object with --release, but only if the other releases can be rendered", async () => {
      const fleet = fleetOf(
        { db: [configMap('db'), configMap('old')], shop: [value('shop')] },
        { environment: { waves: [['eu']] } },
      );
      await deployed(fleet, 1);
      fleet.setObjects('db', [configMap('db')]);
      const deployDb = async (...flags) => exited(0, await fleet.davit('deploy', '--release', 'db', ...flags));
      expect(await deployDb()).to.include('ConfigMap/old retained: it may have moved to eu/shop');
      expect(await deployDb('--bindings', 'v=1')).to.include('ConfigMap/old pruned');
    });

    it("nothing of another project that has an environment of the same name, and doesn't advise that", async () => {
      const environment = { waves: [['eu']] };
      const theirs = fleetOf({ db: [configMap('db')] }, { environment });
      await theirs.result(0, 'deploy');
      const ours = fleetOf({ shop: [configMap('shop')] }, { environments: { [theirs.env]: environment } });
      const plan = async () => exited(0, await ours.davit('plan', '--env', theirs.env));
      expect(await plan())
        .to.include("or is another project's")
        .and.not.include('davit prune');
      ours.configure({ name: 'ours', environments: { [theirs.env]: environment } });
      expect(await plan()).not.to.include('WARN');
    });

    it('no release that has left the file, but reports it', async () => {
      const fleet = fleetOf({ shop: [configMap('shop')], db: [configMap('db')] });
      await fleet.result(0, 'deploy');
      expect(exited(0, await fleet.davit('deploy', '--release', 'shop'))).not.to.include('WARN');
      fleet.configure({ environment: { releases: ['shop'] } });
      expect(exited(0, await fleet.davit('deploy'))).to.include(`davit prune ${fleet.namespace} us --release db --all`);
      expect(await fleet.values('db')).to.eql(everywhere('value'));
    });

    it('a preview namespace that two releases share', async () => {
      const fleet = fleetOf({ shop: [configMap('shop')], db: [configMap('db')] });
      fleet.configure({ environment: { waves: [['eu']], namespace: 'fleet-{{pr}}' } });
      const bindings = [`pr=${fleet.namespace.slice('fleet-'.length)}`];
      expect(await refused(fleet, 'deploy')).to.match(/davit\.yaml:\d+: pr is not defined/);
      expect(exited(0, await fleet.davit('deploy', '--bindings', ...bindings))).not.to.include('WARN');
      expect((await prune({ ...fleet.options(), bindings, all: true, allowDelete: ['Namespace'] })).status).to.equal(
        'succeeded',
      );
      expect((await fleet.request('eu', 'GET', '')).status).to.equal(404);
    });
  });

  describe('soaks a wave', () => {
    it('with its check, which is no shell line, is not run by plan, and is repeated only until it has passed', async () => {
      const fleet = fleetOf({ shop: [value('shop')] }, { environment: { check: ['./check', '$HOME;x'] } });
      expect(await refused(fleet, 'deploy', '--bindings', 'v=1')).to.include('not an executable file');
      fleet.setCheck('echo too many errors; exit 1');
      await fleet.result(0, 'plan', '--bindings', 'v=1');
      expect(fleet.checks()).to.eql([]);
      for (const _ of [1, 2])
        expect((await fleet.result(1, 'deploy', '--bindings', 'v=1')).problems.join()).to.include('too many errors');
      expect(await fleet.values('shop')).to.eql(['1', null, null]);
      expect((await fleet.davit('status')).stdout).to.match(/^eu .* not soaked$/m);
      fleet.setCheck('true');
      for (const _ of [1, 2]) await deployed(fleet, 1);
      expect(fleet.checks()).to.have.members(
        ['eu', 'eu', 'eu', 'us', 'ap'].map((cluster) => `${fleet.env} ${cluster} ${cluster} $HOME;x`),
      );
    });

    it('and goes no further if someone rolls it back meanwhile', async () => {
      const fleet = fleetOf(
        { shop: [value('shop')] },
        { environment: { check: ['./check'], rollbackOnFailure: true } },
      );
      fleet.setCheck('true');
      await deployed(fleet, 1);
      fleet.setCheck(`${ROOT}exe/davit rollback --env $DAVIT_ENVIRONMENT --cluster $DAVIT_CLUSTER`);
      const { problems, targets } = await fleet.result(1, 'deploy', '--bindings', 'v=2');
      expect([problems.join().includes('[eu/shop] Another run has changed it'), targets[0].rollback]).to.eql([
        true,
        undefined,
      ]);
      expect(await fleet.values('shop')).to.eql(everywhere('1'));
    });

    it('with a check that must be on PATH before the first write, and may leave a process behind', async () => {
      const fleet = fleetOf({ shop: [configMap('shop')] }, { environment: { check: ['curl -f x'] } });
      await fleet.result(0, 'plan');
      expect(await refused(fleet, 'deploy')).to.include('not an executable file on PATH');
      fleet.configure({ environment: { check: ['sh', '-c', 'sleep 20 & exit 0'] } });
      await fleet.result(0, 'deploy', '--cluster', 'eu', '--global-timeout', '10s');
    });

    it('and fails a check that hangs', async () => {
      const fleet = fleetOf(
        { shop: [value('shop')] },
        { environment: { check: ['./check'], globalTimeoutSeconds: 2 } },
      );
      fleet.setCheck('sleep 30');
      expect((await fleet.result(1, 'deploy', '--bindings', 'v=1')).problems.join()).to.include(
        'did not finish within 2s',
      );
    });

    it('and stops at a crash, or passes without one', async () => {
      const fleet = fleetOf(
        { shop: [deployment('web', pods(behaving('fail', { 'run-ms': 2500 })))] },
        { environment: { soak: '1m' } },
      );
      const { problems, targets } = await fleet.result(1, 'deploy');
      expect(problems.join()).to.include('[eu/shop] During the soak, Deployment/web failed');
      expect(targets.map(({ status }) => status)).to.eql(['succeeded', 'skipped', 'skipped']);
      await fleetOf({ shop: [deployment('web')] }, { environment: { soak: '1s' } }).result(0, 'deploy');
    });

    it('again after SIGINT', async () => {
      const fleet = fleetOf({ shop: [value('shop')] }, { environment: { soak: '1m', rollbackOnFailure: true } });
      for (const _ of [1, 2]) {
        const run = fleet.davit('deploy', '--bindings', 'v=1');
        await run.printed('Soaking wave 1');
        run.kill('SIGINT');
        expect(exited(1, await run)).to.include('The soak of wave 1 did not finish');
      }
      expect(await fleet.values('shop')).to.eql(['1', null, null]);
    });
  });

  describe('goes back', () => {
    const guarded = { environment: { check: ['./check'], rollbackOnFailure: true } };

    it('everywhere, newest first, if a check of the last wave fails', async () => {
      const fleet = fleetOf({ shop: [value('shop'), configMap('old')], db: [configMap('db')] }, guarded);
      fleet.setCheck('true');
      await deployed(fleet, 1);
      fleet.setObjects('shop', [value('shop'), configMap('new')]);
      fleet.setCheck('test $DAVIT_CLUSTER != ap');
      const output = exited(1, await fleet.davit('deploy', '--bindings', 'v=2'));
      expect([...output.matchAll(/\[(\w+\/\w+)\] Rolling back to/g)].map(([, name]) => name))
        .to.have.length(3)
        .and.have.property(2, 'eu/shop');
      expect(await Promise.all(['shop', 'old', 'new'].map(fleet.values))).to.eql([
        everywhere('1'),
        everywhere('value'),
        everywhere(null),
      ]);
    });

    it('from a first deploy by removing it, except for its volumes and what it adopted', async () => {
      const fleet = fleetOf(
        { shop: [value('shop'), claim('data', annotated({ 'davit.dev/verify': 'false' }))], db: [configMap('theirs')] },
        guarded,
      );
      await sandboxes.eu.request('POST', '/api/v1/namespaces', namespace(fleet.namespace));
      await fleet.request('eu', 'POST', '/configmaps', configMap('theirs'));
      fleet.setCheck('false');
      const { targets } = await fleet.result(
        1,
        'deploy',
        '--bindings',
        'v=1',
        '--allow-delete',
        'PersistentVolumeClaim',
      );
      expect(targets.slice(0, 2).map(({ rollback }) => rollback.status)).to.eql(['succeeded', 'failed']);
      expect([(await fleet.values('shop'))[0], (await fleet.values('theirs'))[0]]).to.eql([null, 'value']);
      expect((await fleet.request('eu', 'GET', '/persistentvolumeclaims/data')).body.metadata).not.to.have.property(
        'deletionTimestamp',
      );
    });

    it('with rollback, after an object has moved between two releases and back', async () => {
      const fleet = fleetOf(
        { db: [value('db'), value('moving')], shop: [value('shop')] },
        { environment: { ...guarded.environment, waves: [['eu']] } },
      );
      fleet.setCheck('true');
      await deployed(fleet, 1);
      fleet.setObjects('db', [value('db')]);
      fleet.setObjects('shop', [value('shop'), value('moving')]);
      fleet.setCheck('false');
      await fleet.result(1, 'deploy', '--bindings', 'v=2', '--adopt');
      fleet.setCheck('true');
      await deployed(fleet, 2, '--adopt');
      const writes = await fleet.writesDuring(() => fleet.result(0, 'rollback', '--adopt'));
      const { data, metadata } = (await fleet.request('eu', 'GET', '/configmaps/moving')).body;
      expect([
        data.key,
        metadata.annotations['davit.dev/member'].includes('/db'),
        writes.join().includes('delete configmaps'),
      ]).to.eql(['1', true, false]);
    });

    it('with rollback, and warns of a cluster that may have had the same deploy in an earlier run', async () => {
      const fleet = fleetOf({ shop: [value('shop')] });
      await deployed(fleet, 1);
      await deployed(fleet, 2, '--cluster', 'eu');
      await deployed(fleet, 2);
      expect(exited(0, await fleet.davit('rollback'))).to.include('also run this with --cluster eu --release shop');
    });

    it('with rollback, only where the last deploy changed something', async () => {
      const fleet = fleetOf({ shop: [value('shop')], db: [value('db', '{{d}}')] });
      await deployed(fleet, '1,d=1');
      await deployed(fleet, '2,d=2');
      await deployed(fleet, '3,d=2', '--cluster', 'eu');
      const state = async () => [await fleet.values('shop'), await fleet.values('db')];
      expect(await fleet.writesDuring(() => fleet.result(0, 'rollback', '--dry-run'))).to.eql([]);
      await fleet.result(0, 'rollback');
      expect(await state()).to.eql([everywhere('2'), everywhere('2')]);
      await fleet.result(0, 'rollback');
      expect(await state()).to.eql([everywhere('1'), everywhere('1')]);
      expect(await refused(fleet, 'rollback')).to.include('has an earlier revision');
      expect(await refused(fleet, 'rollback', '--to', '3')).to.include('different deploys');
    });
  });

  it('has one plan, which shows a common change once, holds no secret, and can be saved', async () => {
    const fleet = fleetOf({
      shop: [value('shop'), value('local', '{{cluster}}-{{v}}'), secret('login', { password: 'planted-{{v}}' })],
    });
    await deployed(fleet, 1);
    const file = join(fleet.folder, 'approved.plan');
    const { stdout, code } = await fleet.davit(
      'plan',
      '--bindings',
      'v=2',
      '--output',
      'markdown',
      '--out',
      file,
      '--exit-code',
    );
    expect(code).to.equal(2);
    expect(stdout).to.include('shop on all 3 clusters').and.include('shop on ap');
    expect([stdout.split('ConfigMap/shop').length - 1, stdout.split('ConfigMap/local').length - 1]).to.eql([1, 3]);
    expect(stdout + readFileSync(file, 'utf8')).not.to.include('planted');

    await fleet.request('ap', 'PATCH', '/configmaps/shop', { data: { key: 'hot fix' } });
    expect(await refused(fleet, 'deploy', '--bindings', 'v=2', '--plan', file))
      .to.include('[ap/shop]')
      .and.include('hot fix');
    await deployed(fleet, 2, '--plan', file, '--cluster', 'eu', 'us');
  });

  it('has one status, in which a cluster that lags or has drifted stands out, and a history and a list', async () => {
    const fleet = fleetOf({ shop: [value('shop')] });
    await deployed(fleet, 1, '--current-sha', 'old', '--cluster', 'eu', 'us');
    await deployed(fleet, 2, '--current-sha', 'new', '--cluster', 'eu');
    await fleet.request('eu', 'PATCH', '/configmaps/shop', { data: { key: 'hot fix' } });
    const { stdout, code } = await fleet.davit('status', '--exit-code');
    expect(code).to.equal(2);
    expect(stdout).to.match(
      /^eu +shop +new +healthy +1 drifted +-\nus +shop +old +healthy +- +behind new\nap +shop +- +not deployed/m,
    );
    expect((await fleet.davit('history')).stdout).to.match(/# eu\/shop\nREV.*\n1 .*\n2 .*\n\n# us\/shop/);
    expect((await fleet.davit('list')).stdout).to.match(/^us +fleet-\d+ +shop +1 /m);
  });

  it('shows no lag for a cluster in which the last deploy had nothing to change', async () => {
    const fleet = fleetOf({ shop: [value('shop')] }, { environment: { bindings: ['v=1'] } });
    await fleet.result(0, 'deploy', '--current-sha', 'old');
    fleet.configure({ environment: { bindings: ['v=1'] }, clusters: { eu: { bindings: ['v=2'] } } });
    await fleet.result(0, 'deploy', '--current-sha', 'new');
    expect((await fleet.davit('status')).stdout.match(/shop +new +healthy +- +-$/gm)).to.have.length(3);
    for (const sha of ['new', 'newer'])
      expect(await fleet.writesDuring(() => fleet.result(0, 'deploy', '--current-sha', sha))).to.eql([]);
    await deployed(fleet, 3, '--current-sha', 'bad');
    await fleet.result(0, 'rollback', '--cluster', 'eu');
    expect((await fleet.davit('status')).stdout).to.match(/^us +shop +bad .* not rolled back to new$/m);
  });

  it('restarts, runs a task and retires in the releases that have what it takes', async () => {
    const template = object('v1', 'PodTemplate', 'tasks', {
      template: { spec: { restartPolicy: 'Never', containers: [{ name: 'task-runner', image: 'app:1' }] } },
    });
    const fleet = fleetOf(
      { shop: [deployment('web'), template, configMap('old')], db: [configMap('db')] },
      { environment: { waves: [['eu'], ['us']] } },
    );
    await fleet.result(0, 'deploy');
    const onlyShop = { 'eu/shop': 'succeeded', 'eu/db': 'skipped', 'us/shop': 'succeeded', 'us/db': 'skipped' };
    expect(await fleet.statuses(0, 'restart', '--deployments', 'web')).to.eql(onlyShop);
    expect(await refused(fleet, 'restart', '--deployments', 'wep')).to.include('Did you mean web?');
    expect(await eventually(() => fleet.statuses(0, 'run', '--template', 'tasks'))).to.eql(onlyShop);
    fleet.setObjects('shop', [
      deployment('web'),
      template,
      object('davit.dev/v1', 'Retirement', 'r', { spec: { targets: { kinds: ['ConfigMap'], names: ['old'] } } }),
    ]);
    expect(await fleet.statuses(0, 'retire')).to.eql(onlyShop);
    expect(await fleet.values('old')).to.eql(everywhere(null));
  });
});
