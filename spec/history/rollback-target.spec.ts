import { expect } from 'chai';
import { defaultTargetOf } from '../../lib/history/rollback-target.ts';
import { withinLimit } from '../../lib/release/revision-index.ts';
import { configMap, job } from '../support/objects.ts';

/** Each word is a revision: a letter for its objects, then `!` if it failed, `u` if undone, `r` if rolled back, `p` if partial, `a` if it adopted. */
const revisionsOf = (words: string) =>
  words.split(' ').map((word, index) => ({
    number: index + 1,
    value: word[0],
    result: word.includes('!') ? 'failed' : 'succeeded',
    command: 'deploy',
    changes: word.includes('a') ? { adopt: 1 } : {},
    isPartial: word.includes('p'),
    isUndone: word.includes('u'),
    isRolledBack: word.includes('r'),
  }));

const stored = (group, body) => ({ id: { group, kind: body.kind, namespace: 'shop', name: body.metadata.name }, body });
const read = async ({ number, value }) => ({
  objects: [stored('', configMap('app', { data: { value } })), stored('batch', job(`migrate-${number}`))],
  untouched: [],
});

describe('the revision that a rollback goes to by default', () => {
  const cases = [
    ['is the one before', 'A B C', 2],
    ['skips one that failed', 'A B! C', 1],
    ['is the last success after a failure', 'A B C!', 2],
    ['is the one before if the failure was undone', 'A B C!u', 1],
    ['is the one before if the failure had the same objects', 'A B B!', 1],
    ['skips one that differs only in its tasks', 'A B B', 1],
    ['goes further back after a rollback', 'A B Cr B', 1],
    ['skips an older copy of one that was rolled back', 'A B C Cr B', 1],
    ['is the same again after a rollback that failed', 'A B Cr B!', 2],
    ['can be a later deploy of objects that were once rolled back', 'A Br A B C', 4],
    ['is a partial success that has left objects of a failure behind', 'A B C! Bp', 4],
    ['does not exist for the only revision', 'A', undefined],
    ['does not exist if nothing has succeeded', 'A! B!', undefined],
    ['is the last success if the release has changed without a revision', 'A B', 2, { isCurrent: false }],
    ['does not exist if --only selects nothing that differs', 'A B', undefined, { only: ['Job'] }],
  ];
  for (const [title, words, expected, { isCurrent = true, only = [] } = {}] of cases) {
    it(title, async () => {
      const target = await defaultTargetOf({ revisions: revisionsOf(words), isCurrent }, read, { only, except: [] });
      expect(target?.number).to.equal(expected);
    });
  }
});

describe('the revisions that are kept', () => {
  for (const [words, limit, expected] of [
    ['A B C', 2, [2, 3]],
    ['A B C! D! E!', 2, [2, 4, 5]],
    ['A! B!', 1, [2]],
    ['A B!a C! D!', 1, [1, 2, 4]],
  ] as const) {
    it(`of ${words}, with a limit of ${limit}, are ${expected.join(', ')}`, () => {
      expect(withinLimit(revisionsOf(words), limit).map(({ number }) => number)).to.eql(expected);
    });
  }
});
