import { expect } from 'chai';
import type { Labels } from '../../lib/resource/object.ts';
import { checkAnnotations, settingsOf } from '../../lib/resource/annotations.ts';

function under(prefix: string, annotations: Labels): Labels {
  return Object.fromEntries(Object.entries(annotations).map(([name, value]) => [`${prefix}/${name}`, value]));
}

describe('settings from annotations', () => {
  it("reads davit's annotations", () => {
    const annotations = under('davit.dev', {
      'deploy-method': 'replace-force',
      phase: '35',
      keep: 'true',
      'ignore-changes': 'true',
      verify: 'false',
      timeout: '24h',
      'required-rollout': '90%',
      'skip-endpoint-validation': 'false',
    });
    checkAnnotations(annotations);
    expect(settingsOf(annotations)).to.eql({
      method: 'replace-force',
      phase: 35,
      keep: true,
      ignoreChanges: true,
      verify: false,
      timeoutSeconds: 86_400,
      requiredRollout: '90%',
      skipEndpointValidation: false,
    });
  });

  it("reads krane's annotations, and tolerates those it doesn't know", () => {
    const annotations = under('krane.shopify.io', {
      'deploy-method-override': 'create',
      'timeout-override': '5m',
      'required-rollout': 'none',
      'skip-endpoint-validation': 'yes',
      prunable: 'true',
    });
    checkAnnotations(annotations);
    expect(settingsOf(annotations)).to.eql({
      method: 'create',
      timeoutSeconds: 300,
      requiredRollout: 'none',
      skipEndpointValidation: false,
    });
  });

  it("prefers davit's annotation to krane's", () => {
    expect(settingsOf({ 'davit.dev/timeout': '1s', 'krane.shopify.io/timeout-override': '2s' })).to.eql({
      timeoutSeconds: 1,
    });
  });

  for (const [name, ...values] of [
    ['keep', 'True', 'yes', ''],
    ['deploy-method', 'patch'],
    ['phase', '1.5', 'first'],
    ['timeout', '0s', '25h', '300'],
    ['required-rollout', '101%', 'all'],
  ] as const) {
    it(`refuses a bad ${name} in a template, and ignores it on a live object`, () => {
      for (const value of values) {
        const annotations = { [`davit.dev/${name}`]: value };
        expect(() => checkAnnotations(annotations), value).to.throw(`davit.dev/${name} must be`);
        expect(settingsOf(annotations)).to.eql({});
      }
    });
  }

  it('refuses a mistyped name, and lists the valid ones', () => {
    for (const name of ['davit.dev/kep', 'davit.dev/Keep', 'Davit.dev/keep']) {
      expect(() => checkAnnotations({ [name]: 'true' })).to.throw(
        /unknown annotation .* Did you mean davit.dev\/keep\?/,
      );
    }
  });
});
