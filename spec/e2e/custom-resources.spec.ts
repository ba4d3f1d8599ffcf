import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'chai';
import { eventually } from '../sandbox/eventually.ts';
import { configMap, widget, widgetCrd } from '../support/objects.ts';
import { eachOnNewStage, exited, type Stage } from '../support/stage.ts';

describe('custom resources in a cluster', () => {
  let stage: Stage;
  eachOnNewStage((fresh) => (stage = fresh));
  const subject = (spec = {}) => widget(stage.group, 'a', spec);
  const report = (status) => stage.patch(subject(), { status }, '/status');

  beforeEach(async () => {
    await stage.create(widgetCrd(stage.group, { hasStatus: true }));
    await eventually(() => stage.kubectl(`get widgets.${stage.group}`));
    await stage.deployed([subject({ size: 1 }), configMap('kept'), configMap('old')], '--no-verify-result');
  });

  /** Starts a deploy of generation 2, which also drops a ConfigMap. */
  async function change(spec, ...flags) {
    const run = stage.deploy([subject(spec), configMap('kept')], ...flags);
    await run.printed('Widget/a updated');
    return { run };
  }

  it('become ready after a temporary Error phase, even with no grace period', async () => {
    const { run } = await change({ size: 2 }, '--failure-grace', '0s');
    await report({ observedGeneration: 2, phase: 'Error', message: 'no route to the database' });
    await sleep(1000);
    await report({ phase: 'Running', message: null });
    expect(exited(0, await run)).to.include('Widget/a ready: status.phase is Running');
  });

  it('fail once the phase has been Failed for the grace period, and nothing is pruned', async () => {
    const { run } = await change({ size: 2 }, '--failure-grace', '1s');
    const conditions = [{ type: 'Available', status: 'True' }];
    await report({ observedGeneration: 2, phase: 'Failed', message: 'too large', conditions });
    expect(exited(1, await run)).to.include('Widget/a failed: status.phase is Failed: too large');
    expect(await stage.exists(configMap('old'))).to.equal(true);
  });

  it('time out with the reason from status.parents when a parent does not accept them', async () => {
    const { run } = await change({ size: 2 }, '--global-timeout', '3s');
    const conditions = [{ type: 'Accepted', status: 'False', reason: 'NoMatchingParent', observedGeneration: 2 }];
    await report({ parents: [{ conditions }] });
    expect(exited(70, await run)).to.include('status.parents[0]: NoMatchingParent');
  });

  it('are unverified when they are suspended', async () => {
    await report({ observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True', observedGeneration: 1 }] });
    const { run } = await change({ size: 1, suspend: true });
    expect(exited(0, await run)).to.include('spec.suspend is true');
  });
});
