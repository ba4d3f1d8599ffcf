import { symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import { folderWith } from '../support/files.ts';
import { fieldsOf, load, object, errorMessage, type Files } from './input.ts';

async function errorMessageForFolder(folder: string): Promise<string> {
  const { loadInput } = await import('../../lib/input/load.ts');
  return errorMessage(loadInput({ filenames: [folder] }, () => {}));
}

describe('limits', () => {
  it('refuses files whose total size is too large, before parsing any', async () => {
    const names = ['a.yaml', 'b.yaml', 'c.yaml', 'd.yaml'];
    const folder = folderWith(Object.fromEntries(names.map((name) => [name, 'a: b: c'])));
    for (const name of names) truncateSync(join(folder, name), 50 * 2 ** 20);
    expect(await errorMessageForFolder(folder)).to.equal(
      `${folder}/c.yaml: the input exceeds the limit of 128 MiB of files.`,
    );
  });

  it('refuses symlinks that reach one folder by too many paths', async () => {
    let folder = folderWith(Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`${index}.yaml`, ''])));
    for (let level = 0; level < 20; level++) {
      const outer = folderWith({});
      for (const name of ['a', 'b']) symlinkSync(folder, join(outer, name));
      folder = outer;
    }
    expect(await errorMessageForFolder(folder)).to.include('the limit of 100,000 files and folders');
  });

  it('counts a shared folder of partials once', async () => {
    const many = (count: number, file: (index: number) => [string, string]): Files =>
      Object.fromEntries(Array.from({ length: count }, (_, index) => file(index)));
    const partials = many(320, (index) => [`partials/${index}.yaml.hbs`, object(`o${index}`)]);
    const { names } = await load({ ...partials, ...many(320, (index) => [`${index}/a.yaml.hbs`, `{{> [${index}]}}`]) });
    expect(new Set(names).size).to.equal(320);
  });

  const tenfold = (first: string, levels: number): string =>
    [
      `k0: &k0 ${first}`,
      ...Array.from({ length: levels }, (_, n) => `k${n + 1}: &k${n + 1} [${`*k${n},`.repeat(10)}]`),
    ].join('\n');

  for (const [limit, template, partial = ''] of [
    ['1,000,000 maps and lists', tenfold('{}', 6)],
    [
      '128 MiB of strings and indentation',
      `${tenfold('1', 5)}\ndeep: ${'['.repeat(150)}${'*k5,'.repeat(10)}${']'.repeat(150)}`,
    ],
    ['128 MiB of strings', tenfold('x'.repeat(2000), 5)],
    [
      '100,000 objects',
      `kind: List\napiVersion: v1\nitems: [${'{kind: A, apiVersion: v1, metadata: {name: a}},'.repeat(100_001)}]\n---`,
    ],
    ['128 MiB of rendered text', '{{> p s="a"}}', `{{> p s=(concat ${'s '.repeat(1000)})}}`],
    ['100 levels', '{{#if a}}'.repeat(5000) + '{{/if}}'.repeat(5000)],
    ['100 levels', `{{not ${'(not '.repeat(100)}a${')'.repeat(100)}}}`],
    ['20,000 {{ }}', '{{a}}'.repeat(20_001)],
    ['10,000 characters', `{{and ${'a '.repeat(5000)}}}`],
  ] as const) {
    it(`refuses input that exceeds ${limit}`, async () => {
      const message = await errorMessage(fieldsOf(template, {}, { 'partials/p.yaml.hbs': partial }));
      expect(message)
        .to.match(/^[\w/]+\.yaml\.hbs:\d+: /)
        .and.include(`the limit of ${limit}`);
    });
  }

  it('exempts comments from the limit on tag length', async () => {
    expect(await fieldsOf(`{{!-- ${'a '.repeat(6000)} --}}\nk: 1`)).to.eql({ k: 1 });
  });

  it('refuses a lookup path so long that it would overflow the stack', async () => {
    expect(await errorMessage(fieldsOf(`v: {{${'a.'.repeat(4900)}a}}`))).to.equal(
      't.yaml.hbs: its blocks, partials or paths nest too deep to render.',
    );
  });

  it('refuses partials that include each other', async () => {
    const files = { 'partials/p.yaml.hbs': '{{> q}}\n{{> q}}', 'partials/q.yaml.hbs': 'k: {{> p}}' };
    expect(await errorMessage(fieldsOf('{{> p}}', {}, files))).to.include('Does one include itself?');
  });
});
