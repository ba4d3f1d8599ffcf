import { expect } from 'chai';
import { GuardError } from '../../lib/errors.ts';
import { possibleBlockersOf } from '../../lib/plan/prune/prune-first.ts';
import * as make from '../support/objects.ts';
import { planFor } from '../support/world.ts';

const { autoscaler, claim, configMap, deployment, job, object, secret, service, widget, widgetCrd } = make;
const several = (count, prefix, build = configMap) => Array.from({ length: count }, (_, n) => build(`${prefix}-${n}`));

describe('the mass-prune guard', () => {
  const rollout = widget('example.com', 'web', { template: make.container() });

  for (const [what, staying, leaving, isStopped, options = {}] of [
    ['6 of 11 objects', 5, several(6, 'old'), true],
    ['6 of 12 objects', 6, several(6, 'old'), false],
    ['5 of 6 objects, with no workload', 1, several(5, 'old'), false],
    ['2 of 3 objects, with a Deployment', 1, [configMap('a'), deployment('web')], true],
    ['2 of 3 objects, with a CronJob', 1, [configMap('a'), object('batch/v1', 'CronJob', 'a')], true],
    ["2 of 3 objects, with an operator's workload", 1, [configMap('a'), rollout], true],
    ['1 of 2 objects, a Deployment', 1, [deployment('web')], false],
    ['the only object', 0, [configMap('a')], true],
    ['any number of Jobs', 1, several(9, 'old', job), false],
    ['any number of PVCs, which are retained', 1, several(9, 'old', claim), false],
    ['everything, with --allow-mass-prune', 0, several(9, 'old'), false, { allowMassPrune: true }],
    ['everything, in a teardown', 0, several(9, 'old'), false, { mode: 'teardown' }],
  ] as const) {
    it(`${isStopped ? 'stops' : 'allows'} a prune of ${what}`, () => {
      const input = several(staying, 'wanted');
      const planning = expect(() =>
        planFor({ input, members: [...input, ...leaving], allowMassPrune: false, ...options }),
      );
      if (isStopped) planning.to.throw(GuardError, '--allow-mass-prune');
      else planning.not.to.throw();
    });
  }
});

describe('a prune-only run', () => {
  const terminating = configMap('a', { metadata: { deletionTimestamp: 'now' } });

  for (const [what, options, isStopped] of [
    ['is deployed', { input: [configMap('a')], members: [configMap('a')] }, false],
    ['is missing', { input: [configMap('a')] }, true],
    ['is terminating', { input: [configMap('a')], members: [terminating] }, true],
    ['is a missing Job', { input: [job('a')] }, false],
    ['is missing, with --allow-missing', { input: [configMap('a')], allowMissing: true }, false],
  ] as const) {
    it(`${isStopped ? 'stops' : 'proceeds'} if an object of its input ${what}`, () => {
      const planning = expect(() => planFor({ mode: 'prune', ...options }));
      if (isStopped) planning.to.throw(GuardError, '--allow-missing');
      else planning.not.to.throw();
    });
  }
});

