import { expect } from 'chai';
import type { Fields } from '../../lib/resource/object.ts';
import { fieldsOf, load, object, errorMessage } from './input.ts';

function withPartial(template: string, partial: string, values: Fields = {}): Promise<Fields> {
  return fieldsOf(template, values, { 'partials/p.yaml.hbs': partial });
}

describe('partials', () => {
  for (const width of [1, 2, 7]) {
    it(`indents a partial on its own line by ${width}, with or without its final newline`, async () => {
      const indent = ' '.repeat(width);
      for (const end of ['', '\n']) {
        const template = `v:\n${indent}a: 1\n${indent}{{> p}}\n${indent}c: 3`;
        const fields = await withPartial(template, `b: |\n  x\n\n  {{s}}${end}`, { s: 'y\nz' });
        expect(fields).to.eql({ v: { a: 1, b: 'x\n\ny\nz\n', c: 3 } });
      }
    });
  }

  it('adds up the indentation of nested partials, whose names may have folders', async () => {
    const files = { 'partials/p.yaml.hbs': 'a:\n  {{> sub/q}}', 'partials/sub/q.yml.hbs': 'b: 1\nc: 2' };
    expect(await fieldsOf('v:\n  {{> p}}', {}, files)).to.eql({ v: { a: { b: 1, c: 2 } } });
  });

  it('treats a partial that shares its line as a value', async () => {
    const fields = await withPartial('a: {{> p}}\nb:\n- {{> p k=2}}\nc:\n  <<: {{> p}}\n  z: 0', 'k: {{k}}\nz: 1', {
      k: 1,
    });
    expect(fields).to.eql({ a: { k: 1, z: 1 }, b: [{ k: 2, z: 1 }], c: { k: 1, z: 0 } });
  });

  it('treats a partial inside a string as text', async () => {
    expect(await withPartial('v: {{> p}}-web', 'shop-{{n}}\n', { n: 1 })).to.eql({ v: 'shop-1-web' });
  });

  it('renders a map or list inside a string as JSON, keeping the key order', async () => {
    const partial = '# A comment.\n- name: {{s}}\n  big: 9007199254740993\n';
    const json = '[{"name":"a\\"b","big":9007199254740993}]';
    const fields = await withPartial('a: |\n  env: {{> p}}\n  end\nb: "{{> p}}"', partial, { s: 'a"b' });
    expect(fields).to.eql({ a: `env: ${json}\nend\n`, b: json });
  });

  it('renders a scalar as JSON only where the text around it expects a value', async () => {
    const template = `a: |\n  {"name": {{> p}}, "url": "https://{{> p}}/"}\nb: '[{{> p}}]'\nc: 'Team: {{> p}}'`;
    expect(await withPartial(template, 'shop\n')).to.eql({
      a: '{"name": "shop", "url": "https://shop/"}\n',
      b: '["shop"]',
      c: 'Team: shop',
    });
  });

  it('treats a partial that renders nothing as no lines, or as null', async () => {
    expect(await withPartial('a: 1\n{{> p}}\nb: {{> p}}', '{{! Nothing yet. }}')).to.eql({ a: 1, b: null });
  });

  it('resolves a name in a partial from its arguments, then the loop item, then the bindings', async () => {
    const values = { list: [{ b: 'item', c: 'item' }], a: 'top', b: 'top', c: 'top' };
    const fields = await withPartial('{{#each list}}\n{{> p c="arg"}}\n{{/each}}', 'v: [{{a}}, {{b}}, {{c}}]', values);
    expect(fields).to.eql({ v: ['top', 'item', 'arg'] });
  });

  it('passes a scalar loop item to a partial as this, and the bindings under @root', async () => {
    const fields = await withPartial('{{#each list}}\n{{> p}}\n{{/each}}', '{{this}}: {{@root.n}}', {
      list: ['a'],
      n: 1,
    });
    expect(fields).to.eql({ a: 1 });
  });

  it('does not print the bindings when a partial prints its whole context', async () => {
    const partial = 'all: {{toYaml this}}\n{{#each this}}\n{{@key}}: {{this}}\n{{/each}}';
    const fields = await withPartial('{{> p labels}}', partial, { labels: { app: 'web' }, password: 'x' });
    expect(fields).to.eql({ all: { app: 'web' }, app: 'web' });
  });

  it('supports a computed name, a block and an inline definition', async () => {
    expect(await withPartial('{{> (concat "p" "")}}', 'a: 1')).to.eql({ a: 1 });
    expect(await withPartial('{{#> p}}\nb: {{n}}\n{{/p}}', 'a:\n  {{> @partial-block}}', { n: 1 })).to.eql({
      a: { b: 1 },
    });
    expect(await fieldsOf('{{#*inline "q"}}\nb: {{n}}\n{{/inline}}\na:\n  {{> q}}', { n: 1 })).to.eql({ a: { b: 1 } });
  });

  it('reports the partial as the source of the objects that it renders', async () => {
    const partial = `---\n${object('{{name}} ')}`;
    const { manifests, names } = await load({
      't.yaml.hbs': '{{> p name="a"}}\n{{> p name="b"}}',
      'partials/p.yaml.hbs': partial,
    });
    expect(names).to.eql(['a', 'b']);
    expect(manifests[1]?.source).to.equal('partials/p.yaml.hbs:2');
  });

  it('looks in --partials-dir, then beside the template, then above it', async () => {
    const places = { extra: 'a', 'app/partials': 'ab', partials: 'abc' };
    const partials = Object.entries(places).flatMap(([folder, names]) =>
      names.split('').map((name): [string, string] => [`${folder}/${name}.yaml.hbs`, folder]),
    );
    const files = { ...Object.fromEntries(partials), 'app/t.yaml.hbs': `${object('t')}v: [{{> a}}, {{> b}}, {{> c}}]` };
    const { manifests } = await load(files, { filenames: ['app'], partialsDir: 'extra' });
    expect(manifests[0]?.body.v).to.eql(['extra', 'app/partials', 'partials']);
  });

  const mistakes: [string, string, string, string][] = [
    ['a missing value in a partial', '{{> p}}', 'a: 1\nb: {{gone}}', 'partials/p.yaml.hbs:2: gone is not defined'],
    ['bad YAML in a partial', 'v:\n  {{> p}}', 'a: 1\n\nb: c: d', 'partials/p.yaml.hbs:3: invalid YAML'],
    ['bad YAML in an inline partial', 'v: {{> p}}', '\nb: c: d', 'partials/p.yaml.hbs:2: invalid YAML'],
    ['bad YAML after a partial', '{{> p}}\nb: c: d', 'a: 1\nc: 2\nd: 3', 't.yaml.hbs:2: invalid YAML'],
    ['an empty partial', '{{> p}}', '\n', 'partials/p.yaml.hbs: the file is empty'],
    ['a missing partial', '\n{{> gone}}', '', 't.yaml.hbs:2: The partial gone could not be found'],
    ['a missing argument', '\n{{> p a=gone}}', '', 't.yaml.hbs:2: gone is not defined'],
    ['unnamed arguments', '\n{{> p "a" "b"}}', '', "t.yaml.hbs:2: a partial's arguments need names"],
    ['a partial that includes itself', '{{> p}}', '{{> p}}', 'partials/p.yaml.hbs:1: partials nest more than 32 deep'],
    ['several documents inline', '\nv: {{> p}}', 'a\n---\nb', 't.yaml.hbs:2: a partial of several documents'],
  ];
  for (const [mistake, template, partial, message] of mistakes) {
    it(`reports the line of ${mistake}`, async () => {
      expect(await errorMessage(withPartial(template, partial))).to.include(message);
    });
  }
});
