import { expect } from 'chai';
import { formatMarkdown } from '../../lib/report/ci/markdown.ts';
import { code } from '../../lib/report/ci/markup.ts';

describe('a plan in Markdown', () => {
  const id = (name) => ({ group: '', kind: 'ConfigMap', namespace: 'shop', name });
  function planOf(updates, size) {
    const diff = [{ path: 'data.key', before: 'a', after: 'b'.repeat(size) }];
    const steps = Array.from({ length: updates }, (_, index) => ({ id: id(`map-${index}`), action: 'update', diff }));
    const removals = [{ id: id('old'), fate: 'prune', reason: '', diff: [] }];
    return formatMarkdown({
      command: 'plan',
      namespace: 'shop',
      context: 'prod',
      warnings: [],
      plan: { steps, removals, unchecked: [] },
    } as never);
  }

  it('fits a comment by dropping diffs first, then names, and deletions last', () => {
    const [small, large, huge] = [planOf(5, 10), planOf(500, 1000), planOf(5000, 1000)];
    for (const markdown of [small, large, huge]) {
      expect(markdown).to.have.length.below(65_536).and.include('`ConfigMap/old prune`');
      expect(markdown.split('<details>')).to.have.length(markdown.split('</details>').length);
    }
    expect(small).not.to.include('Cut to fit');
    expect(large).to.include('map-499').and.include('<details>').and.include('Cut to fit');
    expect(huge).to.include('5000 to update').and.include('Cut to fit');
  });

  it('keeps untrusted text inside its code span', () => {
    expect(code('a`` @all\n<b>')).to.equal('``` a`` @all <b> ```');
  });
});
