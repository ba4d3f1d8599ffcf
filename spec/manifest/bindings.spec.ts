import { join } from 'node:path';
import { expect } from 'chai';
import fc from 'fast-check';
import { type Bindings, templateValues } from '../../lib/manifest/bindings.ts';
import type { Fields } from '../../lib/resource/object.ts';
import { folderWith } from '../support/files.ts';
import { load, object, refusal } from './input.ts';

function valuesOf(...bindings: Bindings[]): Fields {
  const { current_sha: _sha, deployment_id: _id, ...values } = templateValues(bindings, undefined, () => {});
  return values;
}

function file(name: string, text: string): string {
  return `@${join(folderWith({ [name]: text }), name)}`;
}

function warningsOf(word: string): string {
  const warnings: string[] = [];
  templateValues([word], undefined, (message) => warnings.push(message));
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

  it('types true, false and the numbers that print as typed', () => {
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

  it('warns of a pair with no =, which may be a file without its @', () => {
    expect(valuesOf('flag')).to.eql({ flag: null });
    expect(warningsOf('staging.yaml')).to.include('@FILE');
    expect(warningsOf('a=1,b=2.5')).to.equal('');
  });

  it('warns of an empty file, which a failed export leaves', () => {
    expect(warningsOf(file('v.yaml', ''))).to.include('v.yaml holds no bindings.');
  });

  it('gives back any value that is quoted as a pair, or written as JSON', () => {
    const value = fc.string({ unit: fc.constantFrom(...'a1.,="\' \\\n{}#é'.split('')) });
    const property = fc.property(value, (a) => {
      const { a: paired, b } = valuesOf(`"a=${a.replaceAll('"', '""')}",b=2`);
      expect([String(paired), b]).to.eql([a, 2]);
      expect(valuesOf(JSON.stringify({ a }))).to.eql({ a });
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it('reads any word or refuses it, and quotes none of it', () => {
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
    fc.assert(property, { seed: 1, numRuns: 3000 });
  });

  it('warns that a dot does not nest', () => {
    expect(valuesOf('image.tag=v2')).to.eql({ 'image.tag': 'v2' });
    expect(warningsOf('image.tag=v2')).to.include('does not nest');
  });

  it('refuses what is malformed', () => {
    expect(() => valuesOf('=1')).to.throw('a pair has no key');
    expect(() => valuesOf('"a=1')).to.throw('a quote is not closed');
    expect(() => valuesOf('[1]')).to.throw('one map of names to values');
    expect(() => valuesOf(file('v.yaml', 'a: 1\n---\nb: 2'))).to.throw('v.yaml:3: bindings must be one map');
    expect(() => valuesOf(file('v.env', 'a=1'))).to.throw('must be .json, .yaml or .yml');
    expect(() => valuesOf(`@${folderWith({})}/gone.yaml`)).to.throw("gone.yaml: can't be read");
  });
});

describe('built-in values', () => {
  const taskId = process.env.TASK_ID;
  const builtIn = (sha?: string, ...bindings: Bindings[]): Fields => templateValues(bindings, sha, () => {});
  beforeEach(() => delete process.env.TASK_ID);
  afterEach(() => (taskId === undefined ? delete process.env.TASK_ID : (process.env.TASK_ID = taskId)));

  it('has current_sha as text, or null, but never empty', async () => {
    expect(builtIn('1234567').current_sha).to.equal('1234567');
    expect(builtIn().current_sha).to.equal(null);
    expect(await refusal(load({ 'a.yaml': object('a') }, { currentSha: ' ' }))).to.include('--current-sha is empty');
  });

  it('makes deployment_id from TASK_ID, or else from the SHA and chance', () => {
    expect(builtIn('abcdef0123456').deployment_id).to.match(/^abcdef01-[\da-f]{8}$/);
    expect(builtIn().deployment_id).to.match(/^[\da-f]{16}$/);
    process.env.TASK_ID = '42';
    expect(builtIn('abc').deployment_id).to.equal('42');
  });

  it('lets bindings override them', () => {
    expect(builtIn('abc', 'current_sha=x,deployment_id=z')).to.eql({ current_sha: 'x', deployment_id: 'z' });
  });
});
