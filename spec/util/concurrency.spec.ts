import { expect } from 'chai';
import { mapYielding } from '../../lib/util/concurrency.ts';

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
