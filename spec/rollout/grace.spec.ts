import { expect } from 'chai';
import { settleSecondsOf } from '../../lib/rollout/settle.ts';
import { graceTracker } from '../../lib/rollout/grace.ts';
import { deployment, job, pods, unprobed } from '../support/objects.ts';

describe('a crash whose grace period is over', () => {
  const areFatal = (failureGraceSeconds, ...history) => {
    const isFatal = graceTracker({ emit: () => {}, failureGraceSeconds }, { id: {} });
    return history.map((crashes) =>
      isFatal({ key: 'app', detail: 'it crashed', crashes }, { isTimeReached: () => true }),
    );
  };

  it('is fatal by default only once the third restart has failed too', () => {
    expect(areFatal(undefined, { count: 1 }, { count: 3 }, { count: 4 })).to.eql([false, false, true]);
  });

  it('is fatal at once if --failure-grace was given, or the container is not restarted', () => {
    expect([...areFatal(30, { count: 1 }), ...areFatal(undefined, { count: undefined })]).to.eql([true, true]);
  });

  it('is not fatal while the container is running again, unless its crash count rises', () => {
    const up = (count) => ({ count, recoveredAt: Infinity });
    expect(areFatal(undefined, up(7), up(7), up(8))).to.eql([false, false, true]);
  });
});

describe('the settle time', () => {
  const workloads = [
    deployment('a', pods(unprobed())),
    deployment('a', pods(unprobed({ livenessProbe: {} }))),
    deployment('a'),
    deployment('a', pods(unprobed({ startupProbe: {} }))),
    deployment('a', pods(unprobed()), { spec: { minReadySeconds: 1 } }),
    job('a', pods(unprobed())),
  ];

  it('is 10 s for a workload with no probes and no minReadySeconds', () => {
    expect(workloads.map((each) => settleSecondsOf(each, {}))).to.eql([10, 10, 0, 0, 0, 0]);
  });

  it('is 10 s if only some of the containers have a probe', () => {
    const containers = [{ readinessProbe: {} }, {}];
    expect(settleSecondsOf(deployment('a', pods({ spec: { containers } })), {})).to.equal(10);
  });

  it('is the value of --settle for every workload, but 0 for a task', () => {
    expect(workloads.map((each) => settleSecondsOf(each, { settleSeconds: 3 }))).to.eql([3, 3, 3, 3, 3, 0]);
  });
});
