import { expect } from 'chai';
import { parseOptions, policyFrom } from '../../lib/commands/resolve-options.ts';
import { loadInput } from '../../lib/input/load.ts';
import { applyPlan } from '../../lib/pipeline/apply-plan.ts';
import { connect, findEndpoint } from '../../lib/pipeline/connect.ts';
import { planRelease } from '../../lib/pipeline/plan-release.ts';
import { openRelease, prepareInput } from '../../lib/pipeline/release.ts';
import { withReporting } from '../../lib/pipeline/reporting.ts';
import { loadAndConnect, planAndApply } from '../../lib/pipeline/run-release.ts';
import { behaving, configMap, deployment, job, object, pods, secret } from '../support/objects.ts';
import { eachOnNewStage, inputOf, type Stage } from '../support/stage.ts';

function deepFreeze(value) {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
}

describe('the pipeline', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));

  function request(objects, more = {}) {
    const { namespace, kubeconfig } = stage;
    const filenames = [inputOf(objects)[1]];
    const options = parseOptions('deploy', { namespace, context: 'sandbox', kubeconfig, filenames, ...more });
    return { options, policy: policyFrom(options, { mode: 'deploy' }) };
  }

  const planOf = async (release, source) => {
    const state = await release.prefetcher.readReleaseState();
    return planRelease(release, await source(state), state);
  };

  it('makes at most 21 dry runs to adopt 1 object among 20', async () => {
    const objects = Array.from({ length: 20 }, (_, index) => configMap(`map-${index}`));
    await stage.create(objects[7]);
    const requests = await stage.requestsDuring(() => stage.deployed(objects));
    expect(requests.filter(({ dryRun }) => dryRun).length).to.be.within(20, 21);
    expect((await stage.get(objects[7])).metadata.labels).to.include({ 'davit.dev/release': 'default' });
  });

  it('applies a plan that was serialized to JSON, parsed and frozen', async () => {
    const reading = pods({
      spec: {
        containers: [
          { ...deployment('web').spec.template.spec.containers[0], envFrom: [{ configMapRef: { name: 'settings' } }] },
        ],
      },
    });
    const kept = [deployment('web', reading), secret('login', { password: 'hunter22' })];
    await stage.deployed([...kept, configMap('settings'), configMap('old'), job('migrate')]);
    await stage.create(configMap('adopted'));

    const changed = [
      configMap('settings', { data: { key: 'new' } }),
      configMap('adopted'),
      job('migrate', { spec: { backoffLimit: 1 } }),
    ];
    const { options, policy } = request([...kept, ...changed]);
    const outcome = await loadAndConnect(options, policy, async (release, source) =>
      applyPlan(release, deepFreeze(JSON.parse(JSON.stringify(await planOf(release, source))))),
    );
    expect(outcome.status).to.equal('succeeded');
    expect(Object.fromEntries(outcome.objects.map(({ id, action }) => [id.name, action]))).to.eql({
      web: 'update',
      login: 'none',
      settings: 'update',
      adopted: 'adopt',
      migrate: 'recreate',
    });
    expect(outcome.removals.map(({ id, fate }) => `${id.name} ${fate}`)).to.eql(['old pruned']);
  });

  it('makes the same plan twice from one input, generated names included', async () => {
    const generated = { ...object('v1', 'ConfigMap', ''), metadata: { generateName: 'once-' } };
    const { options, policy } = request([generated, configMap('a')]);
    await loadAndConnect(options, policy, async (release, source) => {
      const [first, second] = [await planOf(release, source), await planOf(release, source)];
      expect(second.steps).to.eql(first.steps);
      expect(first.steps[0].id.name).to.match(/^once-\w{8}$/);
      return applyPlan(release, second);
    });
  });

  it('applies nothing if another run has changed the release since the plan was made', async () => {
    await stage.deployed([configMap('a')]);
    const { options, policy } = request([configMap('a', { data: { key: 'stale' } })]);
    await loadAndConnect(options, policy, async (release, source) => {
      const plan = await planOf(release, source);
      await stage.deployed([configMap('a', { data: { key: 'newer' } })]);
      expect(await applyPlan(release, plan)).to.equal(undefined);
      return { objects: [], removals: [], problems: [] };
    });
    expect((await stage.get(configMap('a'))).data).to.eql({ key: 'newer' });
  });

  it('deploys two releases at once over one connection, each under its own lock', async () => {
    const slow = job('slow', pods(behaving('complete', { 'run-ms': 3000 })));
    const requests = [
      request([configMap('quick')], { release: 'quick' }),
      request([slow, job('after', { metadata: { annotations: { 'davit.dev/phase': '90' } } })], { release: 'slow' }),
    ];
    const events = [];
    const shared = { emit() {}, warn() {}, signal: new AbortController().signal };
    const client = connect(findEndpoint(requests[0].options, shared), shared);
    const run = ({ options, policy }) =>
      withReporting({ onEvent: (event) => events.push(event) }, policy.release.name, async (reporting) => {
        const release = openRelease(client, policy, reporting);
        return planAndApply(release, await prepareInput(release, await loadInput(options, reporting.warn)));
      });
    const outcomes = await Promise.all(requests.map(run)).finally(() => client.transport.close());

    expect(outcomes.map(({ status }) => status)).to.eql(['succeeded', 'succeeded']);
    const story = events.flatMap(({ type, release, id }) =>
      type === 'written' ? [`${release} wrote ${id.name}`] : type === 'finished' ? [`${release} finished`] : [],
    );
    // The second release writes both before and after the first has released its lock.
    expect(story.slice(0, 2)).to.have.members(['quick wrote quick', 'slow wrote slow']);
    expect(story.slice(2)).to.eql(['quick finished', 'slow wrote after', 'slow finished']);
  });
});
