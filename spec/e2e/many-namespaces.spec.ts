import { expect } from 'chai';
import type { Intercept } from '../sandbox/proxy.ts';
import { configMap, container, deployment, namespace, pods } from '../support/objects.ts';
import { eachOnNewStage, type Stage } from '../support/stage.ts';

describe('a prune in many namespaces', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const FLAGS = ['--cluster-wide', '--allow-mass-prune', '--output', 'json'];

  /** Prunes a ConfigMap in each of 11 namespaces. In the last one, a Deployment that is no member reads it. */
  async function prune(intercept: Intercept) {
    const names = Array.from({ length: 11 }, (_, index) => `${stage.namespace}-${index}`);
    const within = (name) => ({ metadata: { namespace: name } });
    await Promise.all(names.map((name) => stage.create(namespace(name))));
    await stage.deployed(
      [
        configMap('base'),
        ...names.map((name) => ({ ...configMap('old'), metadata: { name: 'old', namespace: name } })),
      ],
      ...FLAGS,
    );
    await stage.create(
      deployment('reader', within(names[10]), pods(container({ envFrom: [{ configMapRef: { name: 'old' } }] }))),
    );
    let result;
    const requests = await stage.requestsDuring(() =>
      stage.through(intercept, async () => (result = await stage.deploy([configMap('base')], ...FLAGS))),
    );
    const { removals } = JSON.parse(result.stdout).outcome;
    expect(removals.filter(({ fate }) => fate !== 'pruned').map(({ id, fate }) => [id.namespace, fate])).to.eql([
      [names[10], 'retained'],
    ]);
    expect(removals).to.have.length(11);
    return requests
      .filter(({ verb, uri }) => verb === 'list' && uri.includes('/deployments'))
      .map(({ uri }) => uri.includes('/namespaces/'));
  }
  const isClusterList = (path) => path.startsWith('/apis/apps/v1/deployments');

  it("lists each of the guards' kinds in the whole cluster, and not in each namespace", async () => {
    expect(await prune(() => undefined))
      .to.include(false)
      .and.not.include(true);
  });

  it('lists each namespace if the list of the whole cluster is forbidden', async () => {
    expect(await prune(({ path }) => (isClusterList(path) ? { status: 403 } : undefined))).to.include(true);
  });

  it('lists each namespace if the cluster has too many objects for one page', async () => {
    const firstPage = { status: 200, body: { items: [], metadata: { resourceVersion: '1', continue: 'more' } } };
    expect(await prune(({ path }) => (isClusterList(path) ? firstPage : undefined))).to.include(true);
  });
});
