import { expect } from 'chai';
import { settleSecondsOf } from '../../lib/rollout/settle.ts';
import { deployment, pods } from '../support/objects.ts';

const secondsFor = (...containers) => settleSecondsOf(deployment('web', pods({ spec: { containers } })), {});

describe('the time to settle', () => {
  it('is skipped only if every container has a probe', () => {
    const probed = [{ readinessProbe: {} }, { startupProbe: {} }];
    expect([secondsFor(...probed), secondsFor(...probed, {})]).to.eql([0, 10]);
  });
});
