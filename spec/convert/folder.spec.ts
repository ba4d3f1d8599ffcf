import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, readlinkSync, symlinkSync } from 'node:fs';
import { relative } from 'node:path';
import { expect } from 'chai';
import { errorMessage } from '../input/input.ts';
import { folderWith } from '../support/files.ts';
import { converted, HEAD } from './convert.ts';

describe('convert', () => {
  it('writes what krane reads, with the shared partials that are called', async () => {
    const { files, out, warnings, subfolders } = await converted({
      'in/web.yml.erb': 'a: <%= partial "near" %>\nb: <%= partial "far" %>\nc: <%= partial "elsewhere" %>\n',
      'in/plain.yaml': 'a: "{{ b }} <%= c %>"\n',
      'in/empty.yml': '',
      'in/secrets.ejson': '{}',
      'in/values.json': '{}',
      'in/extra/job.yaml.erb': HEAD,
      'in/partials/near.yaml.erb': 'beside\n',
      'partials/near.yml.erb': 'above\n',
      'partials/far.yaml.erb': '<%= partial "farther" %>\n',
      'partials/farther.yaml.erb': 'a\n',
      'partials/unused.yaml.erb': '<%= Time.now %>\n',
    });
    const partials = ['near', 'far', 'farther'].map((name) => `partials/${name}.yaml.hbs`);
    const others = ['web.yml.hbs', 'plain.yaml', 'empty.yml', 'secrets.ejson', 'extra/job.yaml.hbs'];
    expect(files.map((path) => relative(out, path))).to.have.members([...partials, ...others]);
    expect(readFileSync(`${out}/plain.yaml`, 'utf8')).to.equal('a: "{{ b }} <%= c %>"\n');
    expect(readFileSync(`${out}/empty.yml`, 'utf8')).to.match(/^#/);
    expect(subfolders).to.eql(['extra']);
    expect(warnings.join('\n')).to.match(/partial elsewhere.*\n.*values\.json.*\n.*: extra\..*--no-recursive/);
  });

  it('keeps a link between two templates', async () => {
    const root = folderWith({ 'in/web.yaml.erb': HEAD, 'in/staging/secrets.ejson': '{}' });
    symlinkSync('../web.yaml.erb', `${root}/in/staging/web.yaml.erb`);
    const { out } = await converted({}, root);
    expect(readlinkSync(`${out}/staging/web.yaml.hbs`)).to.equal('../web.yaml.hbs');
  });

  it('never overwrites', async () => {
    const root = folderWith({ 'in/a.yaml.erb': HEAD, 'out/a.yaml.hbs': 'mine' });
    expect(await errorMessage(converted({}, root))).to.contain('is not empty');
    expect(readFileSync(`${root}/out/a.yaml.hbs`, 'utf8')).to.equal('mine');
  });

  const badInputs: [string, Record<string, string | Buffer>, string][] = [
    ['a missing folder', { other: '' }, "can't be read"],
    ['a file', { in: '' }, 'is not a folder'],
    ['a folder with nothing that krane reads', { 'in/a.json': '{}' }, 'has no .yaml.erb'],
    ['a file that is not UTF-8', { 'in/a.yaml.erb': HEAD, 'in/b.yaml.erb': Buffer.of(0xff) }, 'is not UTF-8'],
  ];
  for (const [name, files, message] of badInputs) {
    it(`writes nothing for ${name}`, async () => {
      const root = folderWith(files);
      expect(await errorMessage(converted({}, root))).to.contain(message);
      expect(existsSync(`${root}/out`)).to.equal(false);
    });
  }

  const runs: [erb: string, status: number, stderr: RegExp][] = [
    ['a: <%= b %>\n', 0, /^$/],
    ['\na: <%= Time.now %>\n', 1, /a\.yaml\.erb:2: Time\.now/],
  ];
  for (const [erb, status, stderr] of runs) {
    it(`exits with ${status} from the command line for ${erb.trim()}`, () => {
      const root = folderWith({ 'in/a.yaml.erb': erb });
      const args = ['exe/davit', 'convert', `${root}/in`, '--out', `${root}/out`];
      const result = spawnSync(process.execPath, args, { encoding: 'utf8', env: {} });
      expect(result).to.include({ status, stdout: `Wrote 1 file to ${root}/out.\n` });
      expect(result.stderr).to.match(stderr);
    });
  }
});
