import { expect } from 'chai';
import { errorMessage, fieldsOf, load, object } from './input.ts';

const VALUES = {
  n: 3,
  zero: 0,
  off: false,
  nil: null,
  service: 'order-api',
  hosts: ['b', 'a', 'b'],
  base: { limits: { cpu: 1, memory: '1Gi' }, tier: 'web' },
  hostile: 'x\nkind: Secret',
};
const FILES = {
  'partials/nginx.conf.hbs': 'listen {{port}};\n{{#each hosts as |host|}}\nserver {{host}};\n{{/each}}\n',
  'partials/sizes.yaml.hbs': 'small: {cpu: {{n}} }\n',
  'partials/own.yaml.hbs': '"{{join (keys @arguments) ","}}"\n',
  'partials/echo.hbs': 'v: {{hostile}}',
  'partials/broken.hbs': '\n{{gone}}',
  'partials/again.hbs': '{{include "again"}}',
  'partials/double.hbs': '{{include "double" v=(list v v v v)}}',
  'conf/b.txt': 'B',
  'conf/a.txt': 'A',
  'conf/.hidden.txt': '',
  'conf/deep/c.txt': 'C',
  'conf/sealed.env': 'a: ENC[AES256_GCM,data:YQ==,iv:YQ==,tag:YQ==,type:str]',
};
const title = (template: string): string => template.replaceAll('\n', '⏎');

