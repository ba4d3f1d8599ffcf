import { expect } from 'chai';
import { folderWith } from '../support/files.ts';
import { fieldsOf, load, object, errorMessage } from './input.ts';

describe('a key that YAML turns into another', () => {
  const keys = { y: true, N: false, on: true, Off: false, True: true, '~': null, '010': 8, '1.10': 1.1, '0x1F': 31 };
  for (const [written, read] of Object.entries(keys)) {
    it(`refuses ${written}, and keeps it in quotes`, async () => {
      for (const data of [`\n  ${written}: a`, `{x: a,\n  ${written} : a}`]) {
        expect(await errorMessage(load({ 'a.yaml': `${object('a')}data: ${data}` }))).to.equal(
          `a.yaml:5: YAML reads the key ${written} as ${read}. Put the key in quotes.`,
        );
      }
      expect(await fieldsOf(`data: {"${written}": a}`)).to.eql({ data: { [written]: 'a' } });
    });
  }

  for (const field of [
    'stringData',
    'labels',
    'annotations',
    'matchLabels',
    'selector',
    'nodeSelector',
    'parameters',
  ]) {
    it(`refuses one in ${field}, at any depth`, async () => {
      expect(await errorMessage(fieldsOf(`spec:\n- ${field}: {on: a}`))).to.include(
        't.yaml.hbs:2: YAML reads the key on',
      );
    });
  }

  it('refuses one that arrives through a merge or a partial', async () => {
    expect(await errorMessage(fieldsOf('base: &base {y: a}\ndata: {<<: *base}'))).to.include(
      't.yaml.hbs:1: YAML reads',
    );
    for (const template of ['data: {{> p}}', 'data:\n  {{> p}}', 'v: "{{> p}}"']) {
      const attempt = fieldsOf(template, {}, { 'partials/p.yaml.hbs': 'x: a\ny: b' });
      expect(await errorMessage(attempt)).to.include('partials/p.yaml.hbs:2: YAML reads the key y');
    }
  });

  it('refuses one anywhere in a bindings file', async () => {
    const bindings = [`@${folderWith({ 'v.yaml': 'point:\n  y: 1' })}/v.yaml`];
    expect(await errorMessage(load({ 'a.yaml': object('a') }, { bindings }))).to.include(
      'v.yaml:2: YAML reads the key y',
    );
  });

  it('allows keys that stay the same, and keys from values', async () => {
    expect(await fieldsOf('data: {80: a, true: b, 1.5: c, {{k}}: d}', { k: 'y' })).to.eql({
      data: { 80: 'a', true: 'b', 1.5: 'c', y: 'd' },
    });
  });

  it('reads one outside user data as kubectl does, with a warning', async () => {
    const text = `${object('a')}spec: {properties: {y: {type: integer}}}\n---\n${object('b')}data: {true: a}`;
    const { manifests, warnings } = await load({ 'a.yaml': text });
    expect(manifests[0]?.body.spec).to.eql({ properties: { true: { type: 'integer' } } });
    expect(warnings).to.eql(['a.yaml:4: YAML reads the key y as true. Put the key in quotes.']);
  });
});
