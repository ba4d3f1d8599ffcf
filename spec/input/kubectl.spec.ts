import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'chai';
import * as fc from 'fast-check';
import { fileSource, parseYaml, toYaml } from '../../lib/input/yaml/parse.ts';
import { toJson } from '../../lib/util/json.ts';
import { valueAt } from '../../lib/resource/object.ts';
import { sharedSandbox } from '../sandbox/shared.ts';
import { start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { object } from './input.ts';
import { numberLike, yamlValue } from './random-yaml.ts';

const SCALARS = `
  0644 0o644 0O644 -0644 +0644 0_644 08 0089 00 0 -0 +1 0x1F 0X1f -0x1F 0x_1F 0x 0b101 -0b101 0B11 0b-1 0b2 0o8
  1_000 1__0 1_ _1 1,000 1e3 1E3 1e+3 1e-3 1.e3 1e 12345e6 1234e56 1e999 1.10 1. .5 -.5 +.5 ._5 .5_5 1_0.5 01.5 1.2.3 . -.
  9223372036854775807 9223372036854775808 18446744073709551616 -9223372036854775809 0x1p4 Infinity NaN .iNf
  y Y n N yes Yes YES yEs no No NO on On ON off Off OFF true True TRUE tRUE false False t f ~ null Null NULL nULL nil
  2024-01-02 2024-1-2 2024-01-02T03:04:05Z 2024-01-02t03:04:05.10+01:00 1:30 190:20:30 1:30.5 = << 100m 1Gi 50% a#b a:b
`
  .trim()
  .split(/\s+/);

const STRUCTURES = [
  '',
  '2024-01-02 03:04:05',
  '!!str 0644',
  '!!int "12"',
  '!!float 1',
  '!!bool "yes"',
  '!!null ""',
  '!!binary aGk=',
  '!!timestamp 2024-01-02',
  '! 12',
  String.raw`"\x41\u00e9\U0001F600\e\0\N\_\L"`,
  "'it''s'",
  'a\n  b\n\n  c',
  '|+\n  a\n',
  '>\n  a\n  b\n\n   c\n  d',
  '|2-\n    a\n  b',
  '{y: 1, off: 2, 0644: 3, 1.10: 4, 2024-01-02: 5, "no": 6}',
  '{a: 1, a: 2}',
  '{a, b: }',
  '[a: 1, b:2, "c":3]',
  '[&x {a: 1}, *x]',
  '{<<: {a: 1, b: 1}, a: 2}',
  '{<<: [{a: 1}, {a: 2, b: 2}]}',
  '{<<: {m: {a: 1}}, m: {b: 2}}',
  '{<<: {<<: {a: 1}, b: 2}}',
  '{"<<": {a: 1}}',
  // The standard requires more indentation in these, and js-yaml 5 rejects them.
  '[\n  a,\n]',
  '{\n  "a": 1\n}',
  '"a\nb"',
];

describe('YAML parsing compared with kubectl', () => {
  let kubectl: string;
  before(async function () {
    this.timeout(600_000);
    ({ kubectl } = await sharedSandbox());
  });

  /** An object with each snippet as the value of a field. */
  function documentOf(snippets: readonly string[]): string {
    return object('a') + snippets.map((snippet, index) => `k${index}: ${snippet}\n`).join('');
  }

  async function readByKubectl(text: string): Promise<unknown> {
    const path = join(folderWith({ 'a.yaml': text }), 'a.yaml');
    const { stdout, stderr } = await start(kubectl, [
      'patch',
      '--local',
      '-f',
      path,
      '--type',
      'merge',
      '-p',
      '{}',
      '-o',
      'json',
    ]);
    expect(stderr).to.equal('');
    return JSON.parse(stdout);
  }

  function readByDavit(text: string): unknown {
    return JSON.parse(toJson(parseYaml(fileSource('a.yaml', text), () => {})[0]?.value));
  }

  async function expectAlike(snippets: readonly string[]): Promise<void> {
    const text = documentOf(snippets);
    const [ours, theirs] = [readByDavit(text), await readByKubectl(text)];
    const results = snippets.map((snippet, index) => ({
      snippet,
      davit: valueAt(ours, `k${index}`),
      kubectl: valueAt(theirs, `k${index}`),
    }));
    expect(results.filter((result) => !isDeepStrictEqual(result.davit, result.kubectl))).to.eql([]);
  }

  it('agrees on tricky scalars and merges', () => expectAlike([...SCALARS, ...STRUCTURES]));

  it('agrees on anything that looks like a number', async () =>
    expectAlike(await fc.sample(numberLike, { seed: 1, numRuns: 5000 })));

  it('agrees on any mix of styles', async () => expectAlike(await fc.sample(yamlValue, { seed: 1, numRuns: 1000 })));

  it('writes strings that kubectl reads as the same strings', async () => {
    const strings = [
      ...SCALARS,
      ...STRUCTURES,
      ...(await fc.sample(fc.oneof(numberLike, yamlValue), { seed: 2, numRuns: 1000 })),
    ];
    const v = { values: strings, keys: Object.fromEntries(strings.map((key) => [key, 1])) };
    expect(valueAt(await readByKubectl(object('a') + toYaml({ v })), 'v')).to.eql(v);
  });

  it('differs in refusing an unknown tag, and objects with no separator between them', async () => {
    for (const text of [documentOf(['!x 1']), object('lost') + object('a')]) {
      expect(() => readByDavit(text)).to.throw(/unknown alias or tag|metadata is repeated/);
      expect(valueAt(await readByKubectl(text), 'metadata', 'name')).to.equal('a');
    }
  });

  it('differs in following the YAML standard when << follows a key that it also sets', async () => {
    const text = documentOf(['{a: 1, <<: {a: 2}}', '{<<: {a: 1}, <<: {a: 2}}']);
    expect(readByDavit(text)).to.deep.include({ k0: { a: 1 }, k1: { a: 1 } });
    expect(await readByKubectl(text)).to.deep.include({ k0: { a: 2 }, k1: { a: 2 } });
  });
});