describe('expressions', () => {
  before(() => void (process.env.DAVIT_SPEC_COUNT = '4'));
  after(() => delete process.env.DAVIT_SPEC_COUNT);

  const results: [string, unknown][] = [
    ['[{{list 1 "a" n}}, {{toJson (list)}}, {{toJson (dict)}}]', [[1, 'a', 3], [], {}]],
    ['{{dict a=1 [x.io/y]=(list n)}}', { a: 1, 'x.io/y': [3] }],
    ['{{dict service 1}}', { 'order-api': 1 }],
    ["'{{toOrderedJson (dict b=1 a=2)}}'", '{"b":1,"a":2}'],
    ['{{merge base (dict limits=(dict cpu=2))}}', { limits: { cpu: 2, memory: '1Gi' }, tier: 'web' }],
    ['{{assign base (dict limits=(dict cpu=2))}}', { limits: { cpu: 2 }, tier: 'web' }],
    [
      '[{{set base.limits "a\\.b.c" 2}}, {{base.limits}}]',
      [{ cpu: 1, memory: '1Gi', 'a.b': { c: 2 } }, VALUES.base.limits],
    ],
    [
      '[{{pick base "tier"}}, {{omit base "limits"}}, {{keys base}}, {{values base.limits}}]',
      [{ tier: 'web' }, { tier: 'web' }, ['limits', 'tier'], [1, '1Gi']],
    ],
    [
      '[{{sort (uniq hosts)}}, {{sort (list 10 9)}}, {{append hosts (list 1)}}]',
      [
        ['a', 'b'],
        [9, 10],
        ['b', 'a', 'b', 1],
      ],
    ],
    ['[{{first hosts}}, {{last (range 3)}}, {{slice hosts 1}}, {{slice service 1 -4}}]', ['b', 2, ['a', 'b'], 'rder']],
    ['[{{length hosts}}, {{length base}}, {{length "a😀"}}]', [3, 2, 2]],
    ['[{{contains hosts "a"}}, {{contains base "toString"}}, {{contains service "api"}}]', [true, false, true]],
    ['{{upper (replace service "-" "_")}}_URL', 'ORDER_API_URL'],
    ['[{{lower "A"}}, {{capitalize "ab"}}, {{trim " a "}}, {{replace "a" "a" "$&"}}]', ['a', 'Ab', 'a', '$&']],
    [
      '[{{trimPrefix service "order"}}, {{trimSuffix service ""}}, {{endsWith service "api"}}]',
      ['-api', 'order-api', true],
    ],
    ['{{replaceCharacters "fix/#12" "[^a-z0-9]+" "-"}}', 'fix-12'],
    ['[{{split "a,b" ","}}, {{split "" ","}}, {{join hosts "+"}}]', [['a', 'b'], [], 'b+a+b']],
    ['[{{indent hostile 1}}, {{urlEncode "a/b"}}, {{fromBase64 "w6k="}}]', [' x\n kind: Secret', 'a%2Fb', 'é']],
    [
      '{{parseUrl "https://u:p@Shop.test?q"}}',
      { scheme: 'https', user: 'u', password: 'p', host: 'Shop.test', port: 443, path: '', query: 'q' },
    ],
    ['[{{add 0.1 0.2}}, {{sub n "1"}}, {{mul n 2 2}}, {{div n 2}}, {{mod -1 n}}]', [0.3, 2, 12, 1.5, 2]],
    ['[{{min n 1}}, {{max n 1}}, {{floor 1.5}}, {{ceil 1.2}}, {{round -1.5}}, {{int -1.5}}]', [1, 3, 1, 2, -2, -1]],
    ['[{{typeOf base}}, {{typeOf hosts}}, {{typeOf n}}, {{typeOf service}}]', ['map', 'list', 'number', 'text']],
    ['[{{range 1 n}}, {{range -1}}]', [[1, 2], []]],
    ['[{{if n 1 gone}}, {{if zero (fail "no") 2}}, {{if off (if n gone 1) (if n 3 gone)}}]', [1, 2, 3]],
    [
      '[{{isSet zero}}, {{isSet off}}, {{isSet base.gone.deep}}, {{isDefined gone}}, {{isDefined nil}}]',
      [true, false, false, false, true],
    ],
    ['[{{firstSet off base.gone zero}}, {{eq (optional base.gone) null}}]', [0, true]],
    [
      '[{{env "DAVIT_SPEC_COUNT"}}, {{unquote (env "DAVIT_SPEC_COUNT")}}, {{default (env "DAVIT_SPEC_GONE") 1}}]',
      ['4', 4, 1],
    ],
    ['{{lookup (fromYaml "a: [1]") "a"}}', [1]],
    ['{{let n=(add n 1) m=(mul n 2)}}[{{n}}, {{m}}, {{@root.n}}]', [4, 8, 3]],
    [
      '|\n  {{let a=1}}\n  {{let b=2}}\n  {{a}}\n  {{#if n}}\n  {{let a=5}}\n  {{a}}\n  {{/if}}\n  {{a}}{{b}}',
      '1\n5\n12\n',
    ],
    ['{{let sep="-"}}{{#each hosts}}{{let h=(upper this)}}{{h}}{{@index}}{{../n}}{{sep}}{{/each}}', 'B03-A13-B23-'],
    ['{{include "nginx.conf" port=80}}', 'listen 80;\nserver b;\nserver a;\nserver b;\n'],
    ['{{include "echo"}}', 'v: x\nkind: Secret'],
    ['{{merge (partial "sizes") (dict big=1)}}', { small: { cpu: 3 }, big: 1 }],
    ['[{{> own b=1 a=2}}, {{partial "own" b=1 a=2}}]', ['b,a', 'b,a']],
    ['\n{{#each (files "conf/*.txt")}}\n  {{basename this}}: {{file this}}\n{{/each}}', { 'a.txt': 'A', 'b.txt': 'B' }],
    ['[{{files "conf/**/c.*"}}, {{default (files "gone/*") 1}}]', [['conf/deep/c.txt'], 1]],
    ['{{files "conf/{b,deep/c}.txt"}}', ['conf/b.txt', 'conf/deep/c.txt']],
    ['{{files "./conf/deep/../[b-z].t?t"}}', ['conf/b.txt']],
    ['[{{files "c*/a.txt"}}, {{files "conf/a.txt"}}]', [['conf/a.txt'], ['conf/a.txt']]],
  ];
  for (const [template, value] of results) {
    it(`renders ${title(template)}`, async () => {
      expect(await fieldsOf(`v: ${template}`, VALUES, FILES)).to.eql({ v: value });
    });
  }

  const mistakes: [string, string][] = [
    ['{{list gone}}', 't.yaml.hbs:1: gone is not defined'],
    ['{{let a=1}}\n\n{{let b=gone}}', 't.yaml.hbs:3: gone is not defined'],
    ['{{#if n}}{{let a=1}}{{/if}}{{a}}', 'a is not defined'],
    ['{{let each=1}}', 'each is reserved'],
    ['{{let a 1}}', 'write it as {{let NAME=VALUE}}'],
    ['{{if gone 1 2}}', 'gone is not defined'],
    ['{{if n 1}}', 'write it as {{if CONDITION VALUE VALUE}}'],
    ['{{isSet gone.key}}', 'gone is not defined'],
    ['{{uper service}}', 'Did you mean upper?'],
    ['{{merge base hosts}}', 'a map is needed here'],
    ['{{div n 0}}', 'divides by zero'],
    ['{{replaceCharacters service "(a+)+" ""}}', 'write the class of characters'],
    ['{{files "conf/*.json"}}', 'no file matches the pattern'],
    [`{{files "${'{a,b}'.repeat(20)}"}}`, 'up to 100 combinations'],
    ['{{files "{1..99999999}"}}', 'a pattern may have'],
    ['{{files "*a*a*a*a*a*"}}', 'up to 5 of * and **'],
    ['{{files "conf/+(a|b).txt"}}', 'a pattern may have'],
    ['{{env "DAVIT_SPEC_GONE"}}', 'the environment variable is not set'],
    ['{{include "gone"}}', 'there is no partial of this name'],
    ['{{include "broken"}}', 'partials/broken.hbs:2: gone is not defined'],
    ['{{lower (file "conf/sealed.env")}}', 'SOPS'],
    ['{{fromYaml \'"\\uFDD00\\uFDD1"\'}}', "U+FDD0 to U+FDD3 can't be used"],
    ['{{#if off}}{{unconverted}}{{unconverted "x"}}{{/if}}', 'could not convert this ERB'],
    ['{{include "again"}}', 'partials nest more than 32 deep'],
    ['{{include "double" v=1}}', '2,000,000 steps'],
    ['{{range 3000000}}', '2,000,000 steps'],
    ['{{indent "a" 900000000}}', '128 MiB of rendered text'],
    ['{{let a=(indent "a" 100000)}}{{replace a " " a}}', '128 MiB of rendered text'],
    ['{{join (range 100000) (indent "a" 100000)}}', '128 MiB of rendered text'],
  ];
  for (const [template, message] of mistakes) {
    it(`refuses ${title(template)}`, async () => {
      expect(await errorMessage(fieldsOf(`v: ${template}`, VALUES, FILES))).to.contain(message);
    });
  }

  it('prints a binding that has the name of a helper', async () => {
    const values = { upper: 'u', let: 'l', list: [1], env: { a: 'e' } };
    const { v } = await fieldsOf('v: [{{upper}}, {{let}}, {{list}}, {{upper env.a}}]', values);
    expect(v).to.eql(['u', 'l', [1], 'E']);
  });

  it('counts the bindings that let, dict and include read', async () => {
    const files = {
      't.yaml.hbs': `${object('t')}{{let x=a}}v: [{{dict k=b}}, {{include "p"}}]`,
      'partials/p.hbs': '{{c}}',
    };
    const { warnings } = await load(files, { bindings: ['a=1,b=1,c=1,unused=1'] });
    expect(warnings).to.have.length(1);
    expect(warnings[0]).to.contain('no template reads unused');
  });
});
