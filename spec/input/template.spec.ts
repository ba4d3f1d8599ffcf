import { expect } from 'chai';
import { fieldsOf, load, object, errorMessage } from './input.ts';

describe('template values', () => {
  it('keeps the type of a value that is a whole unquoted scalar', async () => {
    const values = { a: '1.10', b: 'no', c: 3, d: false, e: { k: [1] }, f: '' };
    expect(await fieldsOf('a: {{a}}\nb: {{b}}\nc: {{c}}\nd: {{d}}\ne: {{{e}}}\nf: {{f}}', values)).to.eql(values);
  });

  it('converts a value to a string when it is quoted or next to other text', async () => {
    const fields = await fieldsOf(`v: ["{{n}}", '{{n}}', {{n}}{{n}}, {{n}}Gi, !!str {{n}}, a{{{s}}}]`, {
      n: 1,
      s: '<&>',
    });
    expect(fields).to.eql({ v: ['1', '1', '11', '1Gi', '1', 'a<&>'] });
  });

  it('does not let a value add a key, a document or a template', async () => {
    const v = '"\nadmin: true\n---\n{{v}} $& # *a';
    expect(await fieldsOf('a: {{v}}\nb: "{{v}}"\n# {{v}}', { v })).to.eql({ a: v, b: v });
  });

  it('merges a map with <<', async () => {
    const fields = await fieldsOf('v:\n  <<: {{m}}\n  b: 3\nw:\n  <<: {{none}}\n  b: 3', {
      m: { a: 1, b: 2 },
      none: {},
    });
    expect(fields).to.eql({ v: { a: 1, b: 3 }, w: { b: 3 } });
  });

  it('looks up a binding that is named like a helper', async () => {
    expect(await fieldsOf('v: [{{file}}, {{log}}, {{if}}]', { file: 1, log: 2, if: 3 })).to.eql({ v: [1, 2, 3] });
  });

  it('keeps escaped braces and raw blocks', async () => {
    const fields = await fieldsOf('a: "\\{{ x }}"\nb: |\n  {{{{raw}}}}\n  {{ if .x }}{{> y}}\n  {{{{/raw}}}}');
    expect(fields).to.eql({ a: '{{ x }}', b: '{{ if .x }}{{> y}}\n' });
  });

  it('refuses the characters reserved for placeholders', async () => {
    expect(await errorMessage(fieldsOf('v: {{m}}', { m: ['\uFDD00\uFDD1'] }))).to.include('--bindings: U+FDD0');
    expect(await errorMessage(fieldsOf('v: \uFDD00\uFDD1'))).to.include('t.yaml.hbs: U+FDD0');
  });
});

describe('template blocks', () => {
  it('loops over lists and maps, with the bindings under @root and ../', async () => {
    const template =
      'v:\n{{#each l}}\n- [{{@index}}, {{this}}, {{../n}}]\n{{/each}}\n{{#each m as |x k|}}\n{{k}}: {{x}}{{@root.n}}\n{{/each}}';
    expect(await fieldsOf(template, { l: ['a'], m: { k: 'x' }, n: 1 })).to.eql({ v: [[0, 'a', 1]], k: 'x1' });
  });

  it('makes an object for each iteration of a loop, and refuses a loop that lacks its ---', async () => {
    const loop = (separator: string): ReturnType<typeof load> =>
      load(
        { 't.yaml.hbs': `{{#each l}}\n${separator}${object('{{this}} ')}{{/each}}` },
        { bindings: [{ l: ['a', 'b'] }] },
      );
    expect((await loop('---\n')).names).to.eql(['a', 'b']);
    expect(await errorMessage(loop(''))).to.equal('t.yaml.hbs:4: metadata is repeated. Put --- between two objects.');
  });

  it('refuses a condition or a default on a binding that the loop hides', async () => {
    for (const use of ['{{#if on}}1{{/if}}', '{{default on 1}}', '{{#if (not on)}}1{{/if}}']) {
      expect(await errorMessage(fieldsOf(`{{#each l}}\nv: ${use}\n{{/each}}`, { l: [{}], on: true }))).to.equal(
        't.yaml.hbs:2: inside a block, write @root.on for the binding, or this.on.',
      );
    }
  });

  it("lets an item's own field override a binding of the same name", async () => {
    const template = 'v:\n{{#each l}}\n- {{default this.n @root.n}}\n{{/each}}';
    expect(await fieldsOf(template, { l: [{ n: 1 }, {}], n: 2 })).to.eql({ v: [1, 2] });
  });
});

