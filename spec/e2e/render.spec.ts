import { expect } from 'chai';
import packageJson from '../../package.json' with { type: 'json' };
import { davit } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';

const HEAD = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n';

describe('davit render', () => {
  it('prints the objects of the templates, with every kind of binding', async () => {
    const folder = folderWith({
      'app/a.yaml.hbs': `${HEAD}# a comment\nspec:\n  {{> p}}\n`,
      'shared/p.yaml.hbs': 'sha: {{current_sha}}\ntag: {{tag}}\nreplicas: {{replicas}}\nhosts: {{hosts}}\n',
      'values.yaml': 'tag: 1.10\nreplicas: 1\n',
    });
    const bindings = ['--bindings', `@${folder}/values.yaml`, 'replicas=3', '{"hosts": ["a"]}'];
    const flags = ['--current-sha', '1234e56', '--partials-dir', `${folder}/shared`];
    const spec = "spec:\n  sha: '1234e56'\n  tag: '1.10'\n  replicas: 3\n  hosts:\n    - a\n";
    expect(await davit(['render', '-f', `${folder}/app`, ...bindings, ...flags])).to.eql({
      code: 0,
      stdout: `---\n# Source: ${folder}/app/a.yaml.hbs:1\n${HEAD}${spec}`,
      stderr: '',
    });
  });

  it('reads stdin as plain YAML', async () => {
    const stdin = `${HEAD}data:\n  k: '{{k}}'\n`;
    const result = await davit(['render', '-f', '-'], { stdin });
    expect(result).to.eql({ code: 0, stdout: `---\n# Source: stdin:1\n${stdin}`, stderr: '' });
  });

  it('renders the example app to objects that it reads back unchanged', async () => {
    const first = await davit(['render', '-f', 'templates']);
    const second = await davit(['render', '-f', '-'], { stdin: first.stdout });
    const withoutSources = (yaml: string): string => yaml.replaceAll(/^# Source: .*$/gm, '');
    expect([first.code, second.code]).to.eql([0, 0]);
    expect(withoutSources(second.stdout)).to.equal(withoutSources(first.stdout));
  });

  it('prints all of an output that is larger than a pipe', async () => {
    const stdin = `${HEAD}k: ${'x'.repeat(1_000_000)}\n`;
    expect((await davit(['render', '-f', '-'], { stdin })).stdout.endsWith(stdin)).to.equal(true);
  });

  it('keeps warnings out of stdout', async () => {
    const folder = folderWith({ 'a.yaml': HEAD, 'b.yaml': '# Nothing yet.' });
    const { code, stdout, stderr } = await davit(['render', '-f', folder]);
    expect({ code, stdout }).to.eql({ code: 0, stdout: `---\n# Source: ${folder}/a.yaml:1\n${HEAD}` });
    expect(stderr).to.match(/^\[WARN\].*b.yaml holds no objects.\n$/);
  });

  it('prints no objects when any file is invalid, and names each invalid file', async () => {
    const folder = folderWith({ 'a.yaml': HEAD, 'b.yaml.hbs': '\n{{gone}}', 'c.yaml': 'a: b: c' });
    const { code, stdout, stderr } = await davit(['render', '-f', folder]);
    expect({ code, stdout }).to.eql({ code: 1, stdout: '' });
    expect(stderr).to.match(/^\[ERROR\].*b.yaml.hbs:2: gone is not defined.*\n\[ERROR\].*c.yaml:1: invalid YAML.*\n$/);
  });

  it('names both locations of a duplicate object, even if the API versions differ', async () => {
    const folder = folderWith({
      'a.yaml': HEAD,
      'b.yaml': `${HEAD}  namespace: other\n---\n${HEAD.replace('v1', 'v2')}`,
    });
    const { code, stdout, stderr } = await davit(['render', '-f', folder]);
    expect({ code, stdout }).to.eql({ code: 1, stdout: '' });
    expect(stderr).to.match(/^[^\n]*b.yaml:7: ConfigMap\/a: it is also defined at .*a.yaml:1\. .*\n$/);
  });

  it('fails on an empty stdin', async () => {
    const { code, stdout, stderr } = await davit(['render', '-f', '-']);
    expect({ code, stdout }).to.eql({ code: 1, stdout: '' });
    expect(stderr).to.include('stdin holds no objects');
  });
});

describe('davit render in 128 MiB of heap', () => {
  const bindings = { list: Array.from({ length: 1000 }, (_, index) => index), text: 'x'.repeat(2 ** 20) };
  const loops = (depth: number, body: string): string =>
    '{{#each @root.list}}'.repeat(depth) + body + '{{/each}}'.repeat(depth);
  const aliases = Array.from({ length: 12 }, (_, n) => `k${n + 1}: &k${n + 1} [${`*k${n},`.repeat(9)}]\n`).join('');

  function render(files: Record<string, string>) {
    const values = folderWith({ 'v.json': JSON.stringify(bindings) });
    const env = { NODE_OPTIONS: '--max-old-space-size=128' };
    return davit(['render', '-f', folderWith(files), '--bindings', `@${values}/v.json`], { env });
  }

  for (const [excess, files, limit] of [
    ['aliases of aliases', { 'a.yaml': `${HEAD}k0: &k0 {}\n${aliases}` }, '5,000,000 keys and values'],
    ['items in one list', { 'a.yaml': `${HEAD}k: [${'1,'.repeat(6_000_000)}]` }, '5,000,000 keys and values'],
    ['line breaks', { 'a.yaml': `${HEAD}k: |\n${' a\n'.repeat(4_000_000)}` }, '4,000,000 lines'],
    ['loops that print text', { 'a.yaml.hbs': loops(3, 'x'.repeat(1000)) }, '128 MiB of rendered text'],
    ['loops that print nothing', { 'a.yaml.hbs': loops(4, '{{#if @root.list}}{{/if}}'.repeat(9)) }, '2,000,000 steps'],
    ['copies of a value', { 'a.yaml.hbs': `${HEAD}k: [${loops(1, '{{@root.text}},')}]` }, '128 MiB of strings'],
  ] as const) {
    it(`refuses too many ${excess}`, async () => {
      const { code, stdout, stderr } = await render(files);
      expect({ code, stdout }).to.eql({ code: 1, stdout: '' });
      expect(stderr)
        .to.match(/^\[ERROR\].*a\.yaml.*\n$/)
        .and.include(`the limit of ${limit}`);
    });
  }

  it('renders a bundle of 8 MB', async () => {
    const fields = Array.from({ length: 4000 }, (_, n) => `  f${n}:\n    description: ${'word '.repeat(40)}end\n`).join(
      '',
    );
    const documents = Array.from({ length: 9 }, (_, n) => `${HEAD.replace('name: a', `name: a${n}`)}spec:\n${fields}`);
    const { code, stdout } = await render({ 'a.yaml': documents.join('---\n') });
    expect(code).to.equal(0);
    expect(stdout.split(/^---\n# Source: .*\n/m).join('') === documents.join('')).to.equal(true);
  });
});

describe('the command line', () => {
  for (const word of ['version', '--version']) {
    it(`prints the output of ${word} to stdout`, async () => {
      expect(await davit([word])).to.eql({ code: 0, stdout: `davit ${packageJson.version}\n`, stderr: '' });
    });
  }

  for (const [line, text] of [
    ['--help', 'render'],
    ['help render', '--bindings'],
    ['render --help', '--partials-dir'],
  ] as const) {
    it(`prints the output of ${line} to stdout`, async () => {
      const { code, stdout, stderr } = await davit(line.split(' '));
      expect({ code, stderr }).to.eql({ code: 0, stderr: '' });
      expect(stdout).to.include('Usage: davit').and.include(text);
    });
  }

  for (const [mistake, args, message] of [
    ['no command', [], 'Usage: davit'],
    ['an unknown command', ['rendre'], 'unknown command'],
    ['no files', ['render'], '--filenames'],
    ['an unknown flag', ['render', '-f', 'templates', '--bogus'], '--bogus'],
    ['a surplus argument', ['render', 'surplus', '-f', 'templates'], 'too many arguments'],
    ['an empty SHA', ['render', '-f', 'templates', '--current-sha', ''], '--current-sha is empty'],
  ] as const) {
    it(`exits 1 on ${mistake}, with nothing on stdout`, async () => {
      const { code, stdout, stderr } = await davit([...args]);
      expect({ code, stdout }).to.eql({ code: 1, stdout: '' });
      expect(stderr).to.include(message);
    });
  }
});
