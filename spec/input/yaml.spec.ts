import { inspect } from 'node:util';
import { expect } from 'chai';
import { fileSource, parseYaml } from '../../lib/input/yaml/parse.ts';
import { toJson } from '../../lib/util/json.ts';
import { valueAt } from '../../lib/resource/object.ts';
import { load, object, errorMessage } from './input.ts';

function read(text: string): unknown {
  return parseYaml(fileSource('a.yaml', text), () => {})[0]?.value;
}

describe('YAML scalars', () => {
  const scalars: [unknown, ...string[]][] = [
    [420, '0644', '0o644', '0x1A4', '+420'],
    [1000, '1_000', '1e3', '1000.0'],
    [1.1, '1.10'],
    [8, '08', '0b1000'],
    [true, 'y', 'Yes', 'ON', 'true'],
    [false, 'n', 'NO', 'off', 'False'],
    [null, '~', 'null', ''],
    ['yes', '"yes"', '!!str yes', '!!binary eWVz'],
    [9007199254740993n, '9007199254740993'],
  ];
  for (const [value, ...texts] of scalars) {
    it(`reads ${inspect(value)} from ${texts.join(', ')}`, () => {
      for (const text of texts) expect(read(`a: ${text}`), text).to.eql({ a: value });
    });
  }

  it('keeps dates, times, versions and quantities as text', () => {
    for (const text of ['2024-01-02', '2024-01-02T03:04:05Z', '1:30', '=', '1.2.3', '100m', 'yEs', '1e999']) {
      expect(read(`a: ${text}`)).to.eql({ a: text });
    }
  });

  it('keeps every digit of a large integer in the JSON output', () => {
    expect(toJson(read('a: 9007199254740993'))).to.equal('{"a":9007199254740993}');
  });

  it('refuses numbers that JSON cannot represent', () => {
    for (const text of ['.inf', '-.inf', '.nan']) expect(() => read(`a: ${text}`)).to.throw('no JSON form');
  });

  it('treats __proto__ as an ordinary key', () => {
    expect(toJson(read('__proto__: {a: 1}'))).to.equal('{"__proto__":{"a":1}}');
  });
});

describe('YAML documents', () => {
  it('drops empty documents, and records the first line of each object', async () => {
    const { manifests } = await load({ 'a.yaml': `---\n---\n# one\n${object('a')}...\n--- # two\n${object('b')}---` });
    expect(manifests.map(({ source }) => source)).to.eql(['a.yaml:4', 'a.yaml:9']);
  });

  it('lets the last of two equal keys win, with a warning', async () => {
    const { manifests, warnings } = await load({ 'a.yaml': `${object('a')}data:\n  k: first\n  k: last\n` });
    expect(manifests[0]?.body.data).to.eql({ k: 'last' });
    expect(warnings).to.eql(['a.yaml:6: a key is repeated in its map. The last one wins.']);
  });

  it('refuses two objects with no --- between them, even after a harmless repeated key', async () => {
    const message = await errorMessage(load({ 'a.yaml': `k: 1\nk: 2\n${object('a')}${object('b')}` }));
    expect(message).to.equal('a.yaml:8: metadata is repeated. Put --- between two objects.');
  });

  it('refuses two Lists, or two items of a List, with no separator between them', () => {
    expect(() => read('kind: List\nitems: []\n'.repeat(2))).to.throw('a.yaml:4: items is repeated');
    expect(() => read('items:\n- kind: A\n  metadata: {}\n  kind: B\n  metadata: {}')).to.throw('a.yaml:5: metadata');
  });

  it('gives each alias a copy of its own', () => {
    const value = read('a: &x {k: 1}\nb: *x');
    expect(valueAt(value, 'b')).to.eql({ k: 1 }).and.not.equal(valueAt(value, 'a'));
  });

  it('merges with <<, where written keys win, and then earlier maps', () => {
    expect(read('<<: [{a: 1, b: 1}, {b: 2, c: 2}]\na: 0')).to.eql({ a: 0, b: 1, c: 2 });
  });

  it('refuses aliases that expand without bound', () => {
    const levels = Array.from({ length: 9 }, (_, n) => `k${n + 1}: &k${n + 1} [${`*k${n},`.repeat(9)}]`);
    expect(() => read([`k0: &k0 ${'x'.repeat(1000)}`, ...levels].join('\n'))).to.throw(
      'limit of 5,000,000 keys and values',
    );
  });

  it('refuses endless nesting', () => {
    expect(() => read('['.repeat(10_000))).to.throw(/^a.yaml:1: invalid YAML: nesting/);
    expect(() => read('a: &a [*a]')).to.throw(/^a.yaml:1: /);
  });

  it('suggests .yaml.hbs for a template that has a plain suffix', () => {
    expect(() => read('image: {{ image }}')).to.throw('name it .yaml.hbs');
  });

  it('reports the line of a syntax error', () => {
    expect(() => read('a:\n  b: 1\n c: 2')).to.throw(/^a.yaml:3: invalid YAML: bad indentation/);
  });
});
