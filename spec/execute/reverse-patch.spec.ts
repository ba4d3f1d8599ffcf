import { expect } from 'chai';
import {
  configurationOf,
  restoredManagedFields,
  reversePatch,
  unrestoredFields,
  withKeepMarksOf,
} from '../../lib/execute/undo/reverse-patch.ts';
import { stored } from './fixtures.ts';

const web = (spec, metadata, more) => stored('apps/v1', 'Deployment', 'web', { spec, metadata, ...more });
const ownedBy = (manager, spec) => ({ managedFields: [{ manager, fieldsV1: { 'f:spec': spec } }] });
const revision = (number) => ({ annotations: { 'deployment.kubernetes.io/revision': number, team: 'shop' } });
/** Returns the value as it is sent to the server, without undefined fields. */
const asJson = (value) => value && JSON.parse(JSON.stringify(value));

describe('the patch that undoes a write', () => {
  // Each row has the spec before the write, after it and now, and then the spec of the patch.
  for (const [title, before, after, current, patch] of [
    ['restores a changed field', { a: 1, b: 1 }, { a: 2, b: 1 }, { a: 2, b: 1 }, { a: 1 }],
    ['removes an added field', { a: 1 }, { a: 1, b: 2 }, { a: 1, b: 2 }, { b: null }],
    ['restores a removed field', { a: 1, b: 1 }, { a: 1 }, { a: 1 }, { b: 1 }],
    ['restores a list as a whole', { a: [1, 2] }, { a: [1, 3] }, { a: [1, 3] }, { a: [1, 2] }],
    ["leaves others' changes to other fields", { a: 1, b: 1 }, { a: 2, b: 1 }, { a: 2, b: 9, c: 9 }, { a: 1 }],
    ['is undefined if a written field has changed', { a: 1, b: 1 }, { a: 2, b: 2 }, { a: 2, b: 9 }, undefined],
    ['is undefined if a written field was removed', { a: 1 }, { a: 2 }, {}, undefined],
    ['is undefined if a removed field is back', { a: 1, b: 1 }, { a: 1 }, { a: 1, b: 9 }, undefined],
    ['restores the replicas', { replicas: 1 }, { replicas: 2 }, { replicas: 2 }, { replicas: 1 }],
    [
      'leaves replicas that were scaled since',
      { a: 1, replicas: 1 },
      { a: 2, replicas: 2 },
      { a: 2, replicas: 9 },
      { a: 1 },
    ],
  ] as const) {
    it(title, () =>
      expect(asJson(reversePatch({}, web(before), web(after), web(current)))).to.deep.equal(patch && { spec: patch }),
    );
  }

  for (const [manager, isAutoscaled, spec] of [
    ['davit', true, { a: 1, replicas: 3 }],
    ['davit', false, { a: 1 }],
    ['kube-controller-manager', true, { a: 1 }],
  ] as const) {
    it(`${spec.replicas ? 'restores' : 'leaves'} replicas that ${manager} owned, ${isAutoscaled ? 'with' : 'without'} an autoscaler`, () => {
      const before = web({ a: 1, replicas: 3 }, ownedBy(manager, { 'f:replicas': {} }));
      const patch = reversePatch({ isAutoscaled }, before, web({ a: 2, replicas: 3 }), web({ a: 2, replicas: 9 }));
      expect(asJson(patch)).to.deep.equal({ spec });
    });
  }

  it('ignores the status, the resourceVersion and the revision counter', () => {
    const [before, after, current] = [1, 2, 3].map((n) =>
      web(
        { a: Math.min(n, 2) },
        { ...revision(`${n}`), resourceVersion: `${n}` },
        { status: { observedGeneration: n } },
      ),
    );
    expect(asJson(reversePatch({}, before, after, current))).to.deep.equal({ spec: { a: 1 } });
  });
});

describe('the configuration that is restored', () => {
  it('has the metadata that users set, and none that the server maintains', () => {
    const set = { labels: { app: 'web' }, finalizers: ['example.com/a'], ownerReferences: [{ uid: 'owner' }] };
    const object = web({ a: 1 }, { ...set, ...revision('2'), ...ownedBy('davit', {}), generation: 2 }, { status: {} });
    expect(asJson(configurationOf(object))).to.deep.equal({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: 'web', namespace: 'shop', annotations: { team: 'shop' }, ...set },
      spec: { a: 1 },
    });
  });

  const keep = { 'davit.dev/keep': 'true' };
  for (const [title, before, after, expected] of [
    ['has a keep mark that the deploy added', { a: '1' }, { a: '2', b: '2', ...keep }, { a: '1', ...keep }],
    ['has a keep mark that the deploy removed', keep, {}, keep],
    ['has a keep mark that the deploy turned off', keep, { 'davit.dev/keep': 'false' }, keep],
    ['gains no annotations otherwise', undefined, { a: '2' }, undefined],
  ] as const) {
    it(title, () => {
      const restored = withKeepMarksOf(web({ a: 2 }, { annotations: after }), web({ a: 1 }, { annotations: before }));
      expect(asJson(restored)).to.deep.equal(asJson(web({ a: 1 }, { annotations: expected })));
    });
  }
});

describe('the fields that are reported as not restored', () => {
  const spec = { a: 1, nested: { b: 1, c: 1 }, atomic: { d: 1 }, others: 1 };
  const before = web(spec, ownedBy('davit', { 'f:a': {}, 'f:nested': { 'f:b': {} }, 'f:atomic': {}, 'f:unset': {} }));

  for (const [change, paths] of [
    [{}, []],
    [{ a: 9 }, ['spec.a']],
    [{ nested: { b: 9, c: 9 } }, ['spec.nested.b']],
    [{ nested: { c: 1 } }, ['spec.nested.b']],
    [{ atomic: { d: 9 } }, ['spec.atomic']],
    [{ others: 9, added: 9, unset: 9 }, []],
  ] as const) {
    it(`are ${paths.join() || 'none'} after the change ${JSON.stringify(change)}`, () =>
      expect(unrestoredFields(before, web({ ...spec, ...change }))).to.deep.equal(paths));
  }
});

describe('the managedFields that are restored', () => {
  const old = (manager, subresource) => ({ manager, subresource, time: 'before' });
  const now = (manager, subresource) => ({ manager, subresource, time: 'now' });

  for (const [title, before, current, expected] of [
    ["have davit's earlier entry", [old('davit')], [now('davit')], [old('davit')]],
    ['give an adopted object back to its tool', [old('helm')], [now('davit'), now('helm')], [old('helm')]],
    [
      'keep a manager that has written since',
      [old('davit')],
      [now('davit'), now('kubectl')],
      [old('davit'), now('kubectl')],
    ],
    [
      'have the current entries of subresources',
      [old('hpa'), old('hpa', 'scale')],
      [now('hpa', 'scale')],
      [old('hpa'), now('hpa', 'scale')],
    ],
    ['are empty if there were none', undefined, [now('davit')], []],
  ] as const) {
    it(title, () => {
      const entries = restoredManagedFields(web({}, { managedFields: before }), web({}, { managedFields: current }));
      expect(entries).to.deep.equal(expected);
    });
  }
});
