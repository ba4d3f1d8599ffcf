import { expect } from 'chai';
import { load } from 'js-yaml';
import { eventually } from '../../sandbox/eventually.ts';
import {
  claim,
  configMap,
  deployment,
  labelled,
  namespace,
  object,
  service,
  widgetCrd,
} from '../../support/objects.ts';
import { asYaml, eachOnNewStage, exited, type Stage } from '../../support/stage.ts';
import { example } from '../manual.ts';
import { projectWith } from '../project.ts';

const page = 'docs/recipes.md';

describe(page, () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  async function install(kind, group) {
    const plural = `${kind.toLowerCase()}s`;
    await stage.create(
      widgetCrd(group, {}, { metadata: { name: `${plural}.${group}` }, spec: { names: { kind, plural } } }),
    );
    await eventually(() => stage.kubectl(`get ${plural}.${group}`));
  }

  const preview = example(page, '--create-namespace');
  it('makes a preview, and removes all of it', async () => {
    const project = projectWith({ 'config/deploy/app.yaml': asYaml([configMap('settings'), claim('data')]) }, stage);
    expect((await project.run(preview())).stderr).to.include('PersistentVolumeClaim/data pruned');
    expect(await stage.exists(namespace('preview-42'))).to.equal(false);
  });

  const bootstrap = example(page, 'name: bootstrap');
  const retire = example(page, 'davit retire');
  it('removes a bootstrap install once its successor exists', async () => {
    const targets = [deployment, service].map((make) => make('db', labelled({ bootstrap: 'true' })));
    await Promise.all([...targets.map(stage.create), install('Cluster', 'db.example.com')]);
    await stage.create(object('db.example.com/v1', 'Cluster', 'main'));
    await projectWith({ 'bootstrap.yaml': bootstrap() }, stage).run(retire());
    expect(await stage.survivors(targets)).to.eql([]);
  });

  const migration = example(page, 'name: old-buckets');
  it('orphans and deletes an old bucket when its successor is ready', async () => {
    await Promise.all(['storage.example.com', 's3.example.com'].map((group) => install('Bucket', group)));
    const retirement = load(migration());
    const labels = Object.fromEntries([retirement.spec.targets.selector.split('=')]);
    const finalizers = ['example.com/cloud-resource'];
    const old = object('storage.example.com/v1', 'Bucket', 'photos', { metadata: { labels, finalizers } });
    const twin = object('s3.example.com/v1', 'Bucket', 'photos');
    await stage.create(old);
    await stage.create(twin);

    expect(exited(0, await stage.retire([retirement]))).to.include('waiting');
    expect((await stage.get(old)).spec).to.eql({ deletionPolicy: 'Orphan' });
    await stage.patch(twin, { status: { conditions: [{ type: 'Ready', status: 'True' }] } });
    await stage.deployed([twin, retirement]);
    expect(await stage.exists(old)).to.equal(false);
  });
});
