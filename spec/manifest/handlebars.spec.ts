import { expect } from 'chai';
import fc from 'fast-check';
import Handlebars from 'handlebars';
import { fileSource, parseYaml } from '../../lib/manifest/yaml.ts';
import { fieldsOf } from './input.ts';

const VALUES = {
  list: [{ v: 1, pair: [2, 3] }, { v: 0 }],
  map: { a: { v: 4 }, b: 'text' },
  none: [],
  zero: 0,
  nil: null,
};

const path = fc.constantFrom(
  ...'this.v ./v ../v ../../v @root.zero @root.nil @index @key @first @last item.v name this.pair.length this.pair.[1] this.gone'.split(
    ' ',
  ),
  '(lookup @root.map.a "v")',
);
const collection = fc.constantFrom('@root.list', '@root.map', '@root.none');

const { lines } = fc.letrec<{ lines: string; line: string }>((tie) => {
  const block = (name: string, head: fc.Arbitrary<string>): fc.Arbitrary<string> =>
    fc
      .tuple(head, tie('lines'), fc.constantFrom('', '{{else}}\n- else\n', '{{else unless @first}}\n- chained\n'))
      .map(([value, body, otherwise]) => `{{#${name} ${value}}}\n${body}${otherwise}{{/${name}}}\n`);
  const suffixed = (value: fc.Arbitrary<string>, ...suffixes: string[]): fc.Arbitrary<string> =>
    fc.tuple(value, fc.constantFrom('', ...suffixes)).map((parts) => parts.join(' '));
  return {
    lines: fc.array(tie('line'), { minLength: 1, maxLength: 3 }).map((parts) => parts.join('')),
    line: fc.oneof(
      { maxDepth: 3, depthSize: 'max' },
      path.map((value) => `- x{{default ${value} "none"}}\n`),
      fc.constantFrom('{{! note }}\n', '- a {{~@root.zero~}} b\n', '- "\\{{a}}"\n'),
      block('if', suffixed(fc.oneof(path, collection), 'includeZero=true')),
      block('unless', path),
      block('with', suffixed(fc.constantFrom('@root.map.a', 'this.gone', '@root.none'), 'as |item|')),
      block('each', suffixed(collection, 'as |item|', 'as |item name|')),
    ),
  };
});

describe('templates beside the compiler of Handlebars', () => {
  it('finds the same values through any blocks and paths', async () => {
    const helpers = { default: (value: unknown, fallback: unknown) => value ?? fallback };
    const property = fc.asyncProperty(lines, async (body) => {
      const template = `v:\n${body}`;
      const rendered = Handlebars.compile(template, { noEscape: true })(VALUES, { helpers });
      expect(await fieldsOf(template, VALUES)).to.eql(parseYaml(fileSource('a.yaml', rendered), () => {})[0]?.value);
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });

  it('hands a layout the partials that its block defines', async () => {
    const template =
      '{{#> layout}}\n{{#*inline "part"}}\nb: {{n}}\n{{/inline}}\n{{/layout}}\n{{#> absent}}\nc: 2\n{{/absent}}';
    expect(await fieldsOf(template, { n: 1 }, { 'partials/layout.yaml.hbs': 'a:\n  {{> part}}' })).to.eql({
      a: { b: 1 },
      c: 2,
    });
  });

  it('reaches no prototype', async () => {
    const template = 'v: [{{default constructor 1}}, {{default m.__proto__ 2}}, {{default (lookup m "toString") 3}}]';
    expect(await fieldsOf(template, { m: {} })).to.eql({ v: [1, 2, 3] });
  });
});
