import { expect } from 'chai';
import { outcomeOf, withRemovals } from '../../lib/execute/outcome.ts';

const id = (name) => ({ group: '', kind: 'ConfigMap', namespace: 'shop', name });
const removal = (name, fate) => ({ id: id(name), fate, detail: '' });

function outcome({ verdicts = [], fates = [], problems = [], stopped = false }) {
  const objects = verdicts.map((verdict, index) => ({ id: id(`object-${index}`), verdict }));
  const removals = fates.map((fate, index) => removal(`removal-${index}`, fate));
  const signal = stopped ? AbortSignal.abort(new Error('Stopped.')) : new AbortController().signal;
  return outcomeOf({ objects, removals, problems }, signal);
}

describe('the outcome of a run', () => {
  for (const [run, status, problems = []] of [
    [{}, 'succeeded'],
    [{ verdicts: ['ready', 'unverified'] }, 'succeeded'],
    [{ fates: ['pruned', 'retained', 'let-go', 'waiting'] }, 'succeeded'],
    [{ verdicts: ['ready', 'failed'] }, 'failed'],
    [{ verdicts: ['ready', 'unfinished'] }, 'failed'],
    [{ fates: ['pruned', 'failed'] }, 'failed'],
    [{ fates: ['pruned', 'unfinished'] }, 'failed'],
    [{ verdicts: ['ready', 'timed-out'] }, 'timed-out'],
    [{ verdicts: ['ready'], fates: ['timed-out'] }, 'timed-out'],
    [{ verdicts: ['timed-out', 'unfinished'], fates: ['unfinished'] }, 'timed-out'],
    [{ verdicts: ['timed-out', 'failed'] }, 'failed'],
    [{ verdicts: ['timed-out'], fates: ['failed'] }, 'failed'],
    [{ verdicts: ['ready'], problems: ['A list failed.'] }, 'failed', ['A list failed.']],
    [{ verdicts: ['timed-out'], problems: ['A list failed.'] }, 'failed', ['A list failed.']],
    [{ stopped: true, verdicts: ['ready'], fates: ['pruned'] }, 'succeeded'],
    [{ stopped: true, verdicts: ['timed-out'] }, 'failed', ['Stopped.']],
    [{ stopped: true, fates: ['unfinished'], problems: ['A list failed.'] }, 'failed', ['Stopped.', 'A list failed.']],
  ] as const) {
    it(`is ${status} for ${JSON.stringify(run)}`, () => expect(outcome(run)).to.deep.include({ status, problems }));
  }

  describe('with the result of a late removal', () => {
    for (const [run, fate, status] of [
      [{}, 'pruned', 'succeeded'],
      [{}, 'failed', 'failed'],
      [{}, 'timed-out', 'timed-out'],
      [{ verdicts: ['failed'] }, 'pruned', 'failed'],
      [{ problems: ['A list failed.'] }, 'pruned', 'failed'],
    ] as const) {
      it(`is ${status} if that is ${fate}, for ${JSON.stringify(run)}`, () => {
        const updated = withRemovals(outcome({ ...run, fates: ['unfinished', 'retained'] }), [
          removal('removal-0', fate),
        ]);
        expect(updated.status).to.equal(status);
        expect(updated.removals).to.deep.equal([removal('removal-0', fate), removal('removal-1', 'retained')]);
      });
    }
  });
});
