import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { join } from 'node:path';
import { expect } from 'chai';
import * as fc from 'fast-check';
import { type Bindings, BindingsFile, mergeLayers, readBindings } from '../../lib/input/bindings/bindings.ts';
import { fileSource } from '../../lib/input/yaml/parse.ts';
import type { Fields } from '../../lib/resource/object.ts';
import { folderWith } from '../support/files.ts';
import { load, object, errorMessage } from './input.ts';

function layersOf(bindings: Bindings[], warn = (_message: string): unknown => undefined) {
  const open = (path: string) => new BindingsFile(path, fileSource(path, readFileSync(path, 'utf8')));
  return readBindings(
    bindings.map((word) => (typeof word === 'string' && word.startsWith('@') ? open(word.slice(1)) : word)),
    warn,
  );
}

const valuesOf = (...bindings: Bindings[]): Fields => mergeLayers(layersOf(bindings), {});
const errorFor = (...bindings: Bindings[]): Promise<string> =>
  errorMessage(load({ 'a.yaml': object('a') }, { bindings }));

function file(name: string, text: string): string {
  return `@${join(folderWith({ [name]: text }), name)}`;
}

function warningsOf(word: string): string {
  const warnings: string[] = [];
  layersOf([word], (message) => warnings.push(message));
  return warnings.join('\n');
}

