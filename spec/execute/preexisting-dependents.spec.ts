import { expect } from 'chai';
import { dependentsQuery, preexistingDependentFinder } from '../../lib/execute/undo/preexisting-dependents.ts';
import { BEFORE_RUN, DURING_RUN, live, resultsOf, stored } from './fixtures.ts';

const statefulSet = stored('apps/v1', 'StatefulSet', 'db');
const widget = stored('example.com/v1', 'Widget', 'db');
const configMap = stored('v1', 'ConfigMap', 'db');
const service = (spec = {}) => stored('v1', 'Service', 'db', { spec });
const pod = (owner, creationTimestamp) =>
  stored('v1', 'Pod', 'db-0', { metadata: { creationTimestamp, ownerReferences: [{ uid: owner.metadata.uid }] } });
const endpoints = (name, metadata) =>
  stored('v1', 'Endpoints', name, { metadata: { creationTimestamp: BEFORE_RUN, ...metadata } });

describe('the search for objects that a new object has adopted', () => {
  for (const [title, object, about] of [
    ['a StatefulSet', statefulSet, 'workloads'],
    ['a Deployment', stored('apps/v1', 'Deployment', 'web'), 'workloads'],
    ['a custom resource', widget, 'contents'],
    [
      'a cluster-scoped custom resource',
      stored('example.com/v1', 'Widget', 'a', { metadata: { namespace: undefined } }),
    ],
    ['a Service without a selector', service(), 'objects'],
    ['a Service with a selector', service({ selector: { app: 'db' } })],
    ['an ExternalName Service', service({ type: 'ExternalName' })],
    ['a ConfigMap', configMap],
  ] as const) {
    it(`lists ${about ?? 'nothing'} for ${title}`, () => {
      const lookup = dependentsQuery(live(object));
      if (about) expect(lookup).to.include({ about, namespace: 'shop' });
      else expect(lookup).to.equal(undefined);
    });
  }

  // `named` is what the reason must mention. Without it, there must be no reason to keep the object.
  for (const [title, created, { found, failures, timedOut }, named] of [
    ['a StatefulSet that owns an older pod', statefulSet, { found: [pod(statefulSet, BEFORE_RUN)] }, 'Pod/db-0'],
    ['a StatefulSet whose pod is from the same second', statefulSet, { found: [pod(statefulSet, DURING_RUN)] }],
    ['a StatefulSet whose pod is newer', statefulSet, { found: [pod(statefulSet, '2026-01-01T12:00:01Z')] }],
    ['a StatefulSet beside an older pod of another owner', statefulSet, { found: [pod(widget, BEFORE_RUN)] }],
    ['a StatefulSet whose pods could not be listed', statefulSet, { failures: ['forbidden'] }, 'forbidden'],
    ['a StatefulSet whose lookup timed out', statefulSet, { timedOut: true }, 'in time'],
    ['a custom resource that owns an older pod', widget, { found: [pod(widget, BEFORE_RUN)] }, 'Pod/db-0'],
    ['a custom resource if some kinds could not be listed', widget, { failures: ['forbidden'] }],
    ['a custom resource whose lookup timed out', widget, { timedOut: true }, 'in time'],
    ['a Service with older Endpoints', service(), { found: [endpoints('db')] }, 'Endpoints/db'],
    ['a Service with new Endpoints', service(), { found: [endpoints('db', { creationTimestamp: DURING_RUN })] }],
    ['a Service beside Endpoints of another name', service(), { found: [endpoints('web')] }],
    ['a Service with Endpoints in another namespace', service(), { found: [endpoints('db', { namespace: 'other' })] }],
    ['a ConfigMap, which needs no lookup', configMap, { timedOut: true }],
  ] as const) {
    it(`${named ? 'keeps' : 'does not keep'} ${title}`, () => {
      const results = resultsOf(timedOut ? [] : [dependentsQuery(live(created))], found, failures);
      const reason = preexistingDependentFinder(results)(live(created));
      if (named) expect(reason).to.include(named);
      else expect(reason).to.equal(undefined);
    });
  }
});
