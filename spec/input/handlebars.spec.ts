import { expect } from 'chai';
import * as fc from 'fast-check';
import Handlebars from 'handlebars';
import { fileSource, parseYaml } from '../../lib/input/yaml/parse.ts';
import { fieldsOf, load, object, errorMessage } from './input.ts';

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
/** In a condition, an undefined name is an error where plain Handlebars takes it as false. */
const condition = path.map((value) => `(default ${value} false)`);
const collection = fc.constantFrom('@root.list', '@root.map', '@root.none');

const { lines } = fc.letrec<{ lines: string; line: string }>((tie) => {
  const block = (name: string, head: fc.Arbitrary<string>): fc.Arbitrary<string> =>
    fc
      .tuple(
        head,
        tie('lines'),
        fc.constantFrom('', '{{else}}\n- else\n', '{{else unless (default @first false)}}\n- chained\n'),
      )
      .map(([value, body, otherwise]) => `{{#${name} ${value}}}\n${body}${otherwise}{{/${name}}}\n`);
  const suffixed = (value: fc.Arbitrary<string>, ...suffixes: string[]): fc.Arbitrary<string> =>
    fc.tuple(value, fc.constantFrom('', ...suffixes)).map((parts) => parts.join(' '));
  return {
    lines: fc.array(tie('line'), { minLength: 1, maxLength: 3 }).map((parts) => parts.join('')),
    line: fc.oneof(
      { maxDepth: 3, depthSize: 'max' },
      path.map((value) => `- x{{default ${value} "none"}}\n`),
      fc.constantFrom('{{! note }}\n', '- a {{~@root.zero~}} b\n', '- "\\{{a}}"\n'),
      block('if', suffixed(fc.oneof(condition, collection), 'includeZero=true')),
      block('unless', condition),
      block('with', suffixed(fc.constantFrom('@root.map.a', '@root.map.gone', '@root.none'), 'as |item|')),
      block('each', suffixed(collection, 'as |item|', 'as |item name|')),
    ),
  };
});

describe('instrumented templates compared with plain Handlebars', () => {
  it('finds the same values through any blocks and paths', async () => {
    const helpers = { default: (value: unknown, fallback: unknown) => value ?? fallback };
    const property = fc.property(lines, async (body) => {
      const template = `v:\n${body}`;
      const rendered = Handlebars.compile(template, { noEscape: true })(VALUES, { helpers });
      expect(await fieldsOf(template, VALUES)).to.eql(parseYaml(fileSource('a.yaml', rendered), () => {})[0]?.value);
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  });

  it('lets a layout call the partials that its block defines', async () => {
    const template =
      '{{#> layout}}\n{{#*inline "part"}}\nb: {{n}}\n{{/inline}}\n{{/layout}}\n{{#> absent}}\nc: 2\n{{/absent}}';
    expect(await fieldsOf(template, { n: 1 }, { 'partials/layout.yaml.hbs': 'a:\n  {{> part}}' })).to.eql({
      a: { b: 1 },
      c: 2,
    });
  });

  it('resolves @key to a block parameter named key', async () => {
    expect(await fieldsOf('v: {{#each m as |key|}}{{@key}}{{/each}}', { m: { a: 'b' } })).to.eql({ v: 'b' });
  });

  it("resolves @../index in a partial block from the layout's loop", async () => {
    const files = { 'partials/layout.yaml.hbs': '{{#each l}}\n{{> @partial-block}}\n{{/each}}' };
    const template = 'v:\n{{#> layout}}\n- {{@../index}}\n{{/layout}}';
    expect(await fieldsOf(template, { l: ['a', 'b'] }, files)).to.eql({ v: [0, 1] });
  });

  it('supports an inverted block', async () => {
    const template = 'v: a{{^each list}}b{{/each}}{{^each none}}c{{/each}}{{^if zero}}d{{/if}}';
    expect(await fieldsOf(template, VALUES)).to.eql({ v: 'acd' });
  });

  it('keeps text and line numbers apart for templates that share compiled code', async () => {
    const template = (name: string): string => `{{#> layout}}\n${object(`${name}{{n}} `)}{{/layout}}`;
    const files = {
      'a.yaml.hbs': template('a'),
      'b.yaml.hbs': template('b').replace('\n', '\n\n\n'),
      'partials/layout.yaml.hbs': '{{> @partial-block}}',
    };
    const { manifests, names } = await load(files, { bindings: [{ n: 1 }] });
    expect(names).to.eql(['a1', 'b1']);
    expect(manifests.map(({ source }) => source)).to.eql(['a.yaml.hbs:2', 'b.yaml.hbs:4']);
    expect(await errorMessage(load(files))).to.match(
      /^a.yaml.hbs:4: n is not defined.*\nb.yaml.hbs:6: n is not defined/,
    );
  });

  it('does not expose prototype properties', async () => {
    const template = 'v: [{{default constructor 1}}, {{default m.__proto__ 2}}, {{default (lookup m "toString") 3}}]';
    expect(await fieldsOf(template, { m: {} })).to.eql({ v: [1, 2, 3] });
  });
});
