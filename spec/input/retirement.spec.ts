import { expect } from 'chai';
import { retirementIn } from '../../lib/input/retirement.ts';
import { configMap, retirement } from '../support/objects.ts';

describe('a Retirement', () => {
  const targets = { kinds: ['Service'], selector: 'old=yes' };

  it('is parsed with its defaults, and other kinds are ignored', () => {
    expect(retirementIn(retirement('a', { targets, when: { kind: 'Service' } }))).to.eql({
      targets: { kinds: ['Service'], selector: { old: 'yes' }, names: undefined },
      when: { kind: 'Service', name: undefined, sameName: false, state: 'ready' },
      prepare: undefined,
      removeFinalizers: [],
    });
    expect(retirementIn(configMap('a'))).to.equal(undefined);
  });

  // Each of these would otherwise delete more, or sooner, than its author meant.
  for (const [spec, message] of [
    [{ targets: { kinds: ['Service'] } }, 'needs a selector or names'],
    [{ targets: { ...targets, selector: '' } }, 'selector must be'],
    [{ targets: { ...targets, selector: { old: 'yes' } } }, 'selector must be'],
    [{ targets: { ...targets, selector: 'old!=yes' } }, 'selector must be'],
    [{ targets: { ...targets, names: [] } }, 'names must be a list'],
    [{ targets, wehn: { kind: 'Service' } }, 'spec has no field wehn'],
    [{ targets, prepare: { metadata: { labels: { old: 'paused' } } } }, "must not change the selector's labels"],
    [{ targets, when: null }, 'spec.when must be a map'],
    [{ targets, when: { kind: 'Service', samename: true } }, 'has no field samename'],
    [{ targets, when: { kind: 'Service', name: 'a', sameName: true } }, 'either a name or sameName'],
    [{ targets, when: { kind: 'Service', state: 'Ready' } }, 'ready or exists'],
    [{ targets, prepare: { metadata: { finalizers: [] } } }, 'must not set finalizers'],
  ]) {
    it(`is refused with ${JSON.stringify(spec)}`, () =>
      expect(() => retirementIn(retirement('a', spec))).to.throw(message));
  }
});
