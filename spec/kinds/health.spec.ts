import { expect } from 'chai';
import { container, deployment, job, labelled, object, taskPod, workload } from '../support/objects.ts';
import { controlledBy } from '../support/world.ts';
import { crashing, healthOf, observed, stateOf } from './health.ts';

describe('workload health', () => {
  describe('a Deployment', () => {
    const revision = (number) => ({ metadata: { annotations: { 'deployment.kubernetes.io/revision': number } } });
    const web = (status, more?) => deployment('web', revision('2'), { spec: { replicas: 4 } }, observed(status), more);
    const set = (number, availableReplicas) =>
      workload('ReplicaSet', `web-${number}`, revision(number), controlledBy(web({})), {
        status: { availableReplicas },
      });
    const done = { replicas: 4, updatedReplicas: 4, availableReplicas: 4 };

    it('is ready only when the current generation is observed and no old replica is left', () => {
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

    it('reports bad signs only from pods of the current revision', () => {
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

    it('has a fallback timeout only when no progress deadline is running', () => {
      const limit = (...conditions) =>
        healthOf(web({ conditions }, { spec: { progressDeadlineSeconds: 90 } })).limitSeconds;
      const progress = (status, reason) => ({ type: 'Progressing', status, reason });
      const limits = [
        limit(),
        limit(progress('True', 'ReplicaSetUpdated')),
        limit(progress('False', 'ProgressDeadlineExceeded')),
      ];
      expect(limits).to.eql([420, undefined, 90]);
    });

    it('is unverified if it is paused during a rollout', () => {
      expect(stateOf(web({ replicas: 4 }, { spec: { paused: true } }))).to.equal('unverified');
    });

    it('does not fail when another tool restarts it by adding to the template', () => {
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

  it('a bare Pod with a new image is not ready until its container has restarted, whatever tag its status names', () => {
    const pod = (image, restartCount) =>
      object('v1', 'Pod', 'a', container({ image }), {
        status: {
          conditions: [{ type: 'Ready', status: 'True' }],
          containerStatuses: [{ name: 'app', image: 'app:other', restartCount }],
        },
      });
    const context = { wasWritten: true, previous: pod('app:1', 0), initial: pod('app:2', 0) };
    expect([0, 1].map((restarts) => stateOf(pod('app:2', restarts), context))).to.eql(['progressing', 'ready']);
  });

  it('a Job that someone else has suspended is waited for', () => {
    const suspended = job('a', { spec: { suspend: true } });
    expect([job('a'), suspended].map((wanted) => stateOf(suspended, { wanted }))).to.eql(['progressing', 'unverified']);
  });

  it('a workload is not ready if a partition or required-rollout means that no pod runs its new template', () => {
    const partitioned = { spec: { replicas: 1, updateStrategy: { rollingUpdate: { partition: 1 } } } };
    expect(
      stateOf(workload('StatefulSet', 'db', partitioned, observed({ replicas: 1, availableReplicas: 1 }))),
    ).to.equal('unverified');
    const web = deployment('web', observed({ replicas: 2 }));
    const related = [workload('ReplicaSet', 'web-1', controlledBy(web))];
    expect(stateOf(web, { settings: { requiredRollout: 'none' }, related })).to.equal('unverified');
  });

  it('a StatefulSet reports an unready old pod as blocking, but not as a bad sign', () => {
    const db = workload('StatefulSet', 'db', observed({ replicas: 1, updateRevision: 'new' }));
    const withPodOf = (revision) =>
      healthOf(db, {
        related: [
          object('v1', 'Pod', 'db-0', controlledBy(db), labelled({ 'controller-revision-hash': revision }), crashing),
        ],
      });
    expect(withPodOf('old').badSigns).to.eql([]);
    expect(withPodOf('old').detail).to.include('Pod/db-0 of an earlier revision is not ready');
    expect(withPodOf('new').badSigns).to.have.length(1);
  });

  it('a workload with 0 replicas is unverified', () => {
    const none = (kind) => workload(kind, 'a', { spec: { replicas: 0 } }, observed({}));
    const controller = object('v1', 'ReplicationController', 'a', { spec: { replicas: 0 } }, observed({}));
    const all = [...['Deployment', 'StatefulSet', 'ReplicaSet', 'DaemonSet'].map(none), controller];
    expect(new Set(all.map((body) => stateOf(body)))).to.eql(new Set(['unverified']));
  });

  describe('a DaemonSet', () => {
    const isReady = { status: { conditions: [{ type: 'Ready', status: 'True' }] } };
    const stateWith = (secondNode, status = {}) => {
      const counts = { desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1, ...status };
      const agent = workload('DaemonSet', 'agent', observed(counts));
      const pod = (nodeName, more?) => object('v1', 'Pod', nodeName, controlledBy(agent), { spec: { nodeName } }, more);
      const nodes = [object('v1', 'Node', 'a', isReady), object('v1', 'Node', 'b', secondNode)];
      return stateOf(agent, { related: [pod('a', isReady), pod('b'), ...nodes] });
    };

    it('does not wait for a node that is not ready, or is cordoned', () => {
      const states = [isReady, {}, { ...isReady, spec: { unschedulable: true } }].map((node) => stateWith(node));
      expect(states).to.eql(['progressing', 'ready', 'ready']);
    });

    it('still waits for every other node', () => {
      expect(stateWith({}, { desiredNumberScheduled: 3 })).to.equal('progressing');
      expect(stateWith({}, { numberMisscheduled: 1 })).to.equal('progressing');
    });
  });
});
