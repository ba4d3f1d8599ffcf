import { expect } from 'chai';
import { sharedSandbox } from '../sandbox/shared.ts';
import { configMap } from '../support/objects.ts';
import { newStage, type Stage } from '../support/stage.ts';
import { oneOfEachKind } from './every-kind-objects.ts';

const GUARDED = ['Namespace', 'PersistentVolume', 'PersistentVolumeClaim'];

const typeOf = ({ apiVersion, kind }) => `${apiVersion} ${kind}`;
const rootOf = (apiVersion) => (apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`);

/** Lists the built-in kinds that can be created and deleted, without using davit. It omits other specs' CRDs. */
async function deletableKinds({ sandbox }: Stage) {
  const get = async (path) => {
    const { status, body } = await sandbox.request('GET', path);
    expect(status, path).to.equal(200);
    return body;
  };
  // The API server labels the APIServices of its built-in groups.
  const builtIn = encodeURIComponent('kube-aggregator.kubernetes.io/automanaged=onstart');
  const services = await get(`/apis/apiregistration.k8s.io/v1/apiservices?labelSelector=${builtIn}`);
  const groups = new Set(services.items.map(({ spec }) => spec.group));
  const preferred = (await get('/apis')).groups
    .filter(({ name }) => groups.has(name) || name === 'apiregistration.k8s.io')
    .map(({ preferredVersion }) => preferredVersion.groupVersion);
  const lists = await Promise.all(['v1', ...preferred].map((apiVersion) => get(rootOf(apiVersion))));
  return lists.flatMap(({ groupVersion: apiVersion, resources }) =>
    resources
      .filter(({ name, verbs }) => !name.includes('/') && verbs.includes('create') && verbs.includes('delete'))
      .map((resource) => ({ ...resource, apiVersion })),
  );
}

describe('every kind', () => {
  let stage: Stage;
  let kinds;
  let objects;

  const pathOf = (manifest) => {
    const { name, namespaced } = kinds.find((kind) => typeOf(kind) === typeOf(manifest));
    const scope = namespaced ? `/namespaces/${stage.namespace}` : '';
    return `${rootOf(manifest.apiVersion)}${scope}/${name}/${manifest.metadata.name}`;
  };
  /** Returns the types of the objects for which a GET does not return this status. */
  const typesWithoutStatus = async (status) => {
    const responses = await Promise.all(objects.map((manifest) => stage.sandbox.request('GET', pathOf(manifest))));
    return objects.filter((_, index) => responses[index].status !== status).map(typeOf);
  };

  // The first use may have to install Kubernetes.
  before(() => sharedSandbox()).timeout(600_000);

  before(async () => {
    stage = await newStage();
    const widgets = { apiVersion: `${stage.group}/v1`, kind: 'Widget', name: 'widgets', namespaced: true };
    kinds = [...(await deletableKinds(stage)), widgets];
    const served = kinds.map(typeOf);
    objects = oneOfEachKind(stage.namespace, stage.group).filter((manifest) => served.includes(typeOf(manifest)));
  });

  // Delete the cluster-scoped objects even after a failure, so that they don't affect other specs.
  after(() => Promise.all((objects ?? []).map((manifest) => stage.sandbox.request('DELETE', pathOf(manifest)))));

  it('has an object for each kind that the server can create and delete', () => {
    expect(kinds).to.have.length.above(45);
    expect(objects.map(typeOf)).to.have.members(kinds.map(typeOf));
  });

  it('is deployed, left alone while unchanged, and pruned', async () => {
    const survivor = configMap('survivor');
    await stage.deployed([survivor, ...objects], '--cluster-wide');
    expect(await typesWithoutStatus(200), 'not deployed').to.eql([]);

    // A task Pod runs on every deploy, so the deploy also takes the lock and stores a revision.
    const expected = ['pods/every-kind', 'configmaps/davit.default', '/secrets'];
    const writes = await stage.writesDuring(() => stage.deployed([survivor, ...objects], '--cluster-wide'));
    expect(writes.filter((write) => !expected.some((path) => write.endsWith(path)))).to.eql([]);

    await stage.deployed([survivor], '--cluster-wide', '--allow-mass-prune', '--allow-delete', ...GUARDED);
    expect(await typesWithoutStatus(404), 'not pruned').to.eql([]);
    expect(await stage.exists(survivor)).to.equal(true);
    expect(await stage.recordedKinds()).to.eql(['ConfigMap']);
  });
});
