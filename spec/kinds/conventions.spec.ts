import { expect } from 'chai';
import { widget } from '../support/objects.ts';
import { healthOf, respecified } from './health.ts';

/** `Ready=False:Reason@1` is a condition with that reason, about generation 1. The object's generation is 2. */
function conditions(...texts) {
  const parse = (text) => {
    const [, type, status, reason, generation] = /^(.+)=(\w+)(?::(\w+))?(?:@(\d+))?$/.exec(text);
    return { type, status, ...(reason && { reason }), ...(generation && { observedGeneration: Number(generation) }) };
  };
  return { conditions: texts.map(parse) };
}

function judged(status, { spec = {}, kind = 'Widget', context = {} } = {}) {
  return healthOf({ ...widget('example.com', 'a', spec, { metadata: { generation: 2 } }), kind, status }, context);
}

function all(expected, statuses, more?) {
  for (const status of statuses) {
    const { state, badSigns } = judged(status, more);
    expect(badSigns?.length ? 'bad sign' : state, JSON.stringify(status)).to.equal(expected);
  }
}

const each = (...texts) => texts.map((text) => conditions(text));
const besideReady = (...texts) => texts.map((text) => conditions('Ready=True', text));
const phases = (...words) => words.map((phase) => ({ phase }));

describe('the conventions of custom resources', () => {
  describe('conditions', () => {
    it('make it ready if they sum it up, and not if they tell of one step', () => {
      all('ready', each('Succeeded=True', 'Complete=True', 'Healthy=True', 'Programmed=True'));
      all('unverified', each('Synced=True', 'Accepted=True', 'DiskReady=True'));
    });

    it('are waited for while a normal one is not True', () => {
      all('progressing', each('Accepted=False', 'Succeeded=Unknown', 'DiskReady=False', 'example.com/app-ready=False'));
    });

    it('are waited for while an abnormal one is True, even beside Ready', () => {
      const types = ['Degraded', 'FetchFailed', 'Invalid', 'DiskUnhealthy', 'NodesUpgrading', 'In-progress'];
      all('progressing', besideReady(...types.map((type) => `${type}=True`)));
      all('ready', besideReady(...types.map((type) => `${type}=False`)));
    });

    it('are read with their negations and their subjects', () => {
      all('progressing', each('NotReady=True', 'OutOfSync=True', 'NoErrors=False', 'ProvisioningSucceeded=False'));
      all('unverified', each('NotReady=False', 'NoErrors=True', 'ProvisioningSucceeded=True', 'NotFailed=True'));
    });

    it('go by their reason if their type is unknown', () => {
      all('progressing', each('Mirror=False:CopyFailed', 'Mirror=Unknown:Pending'));
      all('unverified', each('Mirror=False', 'Mirror=False:NoErrors', 'Mirror=True:CopyFailed'));
    });

    it('do not hold it up for an optional part, an unused feature or a first step that was left True', () => {
      all('ready', besideReady('MetricsAvailable=False', 'Creating=True'));
      all('unverified', each('TracingReady=False:Disabled', 'TLSReady=False:TLSNotConfigured', 'Active=False'));
      all('progressing', besideReady('Healthy=False', 'Programmed=False', 'Example.ResourceSynced=False'));
    });

    it('read Progressing as on a Deployment', () => {
      all('ready', besideReady('Progressing=True:NewReplicaSetAvailable', 'Progressing=False:AsExpected'));
      all('progressing', besideReady('Progressing=True', 'Progressing=True:ReplicaSetUpdated'));
      all('progressing', besideReady('Progressing=True:WaitingForPodsReady', 'Progressing=False:CreateError'));
    });

    it('do not pass work that is complete because it failed', () => {
      all('progressing', each('Complete=True:JobFailed'));
    });

    it('count only the newest of one type', () => {
      const at = (status, year) => ({ type: 'Ready', status, lastTransitionTime: `${year}-01-01T00:00:00Z` });
      all('ready', [{ conditions: [at('True', 2021), at('False', 2020)] }, conditions('Ready=False', 'Ready=True')]);
    });

    it('may be a map, or have booleans', () => {
      all('progressing', [
        { conditions: { Ready: { status: 'False' } } },
        { conditions: [{ type: 'Ready', status: false }] },
      ]);
      all('ready', [{ conditions: [{ type: 'ready', status: true }] }]);
    });

    it('are waited for while their list is empty, unless something else says that it is ready', () => {
      all('progressing', [conditions()]);
      all('ready', [{ ...conditions(), phase: 'Ready' }]);
    });
  });

  describe('nested conditions', () => {
    const parent = (controllerName, ...texts) => ({ controllerName, ...conditions(...texts) });
    const accepting = parent('a', 'Accepted=True@2', 'ResolvedRefs=True@2');

    it('need every parent to accept this generation', () => {
      all('ready', [{ parents: [accepting] }, { ancestors: [accepting] }]);
      const others = [['Accepted=False@2'], ['Accepted=True@2', 'ResolvedRefs=False@2'], ['Accepted=True@1'], []];
      all('progressing', [
        { parents: [] },
        ...others.map((texts) => ({ parents: [accepting, parent('b', ...texts)] })),
      ]);
    });

    it('leave out a report that its controller has left behind', () => {
      all('ready', [{ parents: [parent('a', 'Accepted=False@1'), accepting] }]);
    });

    it('hold up the whole, and say where they are', () => {
      const status = { ...conditions('Programmed=True'), listeners: [conditions('Conflicted=True:PortTaken')] };
      expect(judged(status)).to.eql({ state: 'progressing', detail: 'status.listeners[0]: PortTaken' });
    });

    it('neither fail the whole nor make it ready', () => {
      all('progressing', [{ shards: [conditions('Failed=True')] }]);
      all('unverified', [{ shards: [conditions('Ready=True')] }, { cache: conditions('Ready=True') }]);
      all('ready', [{ conditionedStatus: conditions('Ready=True') }]);
    });
  });

  describe('phases', () => {
    it('are read in any spelling', () => {
      all('ready', [...phases('Running', 'SUCCESS', 'in healthy state'), { health: { status: 'green' } }, 'Ready']);
      all('progressing', [...phases('NOT_READY', 'InProgress', 'Unknown'), { state: 'notready' }, { health: 'red' }]);
      all('unverified', phases('Blue', 'Created', 'ProvisioningSucceeded', ''));
    });

    it('are work in progress if they name an activity', () => {
      all('progressing', phases('Defragmenting', 'Setting up a replica', 'ImagePulling'));
      all('unverified', phases('Streaming'));
    });

    it('count beside Ready', () => {
      all('progressing', [{ ...conditions('Ready=True'), phase: 'Upgrading' }]);
    });

    it('are not done at Running if the kind runs to an end', () => {
      all('progressing', phases('Running'), { kind: 'DatabaseBackup' });
      all('ready', phases('Completed'), { kind: 'DatabaseBackup' });
      all('ready', phases('Running'), { kind: 'ScheduledBackup' });
    });

    it('of a part count unless the whole is ready', () => {
      const parts = [{ members: [{ state: 'Failed' }] }, { proxy: { ready: false } }];
      all('progressing', [...parts, { proxyState: 'Starting' }]);
      all(
        'ready',
        parts.flatMap((part) => [
          { ...part, phase: 'Ready' },
          { ...part, ...conditions('Ready=True') },
        ]),
      );
    });

    it('of the past or of a wish do not count', () => {
      all('unverified', [{ history: [{ phase: 'Failed' }] }, { lastRunState: 'Failed' }, { desiredState: 'Running' }]);
      all('progressing', [{ lastOperation: { state: 'Processing' } }]);
    });
  });

  it('reads flags and error fields', () => {
    all('ready', [{ ready: true }, { ready: true, error: '', errors: [] }]);
    all('progressing', [
      { ready: false },
      { healthy: 'False' },
      { failureMessage: 'no quota' },
      { errors: ['no disk'] },
    ]);
  });

  describe('counts', () => {
    const spec = { replicas: 3 };

    it('must reach what is wanted, even beside Ready', () => {
      const short = [{ readyReplicas: 2 }, { updatedReplicas: 0 }, { replicas: 4, updatedReplicas: 3 }];
      const others = [{ unavailableReplicas: 1 }, { ready: '1/3' }, { desiredNumberScheduled: 2, numberReady: 1 }];
      const statuses = [...short, ...others].map((counts) => ({ ...conditions('Ready=True'), ...counts }));
      all('progressing', statuses, { spec });
      all('ready', [{ readyReplicas: 3 }, { desiredReplicas: 2, readyReplicas: 2 }], { spec });
    });

    it('prove nothing at 0', () => {
      all('unverified', [{ readyReplicas: 0 }], { spec: { replicas: 0 } });
    });

    it('leave out the replicas that a partition keeps old', () => {
      const status = { replicas: 3, readyReplicas: 3, updatedReplicas: 1 };
      all('ready', [status], { spec: { ...spec, updateStrategy: { rollingUpdate: { partition: 2 } } } });
    });
  });

  describe('a failure', () => {
    it('is final if the operator has given up', () => {
      all('failed', each('Stalled=True', 'Example.Terminal=True', 'Progressing=False:ProgressDeadlineExceeded'));
    });

    it('gets the grace period if the operator may retry', () => {
      all('bad sign', [...phases('Failed', 'aborted'), ...besideReady('Progressing=False:RolloutAborted')]);
      expect(judged({ phase: 'Failed', message: 'no disk' }).detail).to.equal('status.phase is Failed: no disk');
    });

    it('is waited out if it is an error of the sort that passes', () => {
      all('progressing', [...phases('Error', 'Degraded', 'Invalid', 'SyncFailed'), ...each('Ready=False:Failed')]);
    });
  });

  describe('generations', () => {
    it('must be this one wherever the status names one', () => {
      all('progressing', [
        { observedGeneration: -1 },
        { observedGeneration: 1, phase: 'Failed' },
        { observedGeneration: 1, ...conditions('Ready=True@2') },
        { observedGeneration: 2, ...conditions('Ready=True@1') },
        conditions('Accepted=True@1'),
      ]);
    });

    it('do not hide a failure of this generation behind an older status', () => {
      all('failed', [{ observedGeneration: 1, ...conditions('Stalled=True@2') }]);
    });

    it('leave an unmoved phase in doubt if there are none', () => {
      all('silent', phases('Running'), { context: respecified });
    });
  });

  describe('a pause', () => {
    it('in the spec is not waited for', () => {
      const statuses = [{ observedGeneration: 2, ...conditions('Ready=True@1') }, conditions('Stalled=True@1')];
      all('unverified', [...statuses, { phase: 'Pending' }, undefined], { spec: { suspend: true } });
    });

    it('in the status is unverified', () => {
      all('unverified', [...phases('Suspended'), ...besideReady('Synced=False:ReconcilePaused')]);
      all('unverified', [conditions('Ready=True@1', 'Paused=True@2'), { phase: 'Paused', proxyState: 'Missing' }]);
    });

    it('hides neither a failure nor a rollout that has stopped halfway', () => {
      all('failed', each('Stalled=True@2'), { spec: { paused: true } });
      all('progressing', [{ phase: 'Paused', replicas: 4, updatedReplicas: 1 }]);
    });
  });

  it('takes a status of any shape and size', () => {
    const odd = [null, 7, true, '', [], [null], [[]], { toString: 1 }, 'aB'.repeat(500_000)];
    const keys = ['conditions', 'phase', 'parents', 'ready', 'errors', 'observedGeneration', 'constructor'];
    for (const value of odd) {
      const condition = { type: 'Ready', status: value, reason: value, message: value, observedGeneration: value };
      const statuses = [value, { conditions: [condition, { type: value }] }, ...keys.map((key) => ({ [key]: value }))];
      for (const status of statuses) expect(judged(status).detail).to.be.a('string');
    }
    const members = Array.from({ length: 20_000 }, (_, index) => ({ state: index < 19_999 ? 'Ready' : 'Pending' }));
    expect(judged({ members }).detail).to.equal('status.members[19999].state is Pending');
  });
});
