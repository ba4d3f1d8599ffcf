import { symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { expect } from 'chai';
import { findInputFiles } from '../../lib/input/files.ts';
import { readText } from '../../lib/input/text.ts';
import { folderWith } from '../support/files.ts';
import { load, object, errorMessage } from './input.ts';

describe('input files', () => {
  it('reads folders recursively, in name order, with suffixes in any letter case', async () => {
    const { names } = await load({
      'e.YML.HBS': object('e'),
      'd.yaml.hbs': object('d'),
      'c.Json': '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}',
      'b/deep/b.yml': object('b'),
      'a.YAML': object('a'),
    });
    expect(names).to.eql(['a', 'b', 'c', 'd', 'e']);
  });

  it('skips partials, hidden entries and other files', async () => {
    const others = ['partials/p.yaml.hbs', 'sub/partials/p.yaml', '.b.yaml', '.git/c.yaml', 'README.md', 'a.yaml.bak'];
    const files = Object.fromEntries(others.map((name) => [name, object('other')]));
    expect((await load({ ...files, 'a.yaml': object('a') })).names).to.eql(['a']);
  });

  it('reads a hidden file that is given explicitly', async () => {
    expect((await load({ '.a.yaml': object('a') }, { filenames: ['.a.yaml'] })).names).to.eql(['a']);
  });

  it('reads a file once, however many paths and links lead to it', () => {
    const folder = folderWith({ 'a.yaml': object('a') });
    symlinkSync('a.yaml', join(folder, 'b.yaml'));
    expect(findInputFiles([folder, join(folder, 'a.yaml')])).to.have.length(1);
  });

  it('follows a link to a folder', () => {
    const folder = folderWith({});
    symlinkSync(folderWith({ 'a.yaml': object('a') }), join(folder, 'shared'));
    expect(findInputFiles([folder])).to.eql([{ path: join(folder, 'shared/a.yaml'), format: 'plain' }]);
  });

  it('refuses a symlink loop, and a broken symlink', () => {
    const folder = folderWith({ 'a.yaml': object('a') });
    symlinkSync('.', join(folder, 'again'));
    symlinkSync('gone', join(folder, 'b.yaml'));
    expect(() => findInputFiles([folder])).to.throw(/again: is a link to a folder that .*\n.*b.yaml: can't be read/);
  });

  it('leaves subfolders out with recursive: false', async () => {
    const files = { 'a.yaml': object('a'), 'old/b.yaml': object('b') };
    expect((await load(files, { recursive: false })).names).to.eql(['a']);
  });

  for (const [name, advice] of [
    ['web.yaml.erb', 'davit convert'],
    ['base/kustomization.yaml', 'only if -f names its folder'],
    ['chart/Chart.yaml', 'only if -f names its folder'],
    ['web.hbs', 'Rename it'],
    ['web.json.hbs', 'Rename it'],
    ['web.hbs.yaml', 'Rename it'],
    ['web.yaml.handlebars', 'Rename it'],
    ['web.yaml.j2', 'only Handlebars'],
    ['web.yml.tpl', 'only Handlebars'],
    ['other.ejson', 'secrets.ejson'],
  ] as const) {
    it(`refuses ${name}, whose objects would be pruned if it were skipped`, async () => {
      const message = await errorMessage(load({ 'a.yaml': object('a'), [name]: '' }));
      expect(message).to.include(`${name}: `).and.include(advice);
    });
  }

  for (const suffix of 'ymal YAM yal aml taml yamll ym ylm yaml. yaml.hsb yml.hb yamlhbs yaml-hbs josn jsonn'.split(
    ' ',
  )) {
    it(`refuses .${suffix} as a typo, also among partials`, async () => {
      for (const path of [`b.${suffix}`, `partials/b.${suffix}`]) {
        const message = await errorMessage(load({ 'a.yaml.hbs': object('a'), [path]: object('b') }));
        expect(message).to.include(`${path}: the suffix looks like a typo`);
      }
    });
  }

  it('skips editor backups and formats with a similar suffix', async () => {
    const suffixes = 'yaml~ yml~ yaml.hbs~ yaml.orig xml toml html haml xaml iml ml yang jsonl'.split(' ');
    const files = Object.fromEntries(suffixes.map((suffix) => [`b.${suffix}`, object('b')]));
    expect((await load({ ...files, 'a.yaml': object('a'), yaml: '' })).names).to.eql(['a']);
  });

  for (const name of ['b.yaml', 'b.json', 'b.yaml.hbs', 'secrets.ejson']) {
    it(`refuses ${name} if it holds nothing but white space or a byte-order mark`, async () => {
      for (const text of ['', '\n', ' \r\n\t', '\uFEFF']) {
        expect(await errorMessage(load({ 'a.yaml': object('a'), [name]: text }))).to.include(
          `${name}: the file is empty`,
        );
      }
    });
  }

  it('refuses each path that is missing or has no manifests', async () => {
    const files = { 'a.yaml': object('a'), 'docs/README.md': '' };
    const message = await errorMessage(load(files, { filenames: ['a.yaml', 'gone', 'docs'] }));
    expect(message).to.match(/^gone: can't be read: no such file or directory.\ndocs: has no manifests/);
  });

  it('warns of a file with no objects, and refuses an input with none', async () => {
    expect((await load({ 'a.yaml': object('a'), 'b.yaml': '# soon\n' })).warnings).to.eql(['b.yaml holds no objects.']);
    expect(await errorMessage(load({ 'b.yaml': '---\n' }))).to.equal('The input holds no objects.');
  });

  it('reports the errors of all files together', async () => {
    const message = await errorMessage(load({ 'a.yaml': 'text', 'b.yaml.hbs': '\n{{gone}}' }));
    expect(message).to.match(/^a.yaml:1: .*\nb.yaml.hbs:2: [^\n]*$/);
  });

  it('leaves braces alone in a plain file', async () => {
    const { manifests } = await load({ 'a.yaml': `${object('a')}data: {alert: "{{ $labels.job }}"}` });
    expect(manifests[0]?.body.data).to.eql({ alert: '{{ $labels.job }}' });
  });

  for (const name of ['a.yaml', 'a.yaml.hbs']) {
    it(`reads ${name} with a byte-order mark and CRLF`, async () => {
      const text = `\uFEFF${object('a')}text: |\n  é\n  b\n`.replaceAll('\n', '\r\n');
      expect((await load({ [name]: text })).manifests[0]?.body.text).to.equal('é\nb\n');
    });
  }

  it('refuses UTF-16 and Latin-1', async () => {
    for (const bytes of [Buffer.from(`\uFEFF${object('a')}`, 'utf16le'), Buffer.from(object('é'), 'latin1')]) {
      expect(await errorMessage(load({ 'a.yaml': bytes }))).to.equal('a.yaml: is not UTF-8 text. Save it as UTF-8.');
    }
  });

  it('refuses a file above 64 MiB', () => {
    const path = join(folderWith({ 'a.yaml': '' }), 'a.yaml');
    truncateSync(path, 64 * 2 ** 20 + 1);
    expect(() => readText(path)).to.throw('is larger than the limit of 64 MiB');
  });

  it('reads stdin in argument order, even if a chunk ends inside a character', async () => {
    const stdin = Readable.from(Array.from(Buffer.from(object('é')), (byte) => Buffer.of(byte)));
    const { names } = await load({ 'a.yaml': object('a') }, { filenames: ['-', 'a.yaml'], stdin });
    expect(names).to.eql(['é', 'a']);
  });

  it('refuses an empty stdin, even when files are also given', async () => {
    const attempt = load({ 'a.yaml': object('a') }, { filenames: ['a.yaml', '-'], stdin: Readable.from([]) });
    expect(await errorMessage(attempt)).to.equal('stdin holds no objects. Did the command before the pipe fail?');
  });
});
