import { expect } from 'chai';
import { load, object } from './input.ts';

const hook = (events: string): string =>
  `{apiVersion: batch/v1, kind: Job, metadata: {name: job, annotations: {helm.sh/hook: "${events}"} } }`;

describe('Helm hooks in the input', () => {
  for (const events of ['pre-install', 'test-success', 'test, Post-Upgrade ']) {
    it(`are kept for "${events}"`, async () => {
      expect(await load({ 'a.yaml': hook(events) })).to.deep.include({ names: ['job'], warnings: [] });
    });
  }

  for (const events of ['crd-install', 'pre-install,unheard-of', '']) {
    it(`are left out with a warning for "${events}", as Helm drops them`, async () => {
      const { names, warnings } = await load({ 'a.yaml': object('a'), 'b.yaml': hook(events) });
      expect(names).to.eql(['a']);
      expect(warnings.join()).to.include('b.yaml:1: Job/job is left out');
    });
  }
});
