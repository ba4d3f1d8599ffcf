import { expect } from 'chai';
import { rulesOf } from '../../lib/kinds/index.ts';
import { claim, container, deployment, job, object, taskPod, widget, workload } from '../support/objects.ts';
import { controlledBy, stranger } from '../support/world.ts';

function healthOf(body, { related = [], ...context } = {}) {
  const live = stranger(body).object;
  const find = ({ kind }) => related.filter((item) => item.kind === kind).map((item) => stranger(item).object);
  const defaults = {
    api: { hasStatus: true },
    settings: {},
    initial: live,
    wasWritten: false,
    podLabels: { incoming: [], outgoing: [] },
  };
  return rulesOf(live).health(live, { ...defaults, related: find, ...context });
}

const stateOf = (body, context?) => healthOf(body, context).state;
const observed = (status) => ({ metadata: { generation: 2 }, status: { observedGeneration: 2, ...status } });
const crashing = {
  status: { containerStatuses: [{ name: 'app', state: { waiting: { reason: 'CrashLoopBackOff' } } }] },
};

describe('the health of', () => {
  describe('a Deployment', () => {
    const revision = (number) => ({ metadata: { annotations: { 'deployment.kubernetes.io/revision': number } } });
    const web = (status, more?) => deployment('web', revision('2'), { spec: { replicas: 4 } }, observed(status), more);
    const set = (number, availableReplicas) =>
      workload('ReplicaSet', `web-${number}`, revision(number), controlledBy(web({})), {
        status: { availableReplicas },
      });
    const done = { replicas: 4, updatedReplicas: 4, availableReplicas: 4 };

    it('is ready only on a status of this generation with no old replica left', () => {
      expect(stateOf(web(done))).to.equal('ready');
      expect(stateOf(web({ ...done, observedGeneration: 1 }))).to.equal('progressing');
      expect(stateOf(web({ ...done, replicas: 5 }))).to.equal('progressing');
    });

    it('counts only new replicas towards required-rollout', () => {
      const rolling = web(
        { ...done, replicas: 6 },
        { spec: { strategy: { rollingUpdate: { maxUnavailable: '25%' } } } },
      );
      const states = ['none', '50%', '51%', 'maxUnavailable', 'full'].map((requiredRollout) =>
        stateOf(rolling, { settings: { requiredRollout }, related: [set('1', 2), set('2', 2)] }),
      );
      expect(states).to.eql(['ready', 'ready', 'progressing', 'progressing', 'progressing']);
    });

    it('needs one replica even if maxUnavailable allows none', () => {
      const single = web({}, { spec: { replicas: 1, strategy: { rollingUpdate: { maxUnavailable: 1 } } } });
      expect(stateOf(single, { settings: { requiredRollout: 'maxUnavailable' }, related: [set('2', 0)] })).to.equal(
        'progressing',
      );
    });

    it("takes bad signs from this revision's pods alone", () => {
      const signs = (number) => {
        const pod = object('v1', 'Pod', 'p', controlledBy(set(number, 0)), crashing);
        return healthOf(web({}), { related: [set('1', 0), set('2', 0), pod] }).badSigns.map(({ detail }) => detail);
      };
      expect(signs('1')).to.eql([]);
      expect(signs('2')).to.eql(['container app keeps crashing']);
    });

    it('ignores a progress deadline that passed before this run', () => {
      const late = web({ conditions: [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }] });
      expect(stateOf(late)).to.equal('progressing');
      expect(stateOf(late, { initial: web({}) })).to.equal('timed-out');
    });

    it('is unverified while it is paused in mid-rollout', () => {
      expect(stateOf(web({ replicas: 4 }, { spec: { paused: true } }))).to.equal('unverified');
    });

    it('survives a restart by another tool, which only adds to the template', () => {
      const restarted = web(done, { spec: { template: container({ env: [{ name: 'RELOADED' }] }) } });
      expect(stateOf(restarted, { initial: web({}) })).to.equal('ready');
    });
  });

  it('a StatefulSet respects its partition and OnDelete', () => {
    const db = (updateStrategy) =>
      workload(
        'StatefulSet',
        'db',
        { spec: { replicas: 3, updateStrategy } },
        observed({ replicas: 3, availableReplicas: 3, updatedReplicas: 1 }),
      );
    expect([1, 2].map((partition) => stateOf(db({ rollingUpdate: { partition } })))).to.eql(['progressing', 'ready']);
    expect(stateOf(db({ type: 'OnDelete' }))).to.equal('unverified');
    expect(stateOf(db({ type: 'OnDelete' }), { settings: { requiredRollout: 'full' } })).to.equal('progressing');
  });

  it('a Job is not ready while it runs, and leaves crashes to its backoffLimit', () => {
    const pod = object('v1', 'Pod', 'p', controlledBy(job('a')), crashing);
    expect(healthOf(job('a', { status: { active: 1 } }), { related: [pod] })).to.deep.include({
      state: 'progressing',
      badSigns: [],
    });
    expect(stateOf(job('a', { spec: { suspend: true } }))).to.equal('unverified');
  });

  it('a task Pod gives the reason for its failure', () => {
    const evicted = taskPod('a', { status: { phase: 'Failed', reason: 'Evicted', message: 'low on memory' } });
    expect(healthOf(evicted)).to.eql({ state: 'failed', detail: 'Evicted: low on memory' });
  });

  it('a bare Pod is not ready while it still runs its old image', () => {
    const running = (image) => ({
      status: { conditions: [{ type: 'Ready', status: 'True' }], containerStatuses: [{ name: 'app', image }] },
    });
    const states = ['docker.io/library/app:0', 'docker.io/library/app:10', 'docker.io/library/app:1'].map((image) =>
      stateOf(object('v1', 'Pod', 'a', container(), running(image)), { wasWritten: true }),
    );
    expect(states).to.eql(['progressing', 'progressing', 'ready']);
  });

  it('a claim is ready only when it is bound', () => {
    expect(['Bound', 'Pending', 'Lost'].map((phase) => stateOf(claim('a', { status: { phase } })))).to.eql([
      'ready',
      'unverified',
      'failed',
    ]);
  });

  describe('a custom resource', () => {
    const saying = (type, status = 'True', more = {}) =>
      widget(
        'example.com',
        'a',
        {},
        { metadata: { generation: 2 }, status: { conditions: [{ type, status, ...more }] } },
      );

    it('follows the standard conditions', () => {
      const states = [
        saying('Ready'),
        saying('Available'),
        saying('Ready', 'False'),
        saying('Failed'),
        saying('Other'),
      ].map((body) => stateOf(body));
      expect(states).to.eql(['ready', 'ready', 'progressing', 'failed', 'unverified']);
    });

    it('is never ready by a status from before the write', () => {
      expect(stateOf(saying('Ready', 'True', { observedGeneration: 1 }), { wasWritten: true })).to.equal('progressing');
      expect(stateOf(saying('Ready'), { wasWritten: true })).to.equal('silent');
    });

    it('gets time for a first status only if its kind has one', () => {
      const states = [true, false].map((hasStatus) =>
        stateOf(widget('example.com', 'a'), { wasWritten: true, api: { hasStatus } }),
      );
      expect(states).to.eql(['silent', 'unverified']);
    });
  });
});
