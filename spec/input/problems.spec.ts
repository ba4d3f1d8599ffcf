import { expect } from 'chai';
import { basename } from 'node:path';
import type { InputError } from '../../lib/errors.ts';
import type { InputOptions } from '../../lib/input/load.ts';
import { folderWith } from '../support/files.ts';
import { type Files, load, object } from './input.ts';

type Location = [file?: string, line?: number];
type Case = [title: string, files: Files, locations: Location[], options?: Partial<InputOptions>];

const ENCRYPTED = 'ENC[AES256_GCM,data:YWJj,iv:YWJj,tag:YWJj,type:str]';

/** A valid ConfigMap on lines 1 to 3, followed by `rest` from line 4. */
function manifest(rest: string): Files {
  return { 'a.yaml': object('a') + rest };
}

function template(rest: string, partial = 'a: 1'): Files {
  return { 't.yaml.hbs': object('t') + rest, 'partials/p.yaml.hbs': partial };
}

function bindingsFile(text: string, name = 'values.yaml'): Partial<InputOptions> {
  return { bindings: [`@${folderWith({ [name]: text })}/${name}`] };
}

function withMetadata(fields: string): Files {
  return { 'a.yaml': `\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, ${fields}}` };
}

const aliasBomb = Array.from({ length: 30 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}]`).join('\n');

// prettier-ignore
const CASES: Case[] = [
  ['a missing path', {}, [['gone']], { filenames: ['gone'] }],
  ['an ERB file and a mistyped suffix', { 'a.yaml.erb': 'a', 'b.ymal': 'b' }, [['a.yaml.erb'], ['b.ymal']]],
  ['an empty file', { 'a.yaml': '' }, [['a.yaml']]],
  ['a file that is not UTF-8', { 'a.yaml': Buffer.from([0xff, 0xfe]) }, [['a.yaml']]],
  ['invalid YAML in two files', { ...manifest('a: b: c'), 'b.yaml': 'a: b: c' }, [['a.yaml', 4], ['b.yaml', 1]]],
  ['a missing ---', manifest(object('b')), [['a.yaml', 6]]],
  ['documents that are not objects', manifest('---\n- a\n---\nkind: Pod'), [['a.yaml', 5], ['a.yaml', 7]]],
  ['two keys that YAML alters', manifest('data:\n  on: a\n  010: b'), [['a.yaml', 5], ['a.yaml', 6]]],
  ['a label that is not a string', withMetadata('labels: {a: 1}'), [['a.yaml', 2]]],
  ['an unknown annotation', withMetadata('annotations: {davit.dev/kep: "true"}'), [['a.yaml', 2]]],
  ['a Retirement with no spec', { 'a.yaml': 'apiVersion: davit.dev/v1\nkind: Retirement\nmetadata: {name: a}' }, [['a.yaml', 1]]],
  ['a SOPS document', manifest('sops: {version: 3}'), [['a.yaml', 1]]],
  ['a SOPS value', manifest(`data: {a: "${ENCRYPTED}"}`), [['a.yaml', 1]]],
  ['an ejson file with no public key', { 'secrets.ejson': '{}' }, [['secrets.ejson', 1]]],
  ['aliases that exceed a limit', manifest(`a0: &a0 [x]\n${aliasBomb}`), [['a.yaml', 1]]],
  ['a malformed tag', template('a: {{a b=}}'), [['t.yaml.hbs', 4]]],
  ['an undefined binding', template('a: {{missing}}'), [['t.yaml.hbs', 4]]],
  ['an ERB tag', template('a: <%= a %>'), [['t.yaml.hbs', 4]]],
  ['a helper that fails', template('a: {{required missing "set it"}}'), [['t.yaml.hbs', 4]]],
  ['a missing file for the file helper', template('a: {{file "gone"}}'), [['t.yaml.hbs', 4]]],
  ['a missing partial', template('{{> gone}}'), [['t.yaml.hbs', 4]]],
  ['an undefined binding in a partial', template('{{> p}}', '\na: {{missing}}'), [['p.yaml.hbs', 2]]],
  ['two altered keys in a partial inside a string', template('a: "{{> p}}"', 'on: a\noff: b'), [['t.yaml.hbs', 4], ['t.yaml.hbs', 4]]],
  ['a bindings file that is a list', template(''), [['values.yaml', 2]], bindingsFile('\n- a')],
  ['a bindings file with the wrong suffix', template(''), [['values.txt']], bindingsFile('a: 1', 'values.txt')],
  ['an encrypted value in a bindings file', template('a: {{a}}'), [['values.yaml']], bindingsFile(`a: ${ENCRYPTED}`)],
  ['a pair with no value', template(''), [[]], { bindings: ['flag'] }],
  ['an encrypted pair', template(''), [[]], { bindings: [`a=${ENCRYPTED}`] }],
  ['malformed JSON bindings', template(''), [[]], { bindings: ['{"a": '] }],
  ['an encrypted JSON binding', template('a: {{a}}'), [[]], { bindings: [`{"a": "${ENCRYPTED}"}`] }],
  ['a reserved character in a binding', template(''), [[]], { bindings: ['a=\uFDD0'] }],
];

describe('the problems of an input error', () => {
  for (const [title, files, locations, options] of CASES) {
    it(`hold the file and line, where there is one, of ${title}`, async () => {
      const error = await load(files, options).then(
        () => expect.fail('The input was accepted.'),
        (thrown: InputError) => thrown,
      );
      expect(error.name).to.equal('InputError');
      const actual = error.problems.map(({ file, line }) => [file && basename(file), line]);
      expect(actual).to.eql(locations.map(([file, line]) => [file, line]));
      for (const { file, message } of error.problems) {
        expect(message).not.to.include('\n');
        if (file !== undefined) expect(message).not.to.include(file);
      }
    });
  }
});
