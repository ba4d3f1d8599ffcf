import { Readable } from 'node:stream';
import { expect } from 'chai';
import * as fc from 'fast-check';
import { toJson } from '../../lib/util/json.ts';
import { render } from '../../lib/commands/render.ts';
import { folderWith } from '../support/files.ts';
import { fieldsOf, object } from './input.ts';

const RUNS = { seed: 1, numRuns: 100 };
const SYNTAX = [
  '\n',
  '\r',
  '\t',
  ' ',
  ': ',
  ' #',
  '- ',
  '---',
  '...',
  '"',
  "'",
  '\\',
  '{{',
  '}}',
  '*',
  '&',
  '!',
  '|',
  '$&',
];
const LOOKALIKES = [
  '<<',
  '~',
  'no',
  'y',
  '0',
  '1',
  '.',
  'e',
  '_',
  '0x',
  '=',
  '__proto__',
  '\u0085',
  '\u2028',
  '\uFEFF',
];

const text = fc
  .oneof(fc.string({ unit: fc.constantFrom(...SYNTAX, ...LOOKALIKES), maxLength: 5 }), fc.string({ unit: 'binary' }))
  .filter((value) => !/[\uFDD0-\uFDD3]/.test(value));

const { tree } = fc.letrec((tie) => ({
  tree: fc.oneof(
    { maxDepth: 3 },
    text,
    fc.constantFrom(true, false, null, 2n ** 63n),
    fc.double({ noNaN: true, min: -1e15, max: 1e15 }),
    fc.array(tie('tree'), { maxLength: 3 }),
    fc.dictionary(text, tie('tree'), { maxKeys: 3, noNullPrototype: true }),
  ),
}));

describe('any value', () => {
  it('is preserved as a string, in every position', async () => {
    const template = [
      'plain: {{v}}',
      'inside: a{{v}}b',
      'double: "{{v}}"',
      "single: '{{v}}'",
      'flow: [{{v}}, {{quote v}}]',
      'literal: |-\n  {{v}}',
      'folded: >-\n  {{v}}',
      'lines: |\n  {{v}}\n  end',
      'key:\n  {{v}}: 1',
      'partial: {{> p}}',
    ].join('\n');
    const property = fc.property(text, async (v) => {
      const whole = { plain: v, double: v, single: v, literal: v, folded: v, partial: v };
      const fields = await fieldsOf(template, { v }, { 'partials/p.yaml.hbs': '{{v}}\n' });
      const within = { inside: `a${v}b`, flow: [v, v], lines: `${v}\nend\n`, key: { [v]: 1 } };
      expect(toJson(fields)).to.equal(toJson({ ...whole, ...within }));
    });
    await fc.assert(property, RUNS);
  });

  it('is preserved by toYaml', async () => {
    const property = fc.property(tree, async (v) => {
      const fields = await fieldsOf('a:\n  b:\n    {{toYaml v}}\n\n  # note\nc: {{toYaml v}}', { v });
      expect(toJson(fields)).to.equal(toJson({ a: { b: v }, c: v }));
    });
    await fc.assert(property, RUNS);
  });

  it('is the same when the output of render is read back', async () => {
    const folder = folderWith({ 't.yaml.hbs': `${object('a')}v: {{toJson v}}\n---\n${object('b')}v: {{toJson v}}` });
    const property = fc.property(tree, async (v) => {
      const first = await render({ filenames: [folder], bindings: [{ v }] });
      const second = await render({ filenames: ['-'], stdin: Readable.from([first.yaml]) });
      expect(toJson(second.objects.map((body) => body.v))).to.equal(toJson([v, v]));
    });
    await fc.assert(property, RUNS);
  });
});
