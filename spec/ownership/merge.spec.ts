import { expect } from 'chai';
import { exactObject, needsMerge } from '../../lib/ownership/exact-object.ts';
import { hasDroppedFields, outlineOf, withOutline } from '../../lib/ownership/outline.ts';
import { valueAt, withValueAt } from '../../lib/resource/object.ts';
import { annotated, configMap, deployment, object, pods, service, widget } from '../support/objects.ts';
import { deployed, edited, managedBy, planFor } from '../support/world.ts';

const stepFor = (template, live) => planFor({ input: [template], members: [live] }).steps[0];
const config = (data, ...more) => object('v1', 'ConfigMap', 'a', { data }, ...more);
const nodeName = pods({ spec: { nodeName: 'a' } });
const ignoringB = annotated({ 'davit.dev/ignore-fields': 'data.b' });
const [ab, web] = [deployed(config({ a: '1', b: '1' })), deployed(deployment('web'))];
const withEditedB = edited(ab, 'kubectl-edit', { data: { b: '2' } });

describe('a client-side merge', () => {
  for (const [what, template, live, isNeeded] of [
    ['a changed value', config({ a: '2', b: '1' }), ab, false],
    ["another manager's own key", config({ a: '2', b: '1' }), edited(ab, 'operator', { data: { c: '1' } }), false],
    ['a dropped key that someone has edited', config({ a: '1' }), withEditedB, true],
    ['ignored fields', config({ a: '2', b: '1' }, ignoringB), ab, true],
    ['a hand edit of the pod template', deployment('web'), edited(web, 'kubectl-edit', nodeName), true],
  ] as const) {
    it(`is ${isNeeded ? 'needed' : 'not needed'} for ${what}`, () => {
      expect(needsMerge(stepFor(template, live), live)).to.equal(isNeeded);
    });
  }

  const restart = pods(annotated({ 'kubectl.kubernetes.io/restartedAt': 'now' }));
  const untracked = withValueAt({ ...web, spec: deployment('web', nodeName).spec }, ['metadata', 'managedFields'], []);
  const NODE_NAME = 'spec.template.spec.nodeName';
  for (const [title, template, live, path, expected] of [
    ['reverts an edited value', config({ a: '1', b: '1' }), withEditedB, 'data', { a: '1', b: '1' }],
    ['removes a dropped key', config({ a: '1' }), ab, 'data', { a: '1' }],
    ['removes a dropped key that someone has edited', config({ a: '1' }), withEditedB, 'data', { a: '1' }],
    ['keeps the live value of an ignored key', config({ a: '1', b: '3' }, ignoringB), withEditedB, 'data.b', '2'],
    ['keeps a key added by hand', config({ a: '1' }), edited(ab, 'kubectl-edit', { data: { c: '1' } }), 'data.c', '1'],
    [
      "keeps only an operator's keys of a dropped map",
      config(undefined),
      edited(ab, 'operator', { data: { c: '1' } }),
      'data',
      { c: '1' },
    ],
    ['removes a hand edit of the pod template', deployment('web'), edited(web, 'k9s', nodeName), NODE_NAME, undefined],
    ["keeps an operator's pod template field", deployment('web'), edited(web, 'operator', nodeName), NODE_NAME, 'a'],
    ['resets the pod spec if managedFields were lost', deployment('web'), untracked, NODE_NAME, undefined],
    [
      'keeps the restart annotation',
      deployment('web'),
      edited(web, 'kubectl-rollout', restart),
      'spec.template.metadata.annotations',
      { 'kubectl.kubernetes.io/restartedAt': 'now' },
    ],
    [
      'keeps replicas that the template has dropped',
      deployment('web'),
      deployed(deployment('web', { spec: { replicas: 3 } })),
      'spec.replicas',
      3,
    ],
  ] as const) {
    it(title, () => expect(valueAt(exactObject(stepFor(template, live), live), ...path.split('.'))).to.eql(expected));
  }

  it("drops other managers' fields at an exact path", () => {
    const live = edited(ab, 'operator', { data: { c: '1' } });
    expect(exactObject(stepFor(config({ a: '1' }), live), live, ['data']).data).to.eql({ a: '1' });
  });

  for (const [manager, expected] of [
    ['kubectl-edit', { app: 'a' }],
    ['operator', { app: 'a', extra: '1' }],
  ] as const) {
    it(`${'extra' in expected ? 'keeps' : 'removes'} a key that ${manager} added to an atomic map`, () => {
      const before = deployed(service('a'));
      const taken = edited(before, manager, { spec: { selector: {} } });
      const live = withValueAt(taken, ['spec', 'selector'], { app: 'a', extra: '1' });
      expect(exactObject(stepFor(service('a'), live), live).spec.selector).to.eql(expected);
    });
  }

  describe('of a keyed list', () => {
    const volumes = (...names) => pods({ spec: { volumes: names.map((name) => ({ name })) } });
    const before = deployed(deployment('web', volumes('a', 'b')));

    for (const [title, manager, wanted, expected] of [
      ["keeps an operator's item in place", 'operator', ['a', 'b'], ['a', 'extra', 'b']],
      ["moves an operator's item with its neighbour", 'operator', ['b', 'a'], ['b', 'a', 'extra']],
      ["keeps an operator's item when its neighbour is dropped", 'operator', ['b'], ['extra', 'b']],
      ['removes an item that was added by hand', 'kubectl-edit', ['a', 'b'], ['a', 'b']],
    ] as const) {
      it(title, () => {
        const managedFields = [...before.metadata.managedFields, managedBy(manager, volumes('extra'))];
        const { spec } = deployment('web', volumes('a', 'extra', 'b'));
        const live = { ...before, spec, metadata: { ...before.metadata, managedFields } };
        const merged = exactObject(stepFor(deployment('web', volumes(...wanted)), live), live);
        expect(merged.spec.template.spec.volumes.map(({ name }) => name)).to.eql(expected);
      });
    }
  });
});

