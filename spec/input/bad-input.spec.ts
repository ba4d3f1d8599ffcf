import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'chai';
import * as fc from 'fast-check';
import { findInputFiles } from '../../lib/input/files.ts';
import { readText } from '../../lib/input/text.ts';
import { folderWith } from '../support/files.ts';
import { load, object, errorMessage } from './input.ts';

for (const name of ['a.yaml', 'a.yaml.hbs']) {
  describe(`${name} with common editor quirks and mistakes`, () => {
    const clean = `${object('a')}data:\n  k: v\n  text: |\n    a\tb\n---\n${object('b')}`;
    const bodiesOf = async (text: string) => (await load({ [name]: text })).manifests.map(({ body }) => body);

    for (const [form, text] of Object.entries({
      'CR alone': clean.replaceAll('\n', '\r'),
      'no final line break': clean.trimEnd(),
      'a byte-order mark before each document': `\uFEFF${clean.replace('---\n', '---\n\uFEFF')}`,
      'a byte-order mark before a separator': clean.replace('---', '\uFEFF---'),
      'empty documents': `---\n---\n${clean}---\n\n---\n`,
      'documents of comments only': `# one\n---\n${clean}---\n# two`,
      'tabs between words': clean.replace('k: v', 'k:\tv\t# note').replace('---', '---\t'),
    })) {
      it(`reads the same with ${form}`, async () => expect(await bodiesOf(text)).to.eql(await bodiesOf(clean)));
    }

    for (const [mistake, text, line, cause] of [
      ['a tab to indent', clean.replace('  k', '\tk'), 5, 'tab characters must not be used in indentation'],
      ['no-break spaces to indent', `${object('a')}data:\n\u00A0\u00A0k: v`, 5, 'a no-break space'],
      ['a no-break space after a key', clean.replace('kind: ', 'kind:\u00A0'), 3, 'a no-break space'],
      ['a Markdown fence', `\`\`\`yaml\n${clean}\`\`\``, 1, 'a Markdown fence'],
      ['a merge conflict', `${object('a')}<<<<<<< HEAD\nk: 1\n=======\nk: 2\n`, 5, 'a merge conflict'],
      ['a // comment', '// note\n{\n  "kind": "A"\n}', 3, 'comments start with #'],
    ] as const) {
      it(`names ${mistake}`, async () => {
        expect(await errorMessage(load({ [name]: text })))
          .to.include(`${name}:${line}: `)
          .and.include(cause);
      });
    }

    it('reports the line of a stray {{ }}', async () => {
      for (const stray of ['k: {{ }}', 'k: {{ image }}', 'k: {{ image }}:v1', '{{- if .Values.on }}', '- {{ .x }}']) {
        const message = await errorMessage(load({ [name]: `${object('a')}data:\n  ${stray}\n` }));
        expect(message, stray)
          .to.include(`${name}:5: `)
          .and.match(/\{\{ \}\}|image is not defined|unknown helper|write it/);
      }
    });

    it('never quotes a Secret in an error, however its file is corrupted', async () => {
      const damage = fc.string({
        unit: fc.constantFrom(...'*&!%@`|>"\'\\[]{},?#\t\n '.split(''), ': ', '- ', '!!', '\n  '),
        maxLength: 3,
      });
      const secret = 'apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  password: ';
      const property = fc.property(damage, damage, async (before, after) => {
        // Between braces, it is the name of a binding.
        fc.pre(name === 'a.yaml' || !before.includes('{{'));
        const said = await load({ [name]: `${secret}${before}hunter2${after}\n` }).then(
          ({ warnings }) => warnings.join('\n'),
          (error: unknown) => errorMessage(Promise.reject(error)),
        );
        expect(said).to.not.include('hunter2');
      });
      await fc.assert(property, { seed: 1, numRuns: 400 });
    });
  });
}

describe('a long file', () => {
  const names = Array.from({ length: 400 }, (_, index) => `o${index}`);
  const text = names.map((name) => `---\n${object(name)}`).join('');

  it('keeps its order and its line numbers, whatever ends its lines', async () => {
    for (const end of ['\n', '\r\n', '\r']) {
      const { manifests } = await load({ 'a.yaml': text.replaceAll('\n', end) });
      const found = manifests.map(({ body, source }) => [body.metadata.name, source]);
      expect(found).to.eql(names.map((name, index) => [name, `a.yaml:${4 * index + 2}`]));
    }
    expect(await errorMessage(load({ 'a.yaml': `${text}a: b: c` }))).to.include('a.yaml:1601: invalid YAML');
  });

  it('keeps a directive with its document', async () => {
    const declared = names.map((name) => `%YAML 1.1\n---\n${object(name)}...\n`).join('');
    expect((await load({ 'a.yaml': declared })).names).to.eql(names);
  });

  it('warns of the first repeated key only, and still finds objects with no --- between them', async () => {
    const repeating = text.replaceAll('kind:', 'k: 1\nk: 2\nkind:');
    expect((await load({ 'a.yaml': repeating })).warnings).to.have.length(1);
    expect(await errorMessage(load({ 'a.yaml': repeating + object('last') }))).to.include('metadata is repeated');
  });
});

describe('links and special files', () => {
  it('refuses links that lead only to each other', () => {
    const folder = folderWith({});
    symlinkSync('a.yaml', join(folder, 'b.yaml'));
    symlinkSync('b.yaml', join(folder, 'a.yaml'));
    expect(() => findInputFiles([folder])).to.throw("a.yaml: can't be read: too many symbolic links");
  });

  it('reads a file once when a link leads to its folder', () => {
    const folder = folderWith({ 'real/a.yaml': '' });
    mkdirSync(join(folder, 'other'));
    symlinkSync('../real', join(folder, 'other/link'));
    expect(findInputFiles([folder])).to.have.length(1);
  });

  it('refuses a device, which has no size and may have no end', () => {
    expect(() => readText('/dev/null')).to.throw('it is not a regular file');
  });
});

describe('secrets.ejson with common editor quirks and mistakes', () => {
  const ejson = (_type: string): string =>
    JSON.stringify(
      { _public_key: 'ab'.repeat(32), kubernetes_secrets: { db: { _type, data: { _pool: '5' } } } },
      null,
      '\t',
    );

  it('reads the same in capitals, with a byte-order mark, tabs and CRLF', async () => {
    const { manifests } = await load({ 'secrets.EJSON': `\uFEFF${ejson('Opaque').replaceAll('\n', '\r\n')}` });
    expect(manifests[0]?.body).to.deep.include({ type: 'Opaque', data: { pool: btoa('5') } });
  });

  it('refuses an empty type', async () => {
    expect(await errorMessage(load({ 'secrets.ejson': ejson('') }))).to.include('Secret/db: it needs _type and data');
  });
});
