import { expect } from 'chai';
import { controllerManaging, toolManaging } from '../../lib/ownership/other-tools.ts';
import { fieldsLeftToOthers, letGoPatch, transferPatch } from '../../lib/ownership/transfer.ts';
import { annotated, configMap, deployment, labelled, widget } from '../support/objects.ts';
import { controlledBy, deployed, edited, stranger } from '../support/world.ts';

const HELM = annotated({ 'meta.helm.sh/release-name': 'shop' });
const writtenBy = (manager, patch) => edited(stranger(configMap('a')).object, manager, patch);
const stepOf = (more = {}) => ({ body: configMap('a'), settings: {}, action: 'adopt', write: 'apply', ...more });
const managersIn = (patch) => patch?.managedFields?.map(({ manager, operation }) => `${manager} ${operation}`);

describe('the transfer of field ownership', () => {
  const data = { data: { key: 'value' } };

  for (const manager of ['kubectl-client-side-apply', 'kubectl', 'before-first-apply', 'helm', 'kapp']) {
    it(`takes over the fields of ${manager} in an adoption`, () => {
      expect(managersIn(transferPatch(stepOf(), writtenBy(manager, data)))).to.eql(['davit Apply']);
    });
  }

  for (const [what, step, live] of [
    ["an operator's fields", stepOf(), writtenBy('operator', data)],
    ['fields from kubectl edit', stepOf(), writtenBy('kubectl-edit', data)],
    ["kubectl's fields on a member", stepOf({ action: 'update' }), writtenBy('kubectl', data)],
    ['the owners of an object that is replaced', stepOf({ write: 'put' }), writtenBy('kubectl', data)],
    ['an object that only davit has applied', stepOf({ action: 'update' }), deployed(configMap('a'))],
  ] as const) {
    it(`leaves ${what} alone`, () => expect(transferPatch(step, live)).to.equal(undefined));
  }

  for (const [what, patch, settings] of [
    ['status', { status: { phase: 'Ready' } }, {}],
    ['a keep mark', annotated({ 'helm.sh/resource-policy': 'keep' }), {}],
    ['an ignored field', { immutable: false }, { ignoredFields: [['immutable']] }],
  ] as const) {
    it(`does not give davit ${what}, which its next apply would remove`, () => {
      const [entry] = transferPatch(stepOf({ settings }), writtenBy('kubectl', { ...data, ...patch })).managedFields;
      expect(entry.fieldsV1['f:data']).to.eql({ 'f:key': {} });
      expect(JSON.stringify(entry.fieldsV1)).not.to.match(/status|resource-policy|immutable/);
    });
  }

  it("turns davit's Update entry into an Apply entry", () => {
    expect(managersIn(transferPatch(stepOf({ action: 'update' }), writtenBy('davit', data)))).to.eql(['davit Apply']);
  });

  it("removes the previous tool's annotations, on condition of the resourceVersion", () => {
    expect(transferPatch(stepOf(), writtenBy('helm', HELM))).to.deep.include({
      annotations: { 'meta.helm.sh/release-name': null },
      resourceVersion: '1',
    });
  });

  it("gives up davit's fields on letting go only if another tool manages the object", () => {
    const live = deployed(configMap('a'));
    expect(managersIn(letGoPatch(live))).to.equal(undefined);
    expect(managersIn(letGoPatch(edited(live, 'helm', HELM)))).to.eql(['helm Update']);
  });

  for (const [what, step, expected] of [
    ['a Deployment that omits them', { body: deployment('a') }, [['spec', 'replicas']]],
    ['a Deployment that sets them', { body: deployment('a', { spec: { replicas: 0 } }) }, []],
    ['an autoscaled custom resource', { body: widget('example.com', 'a'), isAutoscaled: true }, [['spec', 'replicas']]],
    ['any other custom resource', { body: widget('example.com', 'a') }, []],
  ] as const) {
    it(`${expected.length > 0 ? 'leaves' : 'does not leave'} the replicas of ${what} to others`, () => {
      expect(fieldsLeftToOthers(stepOf(step))).to.eql(expected);
    });
  }
});

describe('the tool that manages an object', () => {
  const tracked = (id) => annotated({ 'argocd.argoproj.io/tracking-id': id });
  const kapp = annotated({ 'kapp.k14s.io/identity': 'v1' });

  for (const [what, live, tool] of [
    ["Helm's annotation", writtenBy('x', HELM), 'Helm'],
    ["Helm's annotation from davit's template", deployed(configMap('a', HELM)), undefined],
    ['the managed-by label', writtenBy('x', labelled({ 'app.kubernetes.io/managed-by': 'Helm' })), undefined],
    ['a Flux HelmRelease', edited(writtenBy('x', HELM), 'x', labelled({ 'helm.toolkit.fluxcd.io/name': 'a' })), 'Flux'],
    ['its own tracking id', writtenBy('x', tracked('app:/ConfigMap:shop/a')), 'Argo CD'],
    ['a tracking id for another name', writtenBy('x', tracked('app:/ConfigMap:shop/b')), undefined],
    ['a tracking id for another namespace', writtenBy('x', tracked('app:/ConfigMap:other/a')), undefined],
    ["Argo CD's field manager", writtenBy('argocd-controller', { data: { key: 'a' } }), 'Argo CD'],
    ['only a status from Argo CD', writtenBy('argocd-controller', { status: { a: 1 } }), undefined],
    ["kapp's annotation", writtenBy('x', kapp), 'kapp'],
    ["kapp's orphaned label", edited(writtenBy('x', kapp), 'x', labelled({ 'kapp.k14s.io/orphaned': '' })), undefined],
  ] as const) {
    it(`is ${tool ?? 'none'} given ${what}`, () => expect(toolManaging(live)).to.equal(tool));
  }

  it('is its controller, unless the owner reference came from the template', () => {
    const reference = controlledBy(widget('example.com', 'db'));
    expect(controllerManaging(writtenBy('operator', reference))).to.equal('Widget/db');
    expect(controllerManaging(deployed(configMap('a', reference)))).to.equal(undefined);
  });
});
