import { expect } from 'chai';
import { fieldsOf, errorMessage } from './input.ts';

const VALUES = { n: 3, s: 'a"b', zero: 0, off: false, nil: null, blank: '', none: [], map: { b: [1], a: 'no' } };
const FILES = { 'app.conf': 'a {{b}}\nc\n', 'logo.png': Buffer.of(0xff, 0) };

describe('helpers', () => {
  const results: [string, unknown][] = [
    ['{{quote n}}', '3'],
    ['say {{quote s}}', 'say "a\\"b"'],
    ['{{toJson map}}', VALUES.map],
    ["'{{toJson map}}'", '{"a":"no","b":[1]}'],
    ['{{toYaml map}}', VALUES.map],
    ['{{toYaml nil}}', null],
    ['|\n  {{toYaml map}}', "b:\n  - 1\na: 'no'\n"],
    ['\n  first: 1\n  {{toYaml map}}\n  last: 2', { first: 1, ...VALUES.map, last: 2 }],
    ['{{base64 "é"}}', 'w6k='],
    ['{{base64 (file "logo.png")}}', '/wA='],
    ['{{sha256 "abc"}}', 'ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad'],
    ['{{file "app.conf"}}', 'a {{b}}\nc\n'],
    ['|\n  {{file "app.conf"}}', 'a {{b}}\nc\n'],
    ['{{concat n n "-" off}}', '33-false'],
    ['{{truncate 1234567 3}}', '123'],
    ['{{truncate "a😀b" 2}}', 'a😀'],
    ['[{{default gone.deep 1}}, {{default nil 2}}, {{default blank 3}}]', [1, 2, 3]],
    ['[{{default zero 1}}, {{default off true}}]', [0, false]],
    ['{{required zero "needed"}}', 0],
    ['[{{eq n "3"}}, {{eq n 4}}, {{eq map map}}, {{ne n 3}}]', [true, false, true, false]],
    ['[{{lt n "10"}}, {{le n 3}}, {{gt n 3}}, {{ge n 4}}]', [true, true, false, false]],
    ['[{{and n s}}, {{and n map.gone}}, {{or nil none zero}}, {{or map.gone s}}]', [true, false, false, true]],
    ['[{{not map.gone}}, {{not n}}]', [true, false]],
    ['[{{lookup map "a"}}, {{default (lookup map "z") 1}}]', ['no', 1]],
  ];
  for (const [template, value] of results) {
    it(`renders ${template.replaceAll('\n', '⏎')}`, async () => {
      expect(await fieldsOf(`v: ${template}`, VALUES, FILES)).to.eql({ v: value });
    });
  }

  it('does not add the blank lines that follow toYaml to its last value', async () => {
    const m = { text: 'a\n\n' };
    expect(await fieldsOf('v:\n  {{toYaml m}}\n\n\nw: 1', { m })).to.eql({ v: m, w: 1 });
  });

  it('keeps the indentation of a string that toYaml puts on its own line', async () => {
    expect(await fieldsOf('v:\n  {{toYaml s}}', { s: ' a\nb' })).to.eql({ v: ' a\nb' });
  });

  const refusals: [string, string][] = [
    ['{{required gone "Set gone."}}', 'Set gone.'],
    ['{{required blank "Set blank."}}', 'Set blank.'],
    ['{{default "a" n}}', 'write it as {{default VALUE FALLBACK}}.'],
    ['{{truncate s}}', 'write it as {{truncate VALUE LENGTH}}.'],
    ['{{toYaml map indent=2}}', 'write it as {{toYaml VALUE}}.'],
    ['{{lookup map}}', 'write it as {{lookup MAP KEY}}.'],
    ['{{shout s}}', 'unknown helper shout.'],
    ['{{lt s 1}}', 'a number is needed here.'],
    ['{{quote nil}}', 'the value is null, so it cannot be used as text.'],
    ['{{base64 map}}', 'a map or a list cannot be used as text.'],
    ['{{lookup map "z"}}', 'the result of lookup is not defined.'],
    ['{{file "gone.conf"}}', "gone.conf: can't be read"],
    ['{{file "logo.png"}}', 'the file: is not UTF-8 text.'],
  ];
  for (const [template, problem] of refusals) {
    it(`refuses ${template}`, async () => {
      expect(await errorMessage(fieldsOf(`\nv: ${template}`, VALUES, FILES))).to.include(`t.yaml.hbs:2: ${problem}`);
    });
  }
});