describe('pruning first', () => {
  const renamed = { ...autoscaler('web', {}), metadata: { name: 'renamed' } };
  const first = { members: [service('old')], pruneFirst: ['Service/old'] };

  for (const [title, options, successor] of [
    ['is off by default', { input: [service('new')], members: [service('old')] }, undefined],
    ['happens before a successor of the same kind', { ...first, input: [configMap('a'), service('new')] }, 'new'],
    ['does not happen if nothing is written', first, undefined],
    ['is automatic for a renamed autoscaler', { input: [renamed], members: [autoscaler('web')] }, 'renamed'],
    ["is not automatic for another workload's autoscaler", { input: [renamed], members: [autoscaler('b')] }, undefined],
  ] as const) {
    it(title, () => {
      const { steps, removals } = planFor(options);
      expect(removals[0].earlyPhase).to.equal(steps.find(({ id }) => id.name === successor)?.phase);
    });
  }

  it('does not override a guard', () => {
    expect(() => planFor({ members: [claim('a')], pruneFirst: ['PersistentVolumeClaim/a'] })).to.throw(GuardError);
  });

  it('warns about a name that matches no leaving member', () => {
    expect([planFor(first), planFor({ ...first, members: [] })].map(({ warnings }) => warnings.length)).to.eql([0, 1]);
  });

  it('waits for a renamed autoscaler only if the cluster has a metrics API', () => {
    const waitWith = (...kinds) => {
      const discovery = { kinds: new Map(kinds.map((kind) => [kind, []])), staleGroups: new Set() };
      return planFor({ input: [renamed], members: [autoscaler('web')], cluster: { discovery } }).steps[0].waitUntil;
    };
    expect([waitWith(), waitWith('PodMetrics.metrics.k8s.io')]).to.eql(['never', 'at-end']);
  });

  const onPort = (name, nodePort) => service(name, { spec: { ports: [{ port: 80, nodePort }] } });
  for (const [message, expected] of [
    ['provided port is already allocated', ['same-port']],
    ['exceeded quota: services', ['same-port', 'other-port']],
    ['admission webhook "a" denied the request: conflicts with other-port.', ['same-port', 'other-port']],
    ['spec.type: Unsupported value', []],
  ] as const) {
    it(`is suggested for ${expected.join(' and ') || 'nothing'} after "${message}"`, () => {
      const members = [onPort('same-port', 30001), onPort('other-port', 30002), configMap('unrelated')];
      const { steps, removals } = planFor({ input: [onPort('new', 30001)], members });
      expect(possibleBlockersOf(steps[0], { status: 422, message }, removals).map(({ id }) => id.name)).to.eql(
        expected,
      );
    });
  }
});

describe("the record's scopes", () => {
  const kindsOf = (scopes) => scopes.map(({ kind }) => kind);
  const secrets = { group: '', kind: 'Secret', namespace: 'shop' };
  const widgets = { group: 'example.com', kind: 'Widget', namespace: 'shop' };
  const recording = (scope, more = {}) => ({ cluster: { recordedScopes: [scope], ...more } });
  const groupIsDown = { discovery: { kinds: new Map(), staleGroups: new Set(['example.com']) } };
  const unreadable = [{ scope: secrets, reason: 'forbidden' }];
  const crd = widgetCrd('example.com');

  it('include recorded, wanted and live kinds before the first write', () => {
    const { scopes } = planFor({ input: [configMap('a')], members: [service('a')], ...recording(secrets) });
    expect(kindsOf(scopes)).to.have.members(['Secret', 'ConfigMap', 'Service']);
  });

  for (const [title, options, emptied, listErrors = 0] of [
    ['drop a kind with no members', recording(secrets), ['Secret']],
    ['drop a kind whose last member leaves', { members: [secret('a', {})] }, ['Secret']],
    ['keep a kind that is in the input', { input: [secret('b', {})], members: [secret('a', {})] }, []],
    ['keep a kind that cannot be listed', { ...recording(secrets), unreadable }, [], 1],
    ['keep it without an error under --no-prune', { ...recording(secrets), unreadable, prune: false }, []],
    ['keep a kind whose API group is down', recording(widgets, groupIsDown), [], 1],
    ['drop a kind that was uninstalled', recording(widgets), ['Widget']],
    ['keep a kind whose CRD serves no version', { input: [crd], members: [crd], ...recording(widgets) }, []],
    [
      'keep another namespace without --cluster-wide',
      { ...recording({ ...secrets, namespace: 'b' }), clusterWide: false },
      [],
    ],
  ] as const) {
    it(title, () => {
      const plan = planFor(options);
      expect([kindsOf(plan.emptiedScopes), plan.listErrors.length]).to.eql([emptied, listErrors]);
    });
  }
});
