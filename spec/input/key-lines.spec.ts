import { expect } from 'chai';
import { keyLinesOf } from '../../lib/input/yaml/key-lines.ts';

const TEXT = `# A comment.
---
name: shop
targets:
  staging: &staging
    files:
      - a.yaml
      # - commented.yaml
      -
      - path: b.yaml
        tags:
        - x
        - - y
          - z
      -
        late: true
  production:
    <<: *staging
    empty:
    "quoted key" : name
    80: |
      name: text
      - text
flow:
  { bare,
    list: [one, k: v,
      { deep: 1,
        deeper: 2 }] }
copy: *staging
twice: 1
twice: 2
`;

describe('keyLinesOf', () => {
  const files = ['targets', 'staging', 'files'];
  const cases: [path: (string | number)[], line: number][] = [
    [[], 3],
    [['name'], 3],
    [['targets'], 4],
    [files, 6],
    [[...files, 0], 7],
    [[...files, 1], 9],
    [[...files, 2, 'path'], 10],
    [[...files, 2, 'tags', 0], 12],
    [[...files, 2, 'tags', 1, 1], 14],
    [[...files, 3], 15],
    [[...files, 3, 'late'], 16],
    [['targets', 'production', 'empty'], 19],
    [['targets', 'production', 'quoted key'], 20],
    [['targets', 'production', 80], 21],
    [['flow', 'bare'], 25],
    [['flow', 'list', 1], 26],
    [['flow', 'list', 2, 'deeper'], 28],
    [['twice'], 31],
  ];
  const missing: typeof cases = [
    [['gone', 'name'], 3],
    [[...files, 9], 6],
    [[...files, 'path'], 6],
    [['targets', 'production', 'name'], 17],
    [['targets', 'production', 'files', 0], 17],
    [['targets', 'production', '80', 'name'], 21],
    [['copy', 'files'], 29],
  ];

  for (const [path, line] of cases) {
    it(`finds /${path.join('/')}`, () => expect(keyLinesOf(TEXT)(path)).to.equal(line));
  }

  for (const [path, line] of missing) {
    it(`gives the nearest ancestor of /${path.join('/')}`, () => expect(keyLinesOf(TEXT)(path)).to.equal(line));
  }

  it('gives the same lines with a byte-order mark and any line ending', () => {
    for (const end of ['\r\n', '\r']) {
      const lineOf = keyLinesOf(`\uFEFF${TEXT.replaceAll('\n', end)}`);
      expect(cases.map(([path]) => lineOf(path))).to.eql(cases.map(([, line]) => line));
    }
  });

  it('reads JSON', () => {
    expect(keyLinesOf(JSON.stringify({ a: [1, { b: 2 }] }, null, 2))(['a', 1, 'b'])).to.equal(5);
  });

  it('gives line 1 for an empty or invalid text', () => {
    for (const text of ['', '# nothing\n', '\na: b: c']) expect(keyLinesOf(text)(['a'])).to.equal(1);
  });
});
