import { createHash } from 'node:crypto';
import { expect } from 'chai';
import { stringify } from 'safe-stable-stringify';
import { folderWith } from '../support/files.ts';
import { annotated, behaving, configMap, container, labelled, method, secret, taskPod } from '../support/objects.ts';
import { asYaml, eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('a Secret', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const pin = (value, ...more) => secret('pin', { pin: value }, ...more);
  const storedPin = async () => atob((await stage.get(pin(''))).data.pin);

  it('has annotations that do not depend on its values, and is still updated when they change', async () => {
    const annotationsWith = async (value) => {
      await stage.deployed([pin(value)]);
      expect(await stage.writesDuring(() => stage.deployed([pin(value)]))).to.eql([]);
      expect(await storedPin()).to.equal(value);
      return (await stage.get(pin(''))).metadata.annotations;
    };
    expect(await annotationsWith('1234')).to.eql(await annotationsWith('5678'));
  });

  it('is replaced by replace-force for a new value, and repaired in place after an edit', async () => {
    await stage.deployed([pin('1234', method('replace-force'))]);
    await stage.patch(pin(''), { data: { pin: btoa('0000') } });
    expect(await stage.deployed([pin('1234', method('replace-force'))])).to.include(
      'updated undoing an edit by someone',
    );
    expect(await stage.deployActions([pin('5678', method('replace-force'))])).to.eql({ 'Secret/pin': 'recreate' });
    expect(await storedPin()).to.equal('5678');
  });

  // Clusters hold Secrets written by davit 0.2, so this spec must pass unchanged in every later version of davit.
  for (const deployMethod of ['apply', 'replace-force', 'create']) {
    it(`that was written by ${deployMethod} with a digest of its values loses only that digest`, async () => {
      const template = pin('1234', method(deployMethod));
      await stage.deployed([template]);
      const metadata = { ...template.metadata, namespace: stage.namespace };
      const sent = { apiVersion: 'v1', kind: 'Secret', metadata, data: { pin: btoa('1234') } };
      const digest = createHash('sha256').update(stringify(sent)).digest('hex');
      const current = await stage.get(template);
      const annotations = { ...current.metadata.annotations, 'davit.dev/digest': digest };
      const old = { ...sent, metadata: { ...metadata, labels: current.metadata.labels, annotations } };
      await stage.kubectl('apply --server-side --field-manager davit -f -', [old]);

      exited(0, await stage.plan([template], '--exit-code'));
      expect(await stage.deployed([template])).to.include('1 unchanged');
      const after = await stage.get(template);
      expect([after.metadata.uid, after.metadata.annotations]).to.eql([
        current.metadata.uid,
        current.metadata.annotations,
      ]);
      expect(await stage.writesDuring(() => stage.deployed([template]))).to.eql([]);
      exited(0, await stage.davit('status', ['--exit-code']));
    });
  }

  describe("with Helm's label", () => {
    const helms = labelled({ 'app.kubernetes.io/managed-by': 'Helm' });

    it('needs --allow-delete to change a value from plain YAML input, but not to add a key', async () => {
      await stage.deployed([pin('1234', helms)]);
      await stage.deployed([pin('1234', helms, { stringData: { user: 'app' } })]);
      expect(await stage.refused([pin('5678', helms)]))
        .to.include('this would overwrite the value of pin')
        .and.include('--allow-delete Secret/pin')
        .and.not.match(/1234|5678/);
      await stage.deployed([pin('5678', helms)], '--allow-delete', 'Secret/pin');
      expect(await storedPin()).to.equal('5678');
    });

    it('needs --allow-delete on adoption too, but not with ignore-changes or from a template', async () => {
      await stage.create(pin('1234', helms));
      await stage.refused([pin('5678', helms)]);
      await stage.deployed([pin('5678', helms, annotated({ 'davit.dev/ignore-changes': 'true' }))]);
      expect(await storedPin()).to.equal('1234');
      const template = asYaml([pin('5678', helms)]).replaceAll('}', ' }');
      exited(0, await stage.davit('deploy', ['-f', folderWith({ 'pin.yaml.hbs': template })]));
      expect(await storedPin()).to.equal('5678');
    });
  });

  it("causes a pod's log to be withheld if the pod uses it and davit has no permission to read it", async () => {
    await stage.create(pin('hunter22'));
    const task = taskPod(
      'migrate',
      container({ envFrom: [{ secretRef: { name: 'pin' } }] }),
      behaving('fail', { logs: 'hunter22' }),
    );
    const forbid = ({ path }) => (path.includes('/secrets/') ? { status: 403 } : undefined);
    expect(exited(1, await stage.through(forbid, () => stage.deploy([configMap('a'), task]))))
      .to.include('davit needs the right to get secrets')
      .and.not.include('hunter22');
  });
});
