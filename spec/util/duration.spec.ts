import { expect } from 'chai';
import * as fc from 'fast-check';
import { parseDuration } from '../../lib/util/duration.ts';

describe('durations', () => {
  it('reads the time part of an ISO 8601 duration, or a whole one, in any letter case', () => {
    const seconds = {
      '0s': 0,
      ' 45s ': 45,
      '5m': 300,
      '1h30m': 5400,
      pt30s: 30,
      P1D: 86_400,
      P1W: 604_800,
      P1DT2H: 93_600,
    };
    for (const [text, expected] of Object.entries(seconds)) expect(parseDuration(text), text).to.equal(expected);
  });

  it('allows a fraction in the last part, and rounds down to whole seconds', () => {
    expect(['0.25H', '1,5m', '4.1m', '1.9s', '1m0.5s'].map(parseDuration)).to.eql([900, 90, 246, 1, 60]);
  });

  it('adds up any hours, minutes and seconds', async () => {
    const property = fc.property(fc.nat(999), fc.nat(999), fc.nat(999), (h, m, s) => {
      expect(parseDuration(`${h}h${m}m${s}s`)).to.equal(h * 3600 + m * 60 + s);
    });
    await fc.assert(property, { seed: 1 });
  });

  it('returns whole seconds or undefined for any text', async () => {
    const unit = fc.constantFrom(...'PTWDhms 015.,-e'.split(''), '9'.repeat(20), '9'.repeat(400));
    const property = fc.property(fc.string({ unit, maxLength: 6 }), (text) => {
      const seconds = parseDuration(text);
      return seconds === undefined || (Number.isSafeInteger(seconds) && seconds >= 0 && /\d/.test(text));
    });
    await fc.assert(property, { seed: 1, numRuns: 5000 });
  });

  it('refuses anything else', () => {
    for (const text of ['', '300', '1d', '500ms', '1h 30m', '30m1h', '1.5h30m', '-5s', 'P', 'PT', 'P1DT', 'P1M']) {
      expect(parseDuration(text), text).to.equal(undefined);
    }
  });
});
