import { expect } from 'chai';
import { ClusterError, InputError } from '../../lib/errors.ts';
import { lookupKey } from '../../lib/plan/cluster-state.ts';
import { unmetConditionOf } from '../../lib/plan/retirement/successor.ts';
import {
  isTarget,
  refuseMistypedKinds,
  resolveRetirement,
  targetsOf,
  targetsNeedingPatch,
} from '../../lib/plan/retirement/targets.ts';
import { identityKey, kindKey } from '../../lib/resource/identity.ts';
import { withOwnershipMarks } from '../../lib/resource/ownership-marks.ts';
import { configMap, deployment, labelled, namespace, retirement, widget, workload } from '../support/objects.ts';
import { apiOf, controlledBy, member, policyWith, stranger } from '../support/world.ts';

const OLD = labelled({ generation: 'old' });
const policy = policyWith();
const apis = [configMap('a'), deployment('a'), namespace('a'), widget('example.com', 'a')].map((body) => ({
  ...apiOf(body),
  verbs: ['list', 'watch', 'delete'],
}));

function retiring(kinds, { name = 'old', names, staleGroups = [], options = {} } = {}) {
  const discovery = { kinds: new Map(apis.map((api) => [kindKey(api), [api]])), staleGroups: new Set(staleGroups) };
  const spec = { targets: { kinds, names, selector: { generation: 'old' } } };
  const manifest = { body: retirement(name, spec), source: 'retire.yaml:1' };
  return resolveRetirement(manifest, spec, { discovery, defined: [] }, policyWith(options));
}

describe("a Retirement's kind", () => {
  for (const [kind, expected] of [
    ['Deployment', [['Deployment.apps', 'shop']]],
    ['Widget.example.com', [['Widget.example.com', 'shop']]],
    ['Namespace', [['Namespace', '']]],
    ['Gone.example.com', []],
  ] as const) {
    it(`${kind} resolves to ${expected[0]?.[0] ?? 'no lookup'}`, () => {
      const { targetLists, absentKinds } = retiring([kind]);
      expect(targetLists.map((list) => [kindKey(list.api), list.namespace])).to.eql(expected);
      expect(absentKinds).to.eql(expected.length === 0 ? [kind] : []);
    });
  }

  for (const [what, kind, more] of [
    ['a custom kind without its group', 'Widget', {}],
    ['in an API group that is down', 'Gone.example.com', { staleGroups: ['example.com'] }],
    ['cluster-scoped, without --cluster-wide', 'Namespace', { options: { clusterWide: false } }],
  ] as const) {
    it(`is an error if it is ${what}`, () => expect(() => retiring([kind], more)).to.throw(InputError));
  }

  it('is taken for a typo if it is unknown and the selector matches a leaving custom resource', () => {
    const check = (body) => () => refuseMistypedKinds([retiring(['Widgets.example.com'])], [member(body)], policy);
    expect(check(widget('example.com', 'a', {}, OLD))).to.throw(InputError, 'Widget.example.com');
    expect(check(widget('example.com', 'a'))).not.to.throw();
  });
});

