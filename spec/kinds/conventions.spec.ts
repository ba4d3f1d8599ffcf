import { expect } from 'chai';
import { widget } from '../support/objects.ts';
import { healthOf, respecified } from './health.ts';

/**
 * Builds a status. `Ready=False:Reason@1` is a condition with that reason and observedGeneration 1. The object's
 * generation is 2.
 */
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

function expectState(expected, statuses, more?) {
  for (const status of statuses) {
    const { state, badSigns } = judged(status, more);
    expect(badSigns?.length ? 'bad sign' : state, JSON.stringify(status)).to.equal(expected);
  }
}

const oneConditionEach = (...texts) => texts.map((text) => conditions(text));
const withReadyTrue = (...texts) => texts.map((text) => conditions('Ready=True', text));
const phases = (...words) => words.map((phase) => ({ phase }));

describe('custom resource status conventions', () => {
  describe('conditions', () => {
    it('make the object ready only if they describe the whole object, not one step', () => {
      expectState('ready', oneConditionEach('Succeeded=True', 'Complete=True', 'Healthy=True', 'Programmed=True'));
      expectState('unverified', oneConditionEach('Synced=True', 'Accepted=True', 'DiskReady=True'));
    });

    it('keep the object progressing while a positive condition is not True', () => {
      expectState(
        'progressing',
        oneConditionEach('Accepted=False', 'Succeeded=Unknown', 'DiskReady=False', 'example.com/app-ready=False'),
      );
    });

    it('keep the object progressing while a negative condition is True, even if Ready is True', () => {
      const types = ['Degraded', 'FetchFailed', 'Invalid', 'DiskUnhealthy', 'NodesUpgrading', 'In-progress'];
      expectState('progressing', withReadyTrue(...types.map((type) => `${type}=True`)));
      expectState('ready', withReadyTrue(...types.map((type) => `${type}=False`)));
    });

    it('are interpreted word by word, including negations', () => {
      expectState(
        'progressing',
        oneConditionEach('NotReady=True', 'OutOfSync=True', 'NoErrors=False', 'ProvisioningSucceeded=False'),
      );
      expectState(
        'unverified',
        oneConditionEach('NotReady=False', 'NoErrors=True', 'ProvisioningSucceeded=True', 'NotFailed=True'),
      );
    });

    it('are interpreted by their reason if their type is unknown', () => {
      expectState('progressing', oneConditionEach('Mirror=False:CopyFailed', 'Mirror=Unknown:Pending'));
      expectState('unverified', oneConditionEach('Mirror=False', 'Mirror=False:NoErrors', 'Mirror=True:CopyFailed'));
    });

    it('do not block on an optional part, an unused feature or a startup condition that was left True', () => {
      expectState('ready', withReadyTrue('MetricsAvailable=False', 'Creating=True'));
      expectState(
        'unverified',
        oneConditionEach('TracingReady=False:Disabled', 'TLSReady=False:TLSNotConfigured', 'Active=False'),
      );
      expectState('progressing', withReadyTrue('Healthy=False', 'Programmed=False', 'Example.ResourceSynced=False'));
    });

    it('treat Progressing as a Deployment does', () => {
      expectState('ready', withReadyTrue('Progressing=True:NewReplicaSetAvailable', 'Progressing=False:AsExpected'));
      expectState('progressing', withReadyTrue('Progressing=True', 'Progressing=True:ReplicaSetUpdated'));
      expectState(
        'progressing',
        withReadyTrue('Progressing=True:WaitingForPodsReady', 'Progressing=False:CreateError'),
      );
    });

    it('do not make the object ready if Complete is True with a failure reason', () => {
      expectState('progressing', oneConditionEach('Complete=True:JobFailed'));
    });

    it('use only the newest of several with the same type', () => {
      const at = (status, year) => ({ type: 'Ready', status, lastTransitionTime: `${year}-01-01T00:00:00Z` });
      expectState('ready', [
        { conditions: [at('True', 2021), at('False', 2020)] },
        conditions('Ready=False', 'Ready=True'),
      ]);
    });

    it('may be a map by type, or have boolean statuses', () => {
      expectState('progressing', [
        { conditions: { Ready: { status: 'False' } } },
        { conditions: [{ type: 'Ready', status: false }] },
      ]);
      expectState('ready', [{ conditions: [{ type: 'ready', status: true }] }]);
    });

    it('keep the object progressing while the list is empty, unless another field says that it is ready', () => {
      expectState('progressing', [conditions()]);
      expectState('ready', [{ ...conditions(), phase: 'Ready' }]);
    });
  });

  describe('nested conditions', () => {
    const parent = (controllerName, ...texts) => ({ controllerName, ...conditions(...texts) });
    const accepting = parent('a', 'Accepted=True@2', 'ResolvedRefs=True@2');

    it('require every parent to accept the current generation', () => {
      expectState('ready', [{ parents: [accepting] }, { ancestors: [accepting] }]);
      const others = [['Accepted=False@2'], ['Accepted=True@2', 'ResolvedRefs=False@2'], ['Accepted=True@1'], []];
      expectState('progressing', [
        { parents: [] },
        ...others.map((texts) => ({ parents: [accepting, parent('b', ...texts)] })),
      ]);
    });

    it('ignore a stale entry for a former parent', () => {
      expectState('ready', [{ parents: [parent('a', 'Accepted=False@1'), accepting] }]);
    });

    it('keep the object progressing, and are reported with their path', () => {
      const status = { ...conditions('Programmed=True'), listeners: [conditions('Conflicted=True:PortTaken')] };
      expect(judged(status)).to.eql({ state: 'progressing', detail: 'status.listeners[0]: PortTaken' });
    });

    it('neither fail the object nor make it ready', () => {
      expectState('progressing', [{ shards: [conditions('Failed=True')] }]);
      expectState('unverified', [{ shards: [conditions('Ready=True')] }, { cache: conditions('Ready=True') }]);
      expectState('ready', [{ conditionedStatus: conditions('Ready=True') }]);
    });
  });

  describe('phases', () => {
    it('are recognized in any case and with any separator', () => {
      expectState('ready', [
        ...phases('Running', 'SUCCESS', 'in healthy state'),
        { health: { status: 'green' } },
        'Ready',
      ]);
      expectState('progressing', [
        ...phases('NOT_READY', 'InProgress', 'Unknown'),
        { state: 'notready' },
        { health: 'red' },
      ]);
      expectState('unverified', phases('Blue', 'Created', 'ProvisioningSucceeded', ''));
    });

    it('mean work in progress if they name an activity', () => {
      expectState('progressing', phases('Defragmenting', 'Setting up a replica', 'ImagePulling'));
      expectState('unverified', phases('Streaming'));
    });

    it('count even if Ready is True', () => {
      expectState('progressing', [{ ...conditions('Ready=True'), phase: 'Upgrading' }]);
    });

    it('treat Running as unfinished for a kind that runs to completion', () => {
      expectState('progressing', phases('Running'), { kind: 'DatabaseBackup' });
      expectState('ready', phases('Completed'), { kind: 'DatabaseBackup' });
      expectState('ready', phases('Running'), { kind: 'ScheduledBackup' });
    });

    it('of a nested part count unless the whole object is ready', () => {
      const parts = [{ members: [{ state: 'Failed' }] }, { proxy: { ready: false } }];
      expectState('progressing', [...parts, { proxyState: 'Starting' }]);
      expectState(
        'ready',
        parts.flatMap((part) => [
          { ...part, phase: 'Ready' },
          { ...part, ...conditions('Ready=True') },
        ]),
      );
    });

    it('are ignored if they describe a past or desired state', () => {
      expectState('unverified', [
        { history: [{ phase: 'Failed' }] },
        { lastRunState: 'Failed' },
        { desiredState: 'Running' },
      ]);
      expectState('progressing', [{ lastOperation: { state: 'Processing' } }]);
    });
  });

  it('reads flags and error fields', () => {
    expectState('ready', [{ ready: true }, { ready: true, error: '', errors: [] }]);
    expectState('progressing', [
      { ready: false },
      { healthy: 'False' },
      { failureMessage: 'no quota' },
      { errors: ['no disk'] },
    ]);
  });

  describe('replica counts', () => {
    const spec = { replicas: 3 };

    it('must reach the desired number, even if Ready is True', () => {
      const short = [{ readyReplicas: 2 }, { updatedReplicas: 0 }, { replicas: 4, updatedReplicas: 3 }];
      const others = [{ unavailableReplicas: 1 }, { ready: '1/3' }, { desiredNumberScheduled: 2, numberReady: 1 }];
      const statuses = [...short, ...others].map((counts) => ({ ...conditions('Ready=True'), ...counts }));
      expectState('progressing', statuses, { spec });
      expectState('ready', [{ readyReplicas: 3 }, { desiredReplicas: 2, readyReplicas: 2 }], { spec });
    });

    it('do not make the object ready if 0 replicas are desired', () => {
      expectState('unverified', [{ readyReplicas: 0 }], { spec: { replicas: 0 } });
    });

    it('allow old replicas if the update strategy has a partition', () => {
      const status = { replicas: 3, readyReplicas: 3, updatedReplicas: 1 };
      expectState('ready', [status], { spec: { ...spec, updateStrategy: { rollingUpdate: { partition: 2 } } } });
    });
  });

  describe('a failure', () => {
    it('is final if the operator has given up', () => {
      expectState(
        'failed',
        oneConditionEach('Stalled=True', 'Example.Terminal=True', 'Progressing=False:ProgressDeadlineExceeded'),
      );
    });

    it('gets the grace period if the operator may retry', () => {
      expectState('bad sign', [...phases('Failed', 'aborted'), ...withReadyTrue('Progressing=False:RolloutAborted')]);
      expect(judged({ phase: 'Failed', message: 'no disk' }).detail).to.equal('status.phase is Failed: no disk');
    });

    it('keeps the object progressing if the error is often temporary', () => {
      expectState('progressing', [
        ...phases('Error', 'Degraded', 'Invalid', 'SyncFailed'),
        ...oneConditionEach('Ready=False:Failed'),
      ]);
    });
  });

  describe('observed generations', () => {
    it('must match the current generation wherever the status has one', () => {
      expectState('progressing', [
        { observedGeneration: -1 },
        { observedGeneration: 1, phase: 'Failed' },
        { observedGeneration: 1, ...conditions('Ready=True@2') },
        { observedGeneration: 2, ...conditions('Ready=True@1') },
        conditions('Accepted=True@1'),
      ]);
    });

    it('do not let an outdated status hide a failure of the current generation', () => {
      expectState('failed', [{ observedGeneration: 1, ...conditions('Stalled=True@2') }]);
    });

    it('are needed to trust a phase that has not changed since the write', () => {
      expectState('silent', phases('Running'), { context: respecified });
    });
  });

  describe('a pause', () => {
    it('in the spec ends the wait', () => {
      const statuses = [{ observedGeneration: 2, ...conditions('Ready=True@1') }, conditions('Stalled=True@1')];
      expectState('unverified', [...statuses, { phase: 'Pending' }, undefined], { spec: { suspend: true } });
    });

    it('in the status makes the object unverified', () => {
      expectState('unverified', [...phases('Suspended'), ...withReadyTrue('Synced=False:ReconcilePaused')]);
      expectState('unverified', [
        conditions('Ready=True@1', 'Paused=True@2'),
        { phase: 'Paused', proxyState: 'Missing' },
      ]);
    });

    it('hides neither a failure nor an unfinished rollout', () => {
      expectState('failed', oneConditionEach('Stalled=True@2'), { spec: { paused: true } });
      expectState('progressing', [{ phase: 'Paused', replicas: 4, updatedReplicas: 1 }]);
    });
  });

  it('accepts a status of any shape and size', () => {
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