describe('template errors', () => {
  const values = { list: [{ a: 1 }], map: { k: 1 }, text: 'a\nb\nc', nil: null };
  const mistakes: [string, string, string][] = [
    ['a missing value', 'a: 1\nb: {{gone}}', '2: gone is not defined. Set it with --bindings, or use default.'],
    ['a missing field', '\nb: {{map.x.y}}', '2: map.x.y is not defined.'],
    ['a missing argument', '\nb: {{base64 gone}}', '2: gone is not defined.'],
    ['a missing value in a comparison', '{{#if (eq gone 1)}}{{/if}}', '1: gone is not defined.'],
    ['a missing field in a loop', '{{#each list as |x|}}\n\nb: {{x.b}}\n{{/each}}', '3: x.b is not defined.'],
    [
      'a hidden binding',
      '{{#each list}}\nb: {{map.k}}\n{{/each}}',
      '2: map.k is not defined. Inside a block, write @root.map.k.',
    ],
    ['a loop over a missing value', '{{#each gone}}{{/each}}', '1: gone is not defined.'],
    ['a loop over text', '{{#each text}}{{/each}}', '1: {{#each}} needs a list or a map.'],
    ['a null', 'a: {{nil}}', '1: nil has no value.'],
    ['a missing SHA', 'a: {{current_sha}}', '1: current_sha has no value. Set it with --current-sha'],
    ['a map inside text', '\na: x{{map}}', '2: a map or a list cannot be used as text.'],
    ['a map as a key', '\n{{map}}: 1', '2: a map is used as a key.'],
    ['an unknown block', '{{#list}}{{/list}}', '1: {{#list}} is not a block helper.'],
    ['a helper without parentheses', '{{#if eq a b}}{{/if}}', '1: {{#if}} takes one value.'],
    ['a Go template', '\na: {{ .Values.x | quote }}', '2: a {{ }} is malformed'],
    ['a mismatched block', '\n{{#if a}}\n{{/each}}', "2: if doesn't match each"],
    ['a raw block with a value', '{{{{raw a}}}}{{{{/raw}}}}', '1: {{{{raw}}}} takes no value.'],
    ['a decorator', '{{* a}}', '1: the only decorator is'],
    ['a decorator block', '{{#* a}}{{/a}}', '1: the only decorator is'],
    ['a computed name of a definition', '{{#*inline (concat "a")}}{{/inline}}', '1: the only decorator is'],
    ['three closing braces', 'a: {b: {{text}}}', '1: a {{ }} is malformed, or a block is not closed. Put a space'],
    ['bad YAML after a long value', 'a: {{text}}\nb: c: d', '2: invalid YAML'],
    ['bad YAML after toYaml', 'a:\n  {{toYaml list}}\nb: c: d', '3: invalid YAML'],
    ['bad YAML after skipped lines', '{{#if nil}}\na: 1\n{{/if}}\n{{! a\nnote }}\nb: c: d', '6: invalid YAML'],
    ['bad YAML in a loop', 'a:\n{{#each list}}\n  k: 1\n  b: c: d\n{{/each}}', '4: invalid YAML'],
  ];
  for (const [mistake, template, message] of mistakes) {
    it(`reports the line of ${mistake}`, async () => {
      expect(await errorMessage(fieldsOf(template, values))).to.include(`t.yaml.hbs:${message}`);
    });
  }
});

describe('ERB tags', () => {
  for (const [where, template] of Object.entries({
    'a value': 'a: 1\nb: "<%= sha %>"',
    'a line of its own': 'a: 1\n<% if big %>\nb: 1\n<%end%>',
    'a tag of several lines': 'a: 1\nb: <%=\n  sha %>',
    'a branch that is not taken': '{{#if false}}\nb: <%= sha %>\n{{/if}}',
    'a YAML comment, where ERB runs a condition': 'a: 1\n# <% if big %>',
    "a script's comment": 'a: |\n  # <%= sha %>',
    'a string with a #': 'a: 1\nb: "x # <%= sha %>"',
  })) {
    it(`refuses one in ${where}`, async () => {
      expect(await errorMessage(fieldsOf(template))).to.include("t.yaml.hbs:2: davit doesn't render ERB tags");
    });
  }

  it('refuses one in a partial', async () => {
    const attempt = fieldsOf('{{> p}}', {}, { 'partials/p.yaml.hbs': 'a: <%= sha %>' });
    expect(await errorMessage(attempt)).to.include("partials/p.yaml.hbs:1: davit doesn't render ERB tags");
  });

  it('allows one in a raw block, a comment, a value or a plain manifest', async () => {
    const tag = '<%= sha %>';
    const template = `a: "{{{{raw}}}}${tag}{{{{/raw}}}}"\n{{! ${tag} }}\nb: {{tag}} # It was ${tag}.`;
    expect(await fieldsOf(template, { tag })).to.eql({ a: tag, b: tag });
    expect((await load({ 'a.yaml': `${object('a')}v: ${tag}` })).manifests[0]?.body.v).to.equal(tag);
  });

  it('allows text that only resembles one', async () => {
    expect(await fieldsOf('a: <%PRI%>%msg%\nb: 1 <% 2')).to.eql({ a: '<%PRI%>%msg%', b: '1 <% 2' });
  });
});