describe("a Retirement's targets", () => {
  const old = stranger(configMap('a', OLD));
  const inOtherRelease = {
    ...old,
    object: withOwnershipMarks(old.object, old.id, { namespace: 'shop', name: 'other' }),
  };

  for (const [what, live, names, expected] of [
    ['an unowned object with the labels', old, undefined, true],
    ['a member with the labels', member(configMap('a', OLD)), undefined, true],
    ['an object with a listed name', old, ['a'], true],
    ['an object with another name', old, ['b'], false],
    ['an object without the labels', stranger(configMap('a')), ['a'], false],
    ['an object with a controller', stranger(configMap('a', OLD, controlledBy(deployment('b')))), undefined, false],
    ["another release's member", inOtherRelease, undefined, false],
  ] as const) {
    it(`${expected ? 'include' : 'exclude'} ${what}`, () => {
      expect(isTarget(live, retiring(['ConfigMap'], { names }), policy)).to.equal(expected);
    });
  }

  const first = retiring(['ConfigMap']);
  const find = (retirements, { failures = [], isWanted = false } = {}) => {
    const results = new Map([[lookupKey(first.targetLists[0]), { objects: [old], failures }]]);
    return targetsOf(retirements, results, () => isWanted, policy).map(({ id }) => id.name);
  };

  it('exclude an object that is still in the input', () => {
    expect([find([first]), find([first], { isWanted: true })]).to.eql([['a'], []]);
  });

  it('are an error if they cannot be listed', () => {
    expect(() => find([first], { failures: ['forbidden'] })).to.throw(ClusterError);
  });

  it('are an error if two Retirements share one', () => {
    expect(() => find([first, retiring(['ConfigMap'], { name: 'second' })])).to.throw(InputError);
  });

  for (const [fate, key, needsPatch] of [
    ['prune', 'new', true],
    ['waiting', 'new', true],
    ['retain', 'new', false],
    ['prune', 'value', false],
  ] as const) {
    it(`${needsPatch ? 'get' : 'do not get'} a prepare patch to "${key}" when their fate is ${fate}`, () => {
      const removal = { ...old, fate, retirement: { ...first, prepare: { data: { key } } } };
      expect(targetsNeedingPatch([removal])).to.have.length(needsPatch ? 1 : 0);
    });
  }
});

describe("a Retirement's condition", () => {
  const running = (name, replicas, available = replicas, more = {}) =>
    stranger(
      deployment(name, more, {
        metadata: { generation: 1 },
        spec: { replicas },
        status: {
          observedGeneration: 1,
          replicas,
          updatedReplicas: replicas,
          readyReplicas: available,
          availableReplicas: available,
        },
      }),
    );
  const [ready, exists] = [{ state: 'ready' }, { state: 'exists' }];
  const noNodes = { metadata: { generation: 1 }, status: { observedGeneration: 1, desiredNumberScheduled: 0 } };
  const readyWidget = (replicas) =>
    stranger(
      widget('example.com', 'new', { replicas }, { status: { conditions: [{ type: 'Ready', status: 'True' }] } }),
    );
  const terminating = { metadata: { deletionTimestamp: 'now' } };

  for (const [what, when, successors, isMet, isLeaving = false] of [
    ['no successor', exists, [], false],
    ['a ready successor', ready, [running('new', 1)], true],
    ['an unavailable successor', ready, [running('new', 1, 0)], false],
    ['an unavailable successor that only has to exist', exists, [running('new', 1, 0)], true],
    ['a successor with zero replicas', ready, [running('new', 0)], false],
    ['a DaemonSet that runs on no node', ready, [stranger(workload('DaemonSet', 'new', noNodes))], false],
    ['a Ready custom resource', ready, [readyWidget(1)], true],
    ['a Ready custom resource with zero replicas', ready, [readyWidget(0)], false],
    ['a terminating successor', exists, [running('new', 1, 1, terminating)], false],
    ['a successor that is itself leaving', exists, [running('new', 1)], false, true],
    ['the named successor', { ...exists, name: 'new' }, [running('other', 1), running('new', 1)], true],
    ['a successor with another name', { ...exists, name: 'new' }, [running('other', 1)], false],
    ["sameName and the target's name", { ...exists, sameName: true }, [running('web', 1)], true],
    ['sameName and another name', { ...exists, sameName: true }, [running('new', 1)], false],
  ] as const) {
    it(`is ${isMet ? 'met' : 'not met'} given ${what}`, () => {
      const target = { ...stranger(configMap('web')), retirement: { when: { kind: 'Deployment', ...when } } };
      const leaving = new Set(isLeaving ? successors.map(({ id }) => identityKey(id)) : []);
      expect(unmetConditionOf(target, successors, leaving) === undefined).to.equal(isMet);
    });
  }
});
