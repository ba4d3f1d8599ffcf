import { expect } from 'chai';
import {
  annotated,
  budget,
  claim,
  configMap,
  container,
  deployment,
  method,
  namespace,
  object,
  widgetCrd,
  pods,
  service,
} from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('deploy methods', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const changed = { data: { key: 'changed' } };

  for (const name of ['apply', 'replace', 'replace-force', 'create']) {
    it(`${name}: leaves an unchanged object alone, repairs drift in place, and is pruned`, async () => {
      const subject = configMap('subject', method(name));
      await stage.deployed([subject, configMap('other')]);
      const uid = await stage.uid(subject);
      expect(await stage.writesDuring(() => stage.deployed([subject, configMap('other')]))).to.eql([]);

      await stage.patch(subject, changed);
      await stage.deployed([subject, configMap('other')]);
      expect(await stage.get(subject)).to.deep.nested.include({ 'metadata.uid': uid, data: { key: 'value' } });
      expect(await stage.writesDuring(() => stage.deployed([subject, configMap('other')]))).to.eql([]);

      await stage.deployed([configMap('other')]);
      expect(await stage.exists(subject)).to.equal(false);
    });
  }

  it('updates a PodDisruptionBudget in place', async () => {
    await stage.deployed([budget('web')]);
    const uid = await stage.uid(budget('web'));
    await stage.deployed([budget('web', { spec: { maxUnavailable: 2 } })]);
    expect(await stage.get(budget('web'))).to.nested.include({ 'metadata.uid': uid, 'spec.maxUnavailable': 2 });
  });

  describe('replace', () => {
    it("removes other managers' fields, but keeps finalizers and owner references", async () => {
      const owner = await stage.create(configMap('owner'));
      const attached = {
        finalizers: ['example.com/hold'],
        ownerReferences: [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: owner.metadata.uid }],
      };
      await stage.deployed([configMap('a', method('replace'))]);
      await stage.patch(configMap('a'), { metadata: attached, data: { added: 'by hand' } });
      await stage.deployed([
        configMap('a', annotated({ 'krane.shopify.io/deploy-method-override': 'replace' }), changed),
      ]);
      const { data, metadata } = await stage.get(configMap('a'));
      expect(data).to.eql({ key: 'changed' });
      expect(metadata).to.deep.include(attached);
    });

    it('keeps a replica count that the template leaves out', async () => {
      await stage.deployed([deployment('web', method('replace'))]);
      await stage.kubectl('scale deployment web --replicas 3');
      await stage.deployed([deployment('web', method('replace'), pods(container({ image: 'app:2' })))]);
      expect((await stage.get(deployment('web'))).spec.replicas).to.equal(3);
    });

    it('repairs the only field of a map that a PUT added', async () => {
      const added = configMap('a', method('replace'), { binaryData: { only: 'YQ==' } });
      await stage.deployed([configMap('a', method('replace'))]);
      await stage.deployed([added]);
      await stage.patch(added, { binaryData: { only: 'Yg==' } });
      await stage.deployed([added]);
      expect((await stage.get(added)).binaryData).to.eql({ only: 'YQ==' });
    });

    it('lets a later apply remove the fields that it wrote', async () => {
      await stage.deployed([configMap('a', method('replace'))]);
      await stage.deployed([configMap('a', method('replace'), { data: { extra: 'put' } })]);
      await stage.deployed([configMap('a')]);
      expect((await stage.get(configMap('a'))).data).to.eql({ key: 'value' });
    });
  });

  describe('replace-force', () => {
    const force = method('replace-force');

    it('recreates a changed object', async () => {
      await stage.deployed([configMap('a', force, { immutable: true })]);
      const uid = await stage.uid(configMap('a'));
      await stage.deployed([configMap('a', force, { immutable: true }, changed)]);
      expect((await stage.get(configMap('a'))).data).to.eql(changed.data);
      expect(await stage.uid(configMap('a'))).not.to.equal(uid);
    });

    it('keeps the old object if the server would reject the new one', async () => {
      await stage.deployed([deployment('web', force)]);
      expect(await stage.refused([deployment('web', force, { spec: { replicas: -1 } })])).to.include('spec.replicas');
      const mistyped = pods(container({ imagee: 'app:2' }));
      expect(await stage.refused([deployment('web', force, mistyped)])).to.include('is not a field of this kind');
    });

    it('lets the new object reuse the node port and the quota of the old one', async () => {
      const quota = object('v1', 'ResourceQuota', 'one', { spec: { hard: { services: '1' } } });
      const web = (port) =>
        service('web', force, { spec: { type: 'NodePort', selector: null, ports: [{ port, nodePort: 30071 }] } });
      await stage.deployed([quota, web(80)]);
      await stage.deployed([quota, web(81)]);
      expect((await stage.get(web(81))).spec.ports[0]).to.include({ port: 81, nodePort: 30071 });
    });

    it('keeps the old object if the new one would exceed a quota', async () => {
      const quota = object('v1', 'ResourceQuota', 'cpu', { spec: { hard: { cpu: '2' } } });
      const server = (cpu) => object('v1', 'Pod', 'server', force, container({ resources: { requests: { cpu } } }));
      await stage.deployed([quota, server(1)]);
      expect(await stage.refused([quota, server(3)])).to.include('exceeded quota');
    });

    it('never recreates a CRD or a Namespace', async () => {
      const holders = (more?) => [
        widgetCrd(stage.group, {}, force, more),
        namespace(`${stage.namespace}-b`, force, more),
      ];
      await stage.deployed(holders(), '--cluster-wide');
      const consent = ['--cluster-wide', '--allow-delete', 'Namespace', 'CustomResourceDefinition'];
      const output = await stage.refused(holders(annotated({ changed: 'yes' })), ...consent);
      expect(output)
        .to.include('all its instances would be deleted with it')
        .and.include('everything in it would be deleted with it');
    });

    it('needs --allow-delete for a PVC, and never deletes a kept object', async () => {
      const kept = annotated({ 'davit.dev/keep': 'true' });
      const bigger = claim('data', force, { spec: { resources: { requests: { storage: '2Gi' } } } });
      await stage.deployed([claim('data', force), configMap('kept', force, kept)]);
      const output = await stage.refused([bigger, configMap('kept', force, kept, changed)]);
      expect(output).to.include('--allow-delete PersistentVolumeClaim/data').and.include('it is marked davit.dev/keep');

      await stage.deployed([bigger, configMap('kept', force, kept)], '--allow-delete', 'PersistentVolumeClaim/data');
      expect((await stage.get(bigger)).spec.resources.requests.storage).to.equal('2Gi');
    });
  });

  describe('create', () => {
    it('refuses to change an object that exists', async () => {
      await stage.deployed([configMap('a', method('create'))]);
      expect(await stage.refused([configMap('a', method('create'), changed)])).to.include('it exists already');
    });

    it('generates a new name from generateName in each deploy, and prunes the previous object', async () => {
      const objects = [{ ...configMap(''), metadata: { generateName: 'run-' } }];
      const names = async () =>
        (await stage.list('v1', 'ConfigMap'))
          .map(({ metadata }) => metadata.name)
          .filter((name) => name.startsWith('run-'));
      await stage.deployed(objects);
      const first = await names();
      exited(0, await stage.prune(objects));
      expect(await names()).to.eql(first);
      await stage.deployed(objects);
      expect(await names())
        .to.have.length(1)
        .and.not.eql(first);
    });
  });

  it('waits until a terminating object is deleted, and then creates it', async () => {
    await stage.deployed([configMap('a')]);
    await stage.patch(configMap('a'), { metadata: { finalizers: ['example.com/hold'] } });
    await stage.delete(configMap('a'));
    const run = stage.deploy([configMap('a')]);
    await run.printed('Phase 20');
    await stage.patch(configMap('a'), { metadata: { finalizers: null } });
    exited(0, await run);
    expect((await stage.get(configMap('a'))).metadata).not.to.have.property('deletionTimestamp');
  });
});
