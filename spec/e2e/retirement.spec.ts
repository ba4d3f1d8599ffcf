import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import {
  annotated,
  claim,
  configMap,
  deployment,
  labelled,
  retirement,
  service,
  widget,
  widgetCrd,
  workload,
} from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('Retirements', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const base = configMap('base');
  const installKinds = (...crds) => stage.deployed(crds, '--cluster-wide', '--release', 'kinds');

  describe('in an API migration', () => {
    const [cloud, other] = ['example.com/cloud-resource', 'example.com/other'];
    const old = (name, finalizers = [cloud]) =>
      widget(`old.${stage.group}`, name, { deletionPolicy: 'Delete' }, labelled({ generation: 'old' }), {
        metadata: { finalizers },
      });
    const twin = (name) => widget(`new.${stage.group}`, name);
    const becomeReady = (name) =>
      stage.patch(twin(name), { status: { conditions: [{ type: 'Ready', status: 'True' }] } });
    const migration = (more = {}) =>
      retirement('old-widgets', {
        targets: { kinds: [`Widget.old.${stage.group}`], selector: 'generation=old' },
        when: { kind: `Widget.new.${stage.group}`, sameName: true, state: 'ready' },
        prepare: { metadata: { annotations: { 'example.com/paused': 'true' } }, spec: { deletionPolicy: 'Orphan' } },
        removeFinalizers: [cloud],
        ...more,
      });

    beforeEach(() => {
      const spec = { type: 'object', properties: { deletionPolicy: { type: 'string' } } };
      return installKinds(widgetCrd(`old.${stage.group}`, { spec }), widgetCrd(`new.${stage.group}`));
    });

    it('patches the old objects first, and deletes each once its successor is ready', async () => {
      await stage.deployed([old('a'), old('b')]);
      const objects = [twin('a'), twin('b'), migration()];
      expect(await stage.planned(objects)).to.match(
        /\? Widget.old.\S+\/a wait until Widget.new.\S+\/a is ready, then prune\n.*paused.*\n.*Delete\n.*Orphan/,
      );

      const writes = await stage.requestsDuring(() => stage.deployed(objects));
      const patched = writes.filter(({ verb, dryRun }) => verb === 'patch' && !dryRun);
      expect(patched.map(({ uri }) => uri.slice('/apis/'.length, 9))).to.eql(['old', 'old', 'new', 'new']);
      expect(await stage.get(old('a'))).to.deep.nested.include({
        'spec.deletionPolicy': 'Orphan',
        'metadata.finalizers': [cloud],
      });
      expect(await stage.writesDuring(() => stage.deployed(objects))).to.eql([]);

      await becomeReady('a');
      // The output must name the API group, because both groups have a Widget/a.
      expect(await stage.deployed(objects))
        .to.include(`Widget.old.${stage.group}/a pruned`)
        .and.include('1 pruned, 1 waiting');
      expect(await stage.survivors([old('a'), old('b')])).to.eql(['Widget/b']);
      expect(await stage.survivors(objects.slice(0, 2))).to.have.length(2);
    });

    it('is finished by a second run, whichever write the first run is killed at', async () => {
      for (const fatalWrite of [1, 2, 3, 4, 5]) {
        const name = `w${fatalWrite}`;
        await stage.create(old(name));
        await stage.create(twin(name));
        await becomeReady(name);
        let [writes, run] = [0, undefined];
        const killer = ({ method, path }) => {
          if (method === 'GET' || path.includes('dryRun') || ++writes < fatalWrite) return undefined;
          run.kill('SIGKILL');
          return 'reset';
        };
        expect((await stage.through(killer, () => (run = stage.retire([migration()])))).code, name).to.equal(null);
        if (await stage.exists(old(name))) {
          const { spec, metadata } = await stage.get(old(name));
          expect(spec.deletionPolicy === 'Orphan' || metadata.finalizers.includes(cloud), name).to.equal(true);
        }
        if (fatalWrite > 1) await stage.ageLock();
        exited(0, await stage.retire([migration()]));
        expect(await stage.exists(old(name)), name).to.equal(false);
      }
    });

    it('removes only the named finalizer, and none without a Retirement', async () => {
      await stage.deployed([base, old('a', [cloud, other])]);
      const shortTimeout = ['--global-timeout', '1s'];
      expect(exited(70, await stage.deploy([base], ...shortTimeout))).to.include(
        `held by the finalizer ${cloud} and ${other}`,
      );
      exited(70, await stage.deploy([base, migration({ when: undefined })], ...shortTimeout));
      expect((await stage.get(old('a'))).metadata.finalizers).to.eql([other]);
    });

    it('refuses a prepare patch that the server would drop', async () => {
      await stage.create(old('a'));
      const mistyped = migration({ when: undefined, prepare: { spec: { deletionPolcy: 'Orphan' } } });
      expect(await stage.refused([base, mistyped])).to.include(
        "Widget/a: its Retirement's prepare patch is not in effect",
      );
    });

    it('does not delete an object whose prepare patch was reverted', async () => {
      await stage.create(old('a'));
      const undo = async ({ method, path }) => {
        if (method === 'PATCH' && path.includes('/configmaps/base') && !path.includes('dryRun'))
          await stage.patch(old('a'), { spec: { deletionPolicy: 'Delete' } });
      };
      exited(1, await stage.through(undo, () => stage.deploy([base, migration({ when: undefined })])));
      expect((await stage.get(old('a'))).metadata)
        .to.deep.include({ finalizers: [cloud] })
        .and.not.have.property('deletionTimestamp');
    });

    it("protects its targets from a filtered prune, whether it is unlabelled or has another team's label", async () => {
      const team = (name) => labelled({ team: name });
      const flags = ['--selector', 'team=a', '--selector-as-filter'];
      const stays = configMap('base', team('a'));
      await stage.deployed(
        [stays, widget(`old.${stage.group}`, 'a', {}, labelled({ generation: 'old' }), team('a'))],
        ...flags,
      );
      const theirs = { ...migration(), metadata: { name: 'theirs', labels: { team: 'b' } } };
      expect(await stage.writesDuring(() => stage.deployed([stays, theirs], ...flags))).to.eql([]);
      expect(await stage.deployFates([stays, migration()], ...flags)).to.eql({ 'Widget/a': 'waiting' });
    });

    it('refuses a mistyped kind if the intended targets would be pruned as a result', async () => {
      const mistyped = migration({ targets: { kinds: [`Widgets.old.${stage.group}`], selector: 'generation=old' } });
      expect(await stage.deployed([base, old('a'), mistyped])).to.include('the server has no kind Widgets.old');
      expect(await stage.refused([base, mistyped])).to.include(`Did you mean Widget.old.${stage.group}?`);
    });

    it('does not accept a successor that is itself being pruned', async () => {
      await stage.deployed([base, old('a'), twin('a')]);
      await becomeReady('a');
      await stage.deployed([base, migration()]);
      expect(await stage.exists(old('a'))).to.equal(true);
    });
  });

  describe('of a bootstrap install', () => {
    const temporary = labelled({ bootstrap: 'true' });
    const bootstrap = [
      deployment('boot', temporary),
      workload('StatefulSet', 'boot', { spec: { serviceName: 'boot' } }, temporary),
      service('boot', temporary),
    ];
    const handOver = () =>
      retirement('bootstrap', {
        targets: { kinds: ['Deployment', 'StatefulSet.apps', 'Service'], selector: 'bootstrap=true' },
        when: { kind: `Widget.${stage.group}`, name: 'main', state: 'exists' },
      });

    it('waits, with --every, until the custom resource exists', async () => {
      await Promise.all([...bootstrap, deployment('permanent')].map(stage.create));
      const run = stage.retire([handOver(), configMap('not-deployed')], '--every', '1s');
      await run.printed(`Deployment/boot waiting until Widget.${stage.group}/main exists`);
      await installKinds(widgetCrd(stage.group), widget(stage.group, 'another'));
      const lists = async () =>
        (await stage.sandbox.auditLog()).filter(({ uri, verb }) => verb === 'list' && uri.includes(stage.group)).length;
      const seen = await lists();
      await eventually(async () => expect(await lists()).to.be.above(seen));
      expect(await stage.survivors(bootstrap)).to.have.length(3);

      await stage.create(widget(stage.group, 'main'));
      expect(exited(0, await run)).to.include('3 pruned');
      expect(await stage.survivors([...bootstrap, deployment('permanent'), configMap('not-deployed')])).to.eql([
        'Deployment/permanent',
      ]);
    });

    it('deletes its targets in the deploy that creates the successor', async () => {
      await Promise.all(bootstrap.map(stage.create));
      await stage.deployed([widgetCrd(stage.group), widget(stage.group, 'main'), handOver()], '--cluster-wide');
      expect(await stage.survivors(bootstrap)).to.eql([]);
    });
  });

  it('do not delete objects that are in the input, kept, guarded, owned by a controller or in another release', async () => {
    const marked = labelled({ old: 'yes' });
    await stage.deployed([configMap('theirs', marked)], '--release', 'other');
    const { metadata } = await stage.create(configMap('owner'));
    const ownerReferences = [
      { apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: metadata.uid, controller: true },
    ];
    const strangers = [
      configMap('kept', marked, annotated({ 'davit.dev/keep': 'true' })),
      configMap('controlled', marked, { metadata: { ownerReferences } }),
      claim('data', marked),
    ];
    await Promise.all([...strangers, configMap('target', marked)].map(stage.create));

    const objects = [
      configMap('wanted', marked),
      retirement('old', { targets: { kinds: ['ConfigMap', 'PersistentVolumeClaim'], selector: 'old=yes' } }),
    ];
    await stage.deployed(objects, '--no-prune');
    expect(await stage.deployed(objects))
      .to.include('ConfigMap/target pruned: retired by old')
      .and.include('1 pruned, 2 retained');
    expect(await stage.survivors([...strangers, configMap('theirs'), configMap('wanted')])).to.have.length(5);
  });
});
