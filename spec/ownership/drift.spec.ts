import { expect } from 'chai';
import { describeHandAdditions, driftOf, fingerprintOf } from '../../lib/ownership/drift.ts';
import { additionsByHand, reorderedLists } from '../../lib/ownership/hand-edits.ts';
import { describeField } from '../../lib/ownership/managed-fields.ts';
import { withValueAt } from '../../lib/resource/object.ts';
import { annotated, container, deployment, job, labelled, pods } from '../support/objects.ts';
import { deployed, edited } from '../support/world.ts';

const withEnv = (...names) => pods(container({ env: names.map((name) => ({ name, value: '1' })) }));
const web = deployed(deployment('web', { spec: { replicas: 2 } }, withEnv('A', 'B')));
const nodeName = pods({ spec: { nodeName: 'a' } });
const restart = pods(annotated({ 'kubectl.kubernetes.io/restartedAt': 'now' }));
const scaledBy = (manager) => edited(web, manager, { spec: { replicas: 5 } }, { subresource: 'scale' });
const reordered = { ...web, spec: deployment('web', { spec: { replicas: 2 } }, withEnv('B', 'A')).spec };

describe('drift', () => {
  const fingerprint = fingerprintOf(web, { isAutoscaled: false });

  for (const [what, live, mentions] of [
    ['kubectl scale', scaledBy('kubectl'), ['kubectl', 'spec.replicas']],
    ["an operator's edit", edited(web, 'operator', { spec: { replicas: 1 } }), ['operator', 'spec.replicas']],
    ['an addition to the pod template', edited(web, 'k9s', nodeName), ['k9s', 'spec.template.spec.nodeName']],
    ['a reordered list', reordered, ['containers[app].env']],
    ['lost managedFields', withValueAt(web, ['metadata', 'managedFields'], undefined), ['managedFields']],
  ] as const) {
    it(`includes ${what}`, () => {
      for (const text of mentions) expect(driftOf(live, fingerprint)).to.include(text);
    });
  }

  for (const [what, live] of [
    ['an untouched object', web],
    ['scaling by an autoscaler', scaledBy('kube-controller-manager')],
    ['kubectl rollout restart', edited(web, 'kubectl-rollout', restart)],
    ["a controller's addition to the pod template", edited(web, 'operator', nodeName)],
    ['a label that was added by hand', edited(web, 'kubectl-label', labelled({ team: 'a' }))],
  ] as const) {
    it(`does not include ${what}`, () => expect(driftOf(live, fingerprint)).to.equal(undefined));
  }

  it('does not include an edit of an ignored field', () => {
    const ignoring = annotated({ 'davit.dev/ignore-fields': 'spec.paused' });
    const live = deployed(deployment('web', ignoring, { spec: { paused: false } }));
    const paused = edited(live, 'kubectl-edit', { spec: { paused: true } });
    expect(driftOf(paused, fingerprintOf(live, { isAutoscaled: false }))).to.equal(undefined);
  });

  it('is reported apart from additions outside the pod template, which a deploy keeps', () => {
    expect(describeHandAdditions(edited(web, 'kubectl-label', labelled({ team: 'a' })))).to.include(
      'metadata.labels.team',
    );
    expect(describeHandAdditions(edited(web, 'kubectl-edit', { spec: { replicas: 3 } }))).to.equal(undefined);
  });
});

describe('hand edits', () => {
  const fieldsIn = (live, where) => additionsByHand(live, where).fields.map(describeField);

  for (const [manager, isInteractive] of [
    ['kubectl-edit', true],
    ['Mozilla', true],
    ['openlens', true],
    ['oc', true],
    ['octopus', false],
    ['kube-controller-manager', false],
  ] as const) {
    it(`${isInteractive ? 'include' : 'do not include'} writes by ${manager}`, () => {
      const { editors } = additionsByHand(edited(web, manager, nodeName), 'pod-template');
      expect(editors).to.eql(isInteractive ? [manager] : []);
    });
  }

  it('are split into those in the pod template and the rest', () => {
    const live = edited(web, 'kubectl-edit', { ...nodeName, ...labelled({ team: 'a' }) });
    expect(fieldsIn(live, 'pod-template')).to.eql(['spec.template.spec.nodeName']);
    expect(fieldsIn(live, 'elsewhere')).to.eql(['metadata.labels.team']);
  });

  it("are not looked for in a Job's immutable pod template", () => {
    expect(fieldsIn(edited(deployed(job('a')), 'kubectl-edit', nodeName), 'pod-template')).to.eql([]);
  });

  for (const [names, expected] of [
    [['A', 'B'], []],
    [['A', 'NEW', 'B'], []],
    [['B'], []],
    [['B', 'A'], ['spec.template.spec.containers[app].env']],
  ] as const) {
    it(`${expected.length > 0 ? 'include' : 'do not include'} a new order if A,B is wanted as ${names.join()}`, () => {
      expect(reorderedLists(deployment('web', withEnv(...names)), web)).to.eql(expected);
    });
  }
});
