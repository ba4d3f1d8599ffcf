import { expect } from 'chai';
import { annotated, configMap, container, deployment, job, pods, secret, service } from '../support/objects.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';

describe('adoption', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const podUids = async () => (await stage.list('v1', 'Pod')).map(({ metadata }) => metadata.uid);

  for (const command of ['apply', 'apply --server-side', 'create']) {
    it(`takes over from kubectl ${command} with no restart, and removes fields that the templates dropped`, async () => {
      const old = [
        deployment('web', { spec: { replicas: 2, minReadySeconds: 0, revisionHistoryLimit: 3 } }),
        service('web'),
        secret('db', { password: 'hunter22' }),
        configMap('a', { data: { dropped: 'old' } }),
      ];
      await stage.kubectl(`${command} -f -`, old);
      await stage.kubectl('rollout status deployment web');
      const before = await podUids();

      const objects = [deployment('web'), service('web'), secret('db', { password: 'hunter22' }), configMap('a')];
      expect(await stage.deployed(objects)).to.include('ConfigMap/a adopted from kubectl');
      expect(await podUids()).to.eql(before);
      expect((await stage.get(deployment('web'))).spec).to.include({ replicas: 2, revisionHistoryLimit: 10 });
      expect((await stage.get(configMap('a'))).data).to.eql({ key: 'value' });
      expect((await stage.get(secret('db', {}))).metadata.annotations).to.have.all.keys(
        'davit.dev/member',
        'davit.dev/digest',
        'davit.dev/fields',
      );
      expect(await stage.writesDuring(() => stage.deployed(objects))).to.eql([]);
    });
  }

  it('changes an env value to a valueFrom during adoption', async () => {
    const valueFrom = { fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.name' } };
    await stage.kubectl('apply -f -', [deployment('web', pods(container({ env: [{ name: 'A', value: '1' }] })))]);
    await stage.deployed([deployment('web', pods(container({ env: [{ name: 'A', valueFrom }] })))]);
    expect((await stage.get(deployment('web'))).spec.template.spec.containers[0].env).to.eql([
      { name: 'A', valueFrom },
    ]);
  });

  it('leaves the keep mark on a copy of a member, also on one of the same name', async () => {
    const original = configMap('original', annotated({ 'davit.dev/keep': 'true' }));
    await stage.deployed([original]);
    const { labels, annotations } = (await stage.get(original)).metadata;
    await stage.create(configMap('copy', { metadata: { labels, annotations } }));
    await stage.create(secret('original', {}, { metadata: { labels, annotations } }));
    await stage.deployed([original, configMap('copy'), secret('original', {})], '--adopt');
    expect(await stage.deployFates([original])).to.eql({ 'ConfigMap/copy': 'let-go', 'Secret/original': 'let-go' });
  });

  it('runs an adopted Job again only if it differs', async () => {
    await stage.kubectl('apply -f -', [job('same'), job('differs')]);
    await stage.kubectl('wait --for condition=Complete job/same job/differs');
    const [same, differs] = await Promise.all([job('same'), job('differs')].map(stage.uid));
    await stage.deployed([job('same'), job('differs', pods(container({ image: 'app:2' })))]);
    expect(await stage.uid(job('same'))).to.equal(same);
    expect(await stage.uid(job('differs'))).not.to.equal(differs);
  });

  it('lists the objects that krane would have pruned, and does not delete them', async () => {
    await stage.kubectl('apply -f -', [configMap('a'), service('stray')]);
    expect(await stage.deployed([configMap('a')])).to.include('davit leaves them alone: Service/stray.');
    expect(await stage.exists(service('stray'))).to.equal(true);
  });

  it('needs --adopt only once for an object that Helm manages', async () => {
    await stage.create(configMap('a', annotated({ 'meta.helm.sh/release-name': 'shop' })));
    expect(await stage.refused([configMap('a')])).to.include('it is managed by Helm. To take it over, pass --adopt.');
    await stage.deployed([configMap('a')], '--adopt');
    expect(await stage.writesDuring(() => stage.deployed([configMap('a')]))).to.eql([]);
  });

  it("needs --adopt for another release's object, and the old release then does not prune it", async () => {
    await stage.deployed([configMap('moved'), configMap('stays')], '--release', 'one');
    expect(await stage.refused([configMap('moved')], '--release', 'two')).to.include(
      `the release ${stage.namespace}/one`,
    );
    await stage.deployed([configMap('moved')], '--release', 'two', '--adopt');
    await stage.deployed([configMap('stays')], '--release', 'one');
    expect(await stage.exists(configMap('moved'))).to.equal(true);
  });
});
