import { expect } from 'chai';
import { EnvironmentProgress } from '../../lib/report/environment/progress.ts';
import { Activity } from '../../lib/report/terminal/activity.ts';

describe('the live view of an environment', () => {
  function frameOf(count: number) {
    const targets = Array.from({ length: count }, (_, index) => ({
      name: `cluster-${index}/shop`,
      wave: index < 2 ? 1 : 2,
    }));
    const progress = new EnvironmentProgress(() => Object.assign(new Activity(), { heading: 'Verifying' }));
    progress.follow({ type: 'environment', name: 'production', targets });
    progress.follow({ type: 'wave', wave: 2, clusters: [] });
    for (const target of targets.slice(0, -1)) progress.follow({ type: 'target-started', target });
    for (const target of targets.slice(0, 3)) progress.follow({ type: 'target-finished', target, status: 'succeeded' });
    return progress.frame({ start: Date.now(), now: Date.now(), width: 80, height: 10 }, '*').map(([text]) => text);
  }

  it('has a mark for each of 50 targets, within 80 columns and 11 rows', () => {
    const lines = frameOf(50);
    expect(lines.slice(0, 3)).to.eql([
      '* Wave 2 · 3/50 targets done · 0s',
      '  wave 1  ✓✓',
      `  wave 2  ✓${'▶'.repeat(46)}·`,
    ]);
    expect(lines).to.have.length(11).and.include('  and 39 more');
    expect(Math.max(...lines.map((line) => line.length))).to.be.below(80);
  });

  it('counts the targets of a wave whose marks would not fit', () => {
    expect(frameOf(500)[2]).to.equal('  wave 2  1 succeeded, 496 running, 1 waiting');
  });
});
