import { Readable } from 'node:stream';
import { expect } from 'chai';
import { load, object, errorMessage } from './input.ts';

function hook(events: string, annotation = 'helm.sh/hook'): string {
  return `{apiVersion: batch/v1, kind: Job, metadata: {name: job, annotations: {${annotation}: "${events}"} } }`;
}

describe('Helm hooks', () => {
  for (const events of ['pre-install', 'post-install', 'pre-upgrade', 'test, Post-Upgrade ']) {
    it(`refuses a hook for "${events}", and says what to do`, async () => {
      expect(await errorMessage(load({ 'a.yaml': hook(events) })))
        .to.match(/^a.yaml:1: Job\/job: it is a Helm (pre|post)-\w+ hook/)
        .and.include('helm template --no-hooks')
        .and.include('davit.dev/phase');
    });
  }

  for (const events of ['pre-delete', 'post-rollback,TEST', 'test-success', 'unheard-of', '']) {
    it(`skips a hook for "${events}", and names it in a warning`, async () => {
      const { names, warnings } = await load({ 'a.yaml': object('a'), 'b.yaml': hook(events) });
      expect(names).to.eql(['a']);
      expect(warnings).to.eql([
        "b.yaml:1: Job/job is skipped, because it is a Helm hook that doesn't run on install or upgrade.",
      ]);
    });
  }

  it('finds a hook in a template, a List and stdin', async () => {
    const files = {
      'a.yaml.hbs': `${object('a')}---\n${hook('test')}`,
      'b.yaml': `{apiVersion: v1, kind: List, items: [${hook('test')}]}`,
    };
    const { names, warnings } = await load(files, { filenames: ['.', '-'], stdin: Readable.from([hook('test')]) });
    expect(names).to.eql(['a']);
    expect(warnings).to.have.length(3);
  });

  it("deploys an object that has only a hook's other annotations", async () => {
    expect((await load({ 'a.yaml': hook('5', 'helm.sh/hook-weight') })).names).to.eql(['job']);
  });
});
