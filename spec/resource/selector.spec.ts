import { expect } from 'chai';
import * as fc from 'fast-check';
import { formatSelector, parseSelector } from '../../lib/resource/selector.ts';

describe('selectors', () => {
  it('reads pairs, with or without spaces', () => {
    expect(parseSelector('example.com/app=web, tier = a.b,none=')).to.eql({
      'example.com/app': 'web',
      tier: 'a.b',
      none: '',
    });
  });

  it('refuses anything but one value for each key', () => {
    for (const text of ['', 'a', '=b', 'a=b,', 'a!=b', 'a==b', 'a in (b)', '!a', 'a=b c', 'a=b,a=c']) {
      expect(parseSelector(text), text).to.equal(undefined);
    }
  });

  it('parses any labels that it formatted', async () => {
    const labels = fc.dictionary(fc.stringMatching(/^[a-z][\w./-]*$/), fc.stringMatching(/^[\w.-]*$/), {
      minKeys: 1,
      noNullPrototype: true,
    });
    await fc.assert(
      fc.property(labels, (given) => void expect(parseSelector(formatSelector(given))).to.eql(given)),
      { seed: 1 },
    );
  });

  it('never drops a pair, since fewer pairs would select more objects', async () => {
    const unit = fc.constantFrom('a', 'a=', 'b=', '1', '=', ',', ',a=', ' ', '\n', '!', '/', '__proto__', 'é');
    const property = fc.property(fc.string({ unit, maxLength: 6 }), (text) => {
      const labels = parseSelector(text);
      if (labels)
        expect(formatSelector(labels).split(',')).to.have.members([...new Set(text.replaceAll(/\s/g, '').split(','))]);
    });
    await fc.assert(property, { seed: 1, numRuns: 5000 });
  });
});
