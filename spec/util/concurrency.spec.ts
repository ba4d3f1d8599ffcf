import { getEventListeners } from 'node:events';
import { expect } from 'chai';
import { mapYielding, untilAborted } from '../../lib/util/concurrency.ts';

describe('mapYielding', () => {
  it('lets the event loop run between items that block it', async () => {
    let hasRun = false;
    setImmediate(() => (hasRun = true));
    const seen = await mapYielding([20, 0], (milliseconds) => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
      return hasRun;
    });
    expect(seen).to.eql([false, true]);
  });
});

describe('untilAborted', () => {
  it('rejects all that still wait, through one listener', async () => {
    const controller = new AbortController();
    const [done, ...waiting] = [Promise.resolve('done'), new Promise(() => {}), new Promise(() => {})].map((work) =>
      untilAborted(work, controller.signal),
    );
    expect([await done, getEventListeners(controller.signal, 'abort').length]).to.eql(['done', 1]);
    controller.abort('stopped');
    waiting.push(untilAborted(Promise.resolve('late'), controller.signal));
    expect(await Promise.all(waiting.map((work) => work.catch((reason) => reason)))).to.eql([
      'stopped',
      'stopped',
      'stopped',
    ]);
  });

  it('leaves no listener behind', async () => {
    const { signal } = new AbortController();
    await untilAborted(Promise.resolve(), signal);
    await new Promise(setImmediate);
    expect(getEventListeners(signal, 'abort')).to.eql([]);
  });
});