describe('an outline', () => {
  const outlineOfSpec = (spec) => outlineOf(withOutline(widget('example.com', 'a', spec))).spec;

  for (const [title, spec, expected] of [
    ['has no values', { password: 'hunter2', map: { n: 1 } }, { password: 0, map: { n: 0 } }],
    ['keeps the keys of list items', { env: [{ name: 'A', value: 'x' }] }, { env: [{ name: 'A', value: 0 }] }],
    ['keys ports by number, not by name', { l: [{ name: 'http', port: 80 }] }, { l: [{ name: 0, port: 80 }] }],
    ['treats a list without keys as one value', { args: ['x'], rules: [{ verb: 'x' }] }, { args: 0, rules: 0 }],
    ['is cut off if it is too long', Object.fromEntries(Array.from({ length: 5000 }, (_, n) => [`key${n}`, n])), 0],
  ] as const) {
    it(title, () => expect(outlineOfSpec(spec)).to.eql(expected));
  }

  for (const text of ['{', '[]', 'null']) {
    it(`is ignored if the annotation is ${text}`, () => {
      expect(outlineOf(configMap('a', annotated({ 'davit.dev/fields': text })))).to.equal(undefined);
    });
  }

  for (const [what, before, after, isDropped] of [
    ['a changed or added field', { a: 1 }, { a: 2, b: 1 }, false],
    ['a removed nested field', { a: { b: 1 } }, { a: {} }, true],
    ['a renamed item', { l: [{ name: 'a' }] }, { l: [{ name: 'b' }] }, true],
    ['a port that spells out TCP', { l: [{ port: 80 }] }, { l: [{ port: 80, protocol: 'TCP' }] }, false],
    ['a port that changes to UDP', { l: [{ port: 80 }] }, { l: [{ port: 80, protocol: 'UDP' }] }, true],
  ] as const) {
    it(`${isDropped ? 'counts' : 'does not count'} ${what} as dropped`, () => {
      expect(hasDroppedFields(outlineOfSpec(before), after)).to.equal(isDropped);
    });
  }
});