describe('bindings', () => {
  it('splits pairs at commas, and each at its first =', () => {
    expect(valuesOf('a=x=y, b=,"c=1,2",d=say "hi",e=1\n2')).to.eql({
      a: 'x=y',
      b: '',
      c: '1,2',
      d: 'say "hi"',
      e: '1\n2',
    });
  });

  it('converts true, false and the numbers that print as they were typed', () => {
    expect(valuesOf('a=true,b=false,c=3,d=-0.5')).to.eql({ a: true, b: false, c: 3, d: -0.5 });
  });

  it('keeps the spelling of other numbers, in every form of binding', () => {
    for (const a of ['1.10', '1234e56', '007', '1_000', '0x10', '+1', '1.0', '.inf']) {
      for (const word of [`a=${a}`, `{"a": ${a}}`, file('v.yaml', `a: ${a}`)]) expect(valuesOf(word)).to.eql({ a });
    }
  });

  it('keeps no and null as text in a pair', () => {
    expect(valuesOf('a=no,b=null')).to.eql({ a: 'no', b: 'null' });
  });

  it('reads YAML and JSON files, and an empty one', () => {
    const words = [file('v.YML', 'a: &x [1]\nb: *x'), file('v.json', '{\n\t"c": null\n}'), file('v.yaml', '# none')];
    expect(valuesOf(...words)).to.eql({ a: [1], b: [1], c: null });
  });

  it('merges maps deeply from left to right, and replaces anything else', () => {
    const merged = valuesOf({ m: { a: 1, list: [1, 2] }, k: { a: 1 } }, '{"m": {"b": 2, "list": [3]}}', 'k=v');
    expect(merged).to.eql({ m: { a: 1, b: 2, list: [3] }, k: 'v' });
  });

  it('refuses a binding with no value, and gives its position without quoting it', () => {
    expect(() => valuesOf('staging.yaml')).to.throw(/^--bindings, word 1, pair 1: the binding has no value.*@FILE/);
    expect(() => valuesOf('a=1', 'password=tiger,lily')).to.throw(/^--bindings, word 2, pair 2: (?!.*(tiger|lily))/);
  });

  it('refuses an empty file, and warns of one that has only a comment', async () => {
    for (const text of ['', '\n', '\uFEFF'])
      expect(await errorFor(file('v.yaml', text))).to.include('v.yaml: the file is empty');
    expect(warningsOf(file('v.yaml', '# None yet.'))).to.include('v.yaml holds no bindings.');
  });

  it('preserves any value that is quoted as a pair, or written as JSON', async () => {
    const value = fc.string({ unit: fc.constantFrom(...'a1.,="\' \\\n{}#é'.split('')) });
    const property = fc.property(value, (a) => {
      const { a: paired, b } = valuesOf(`"a=${a.replaceAll('"', '""')}",b=2`);
      expect([String(paired), b]).to.eql([a, 2]);
      expect(valuesOf(JSON.stringify({ a }))).to.eql({ a });
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('accepts or refuses any argument without quoting it in an error', async () => {
    const unit = fc.constantFrom(...'=,"\' \\\n{}[]:*&!%.'.split(''), ': ', 'hunter2', '__proto__');
    const property = fc.property(fc.string({ unit }), (word) => {
      let said: string;
      try {
        said = warningsOf(word);
      } catch (error) {
        expect(error).to.have.property('name', 'InputError');
        said = String(error);
      }
      expect(said).to.not.include('hunter2');
    });
    await fc.assert(property, { seed: 1, numRuns: 3000 });
  });

  it('nests at the dots of a key, and merges the pairs of a word', () => {
    expect(valuesOf({ image: { name: 'web', tag: 'v1' } }, 'image.tag=v1.2,image.pull.always=true')).to.eql({
      image: { name: 'web', tag: 'v1.2', pull: { always: true } },
    });
  });

  it('keeps an escaped dot, and a dot in a JSON key', () => {
    expect(valuesOf(String.raw`labels.example\.com/team=a`, '{"b.c": 1}')).to.eql({
      labels: { 'example.com/team': 'a' },
      'b.c': 1,
    });
  });

  it('does not let a dotted key change a prototype', () => {
    const values = valuesOf('__proto__.a=1,__proto__.b=2,constructor.prototype.c=3');
    expect(JSON.stringify(values)).to.equal('{"__proto__":{"a":1,"b":2},"constructor":{"prototype":{"c":3}}}');
    expect(Object.keys(Object.prototype)).to.eql([]);
  });

  it('reads stdin, unless it is empty or holds the manifests too', async () => {
    const files = { 't.yaml.hbs': `${object('t')}v: {{v}}` };
    const stdin = (text: string) => ({ bindings: ['@-'], stdin: Readable.from([text]) });
    expect((await load(files, stdin('v: 3'))).manifests[0].body.v).to.equal(3);
    expect(await errorMessage(load(files, stdin('')))).to.include('stdin: the file is empty');
    expect(await errorMessage(load(files, { ...stdin('v: 3'), filenames: ['-'] }))).to.include('only once');
  });

  it('refuses malformed bindings', async () => {
    expect(() => valuesOf('=1')).to.throw('the pair has no key');
    expect(() => valuesOf('a..b=1')).to.throw('the key has a leading, trailing or doubled dot');
    expect(() => valuesOf('hosts[0]=a')).to.throw('Give the whole list as JSON');
    expect(() => valuesOf('"a=1')).to.throw('a quote is not closed');
    expect(() => valuesOf('[1]')).to.throw('one map of names to values');
    expect(() => valuesOf(file('v.yaml', 'a: 1\n---\nb: 2'))).to.throw('v.yaml:3: bindings must be one map');
    expect(await errorFor(file('v.env', 'a=1'))).to.include('must be .json, .yaml or .yml');
    expect(await errorFor(`@${folderWith({})}/gone.yaml`)).to.include("gone.yaml: can't be read");
  });
});

describe('yes, no, on and off in a bindings file', () => {
  const render = async (value: string): Promise<unknown> => {
    const bindings = [file('v.yaml', 'country: no\ntls: {enabled: yes}\ncodes: [se, no]\nquoted: "no"\nplain: False')];
    return (await load({ 't.yaml.hbs': `${object('t')}v: ${value}` }, { bindings })).manifests[0]?.body.v;
  };

  it('treats them as booleans in conditions and as whole values', async () => {
    const value = '[{{#if country}}1{{else}}2{{/if}}, {{not country}}, {{eq tls.enabled true}}, {{country}}, {{tls}}]';
    expect(await render(value)).to.eql([2, true, true, false, { enabled: true }]);
    expect(await render(`'{{toJson tls}} {{quoted}} {{plain}}'`)).to.equal('{"enabled":true} no false');
  });

  for (const value of [
    '"{{country}}"',
    '{{quote country}}',
    '{{eq country "no"}}',
    'a{{#each codes}}{{this}}{{/each}}',
  ]) {
    it(`refuses to use one as text in ${value}`, async () => {
      expect(await errorMessage(render(value))).to.match(/^t.yaml.hbs:4: (country|codes\[1\]) is used as text.*v.yaml/);
    });
  }
});

describe('bindings that no template reads', () => {
  async function warningsFor(template: string, ...bindings: Bindings[]): Promise<string[]> {
    const files = {
      't.yaml.hbs': `${object('t')}v: ${template}`,
      'partials/tag.yaml.hbs': '{{image.tag}}',
      'partials/all.yaml.hbs': '{{toYaml this}}',
    };
    return (await load(files, { bindings: [{ list: [1], key: 'image', image: { tag: 'v1' } }, ...bindings] })).warnings;
  }

  it('warns of a pair or a JSON key, at any depth, and suggests a name', async () => {
    expect(await warningsFor('{{> tag}}', 'image.tga=v2,surplus=1', '{"region": "eu"}')).to.eql([
      '--bindings: no template reads image.tga. Did you mean image.tag?',
      '--bindings: no template reads surplus. Check its spelling, or remove it.',
      '--bindings: no template reads region. Check its spelling, or remove it.',
    ]);
  });

  it('still warns when a loop prints its item, or when there is no template', async () => {
    expect(await warningsFor('{{#each list}}{{this}}{{/each}}', 'surplus=1')).to.have.length(1);
    expect((await load({ 'a.yaml': object('a') }, { bindings: ['surplus=1'] })).warnings).to.have.length(1);
  });

  it("doesn't warn of a file's bindings", async () => {
    expect(await warningsFor('1', file('v.yaml', 'surplus: 1'))).to.eql([]);
  });

  for (const template of [
    '{{> tag}}',
    '{{> all}}',
    '{{> (concat "t" "ag")}}',
    '{{image}}',
    '{{this.image.tag}}',
    '{{toJson this}}',
    '{{#with image}}{{tag}}{{/with}}',
    '{{#each list}}{{@root.image.tag}}{{/each}}',
    '{{#each list}}{{toJson ..}}{{/each}}',
    '{{lookup @root "image"}}',
    '{{lookup this key}}',
    '{{#if false}}{{> tag}}{{/if}}',
  ]) {
    it(`counts image.tag as read by ${template}`, async () => {
      expect(await warningsFor(template, 'image.tag=v2')).to.eql([]);
    });
  }

  it("doesn't name a pair that may be the rest of a password", async () => {
    const secret = 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: "{{db}}"}';
    const warnings = [
      ...(await warningsFor('{{password}}', 'password=tiger,lily==')),
      ...(await load({ 's.yaml.hbs': secret }, { bindings: ['db=tiger,lily=='] })).warnings,
    ];
    expect(warnings).to.have.length(2);
    for (const warning of warnings) expect(warning).to.include('word').and.include('pair 2').and.not.include('lily');
  });
});

describe('built-in values', () => {
  const taskId = process.env.TASK_ID;
  const builtIn = async (name: string, options = {}): Promise<unknown> =>
    (await load({ 't.yaml.hbs': `${object('t')}v: {{default ${name} "unset"}}` }, options)).manifests[0].body.v;
  beforeEach(() => delete process.env.TASK_ID);
  afterEach(() => (taskId === undefined ? delete process.env.TASK_ID : (process.env.TASK_ID = taskId)));

  it('sets current_sha to a string or null, and refuses an empty one', async () => {
    expect(await builtIn('current_sha', { currentSha: '1234567' })).to.equal('1234567');
    expect(await builtIn('current_sha')).to.equal('unset');
    expect(await errorMessage(builtIn('current_sha', { currentSha: ' ' }))).to.include('--current-sha is empty');
  });

  it('makes deployment_id from TASK_ID, or else from the SHA and random digits', async () => {
    expect(await builtIn('deployment_id', { currentSha: 'abcdef0123456' })).to.match(/^abcdef01-[\da-f]{8}$/);
    expect(await builtIn('deployment_id')).to.match(/^[\da-f]{16}$/);
    process.env.TASK_ID = '42';
    expect(await builtIn('deployment_id', { currentSha: 'abc' })).to.equal('42');
  });

  it('sets namespace and release', async () => {
    expect(await builtIn('namespace', { namespace: 'shop' })).to.equal('shop');
    expect([await builtIn('release'), await builtIn('release', { release: 'jobs' })]).to.eql(['default', 'jobs']);
  });

  it("does not take an item's absent namespace for the built-in one", async () => {
    const files = { 't.yaml.hbs': `${object('t')}v: {{#each items}}{{default namespace "none"}}{{/each}}` };
    expect((await load(files, { namespace: 'shop', bindings: [{ items: [{}] }] })).manifests[0].body.v).to.equal(
      'none',
    );
  });

  for (const name of ['current_sha', 'deployment_id', 'namespace', 'release']) {
    it(`lets a binding override ${name}`, async () => {
      expect(await builtIn(name, { currentSha: 'abc', namespace: 'shop', bindings: [`${name}=x`] })).to.equal('x');
    });
  }
});
