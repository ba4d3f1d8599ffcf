import { expect } from 'chai';
import { autoscaler, budget, claim, deployment, namespace, object, service, storageClass } from '../support/objects.ts';
import { healthOf, observed, respecified, stateOf } from './health.ts';

const saying = (...conditions) => ({ status: { conditions } });

describe('the health of other built-in kinds', () => {
  it('a PersistentVolumeClaim is ready when it is bound, or binds on first use', () => {
    const inPhase = (phase, context?) => stateOf(claim('a', { status: { phase } }), context);
    const ofMode = (mode) => ({ related: [storageClass('on-first-use', mode)] });
    expect([inPhase('Bound'), inPhase('Lost')]).to.eql(['ready', 'failed']);
    expect(inPhase('Pending', ofMode('WaitForFirstConsumer'))).to.equal('ready');
    expect(inPhase('Pending', ofMode('Immediate'))).to.equal('progressing');
    expect(inPhase('Pending', { isForbidden: () => true })).to.equal('unverified');
    expect(healthOf(claim('a')).detail).to.equal('there is no storage class on-first-use');
  });

  it('a HorizontalPodAutoscaler follows ScalingActive, and waits for metrics', () => {
    const active = (status, reason) => ({ ...autoscaler('a'), ...saying({ type: 'ScalingActive', status, reason }) });
    const reasons = ['ScalingDisabled', 'FailedGetResourceMetric', 'InvalidSelector'];
    expect(reasons.map((reason) => stateOf(active('False', reason)))).to.eql(['ready', 'progressing', 'failed']);
    expect([stateOf(autoscaler('a')), stateOf(active('True', 'ValidMetricFound'))]).to.eql(['progressing', 'ready']);
    expect(stateOf(active('True', 'ValidMetricFound'), respecified)).to.equal('silent');
  });

  it('an APIService is ready when it is available', () => {
    const api = (status) =>
      object('apiregistration.k8s.io/v1', 'APIService', 'a', saying({ type: 'Available', status }));
    expect(['True', 'False'].map((status) => stateOf(api(status)))).to.eql(['ready', 'progressing']);
  });

  it('a Namespace fails once it is terminating', () => {
    const states = ['Active', 'Terminating'].map((phase) => stateOf(namespace('a', { status: { phase } })));
    expect(states).to.eql(['ready', 'failed']);
  });

  it('a PodDisruptionBudget and a ResourceQuota are ready once their controllers have observed them', () => {
    expect([2, 1].map((observedGeneration) => stateOf(budget('a', observed({ observedGeneration }))))).to.eql([
      'ready',
      'progressing',
    ]);
    const quota = (pods) =>
      object('v1', 'ResourceQuota', 'a', { spec: { hard: { pods: '2' } }, status: { hard: { pods } } });
    expect(['2', '1'].map((pods) => stateOf(quota(pods)))).to.eql(['ready', 'progressing']);
  });

  it('a Service needs no pod if the workloads that it selects have 0 replicas', () => {
    const beside = (name, replicas) => stateOf(service('web'), { related: [deployment(name, { spec: { replicas } })] });
    expect([beside('web', 0), beside('web', 1), beside('other', 0)]).to.eql(['ready', 'progressing', 'progressing']);
  });

  it('a Service needs no pod if it is an ExternalName, has no selector or skips endpoint validation', () => {
    expect(stateOf(service('a', { spec: { type: 'ExternalName' } }))).to.equal('ready');
    expect(stateOf(service('a', { spec: { selector: null } }))).to.equal('ready');
    const skipping = { settings: { skipEndpointValidation: true } };
    expect(stateOf(service('a'), skipping)).to.equal('ready');
    expect(stateOf(service('a', { spec: { type: 'LoadBalancer' } }), skipping)).to.equal('progressing');
  });
});
