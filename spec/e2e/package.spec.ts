import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect } from 'chai';
import { ROOT, start } from '../support/cli.ts';
import { folderWith } from '../support/files.ts';
import { behaving, configMap, deployment, pods } from '../support/objects.ts';
import { eachOnNewStage, exited, inputOf, newStage, type Stage } from '../support/stage.ts';

const NPM_SETTINGS = {
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_update_notifier: 'false',
  NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS,
};

/** Matches a static or dynamic import of a package, and captures the package's name. */
const PACKAGE_IMPORT = /(?:^(?:import|export) .*from |import\()'(?!node:)((?:@[\w-]+\/)?\w[\w.-]*)/gm;

const runIn = (folder, words, env = {}) => start('sh', ['-c', 'cd "$0" && exec "$@"', folder, ...words], { env });

async function npm(folder, ...args) {
  const result = await runIn(folder, ['npm', ...args], NPM_SETTINGS);
  exited(0, result);
  return result.stdout;
}

/** Copies the checkout, with its uncommitted changes. Packing it in place would rebuild dist/ under other specs. */
function copyOfCheckout() {
  const copy = folderWith({});
  cpSync(ROOT, copy, {
    recursive: true,
    filter: (path) => !['.git', 'node_modules', 'dist', 'build'].includes(relative(ROOT, path)),
  });
  return copy;
}

async function tarball() {
  const copy = copyOfCheckout();
  symlinkSync(join(ROOT, 'node_modules'), join(copy, 'node_modules'));
  return join(copy, (await npm(copy, 'pack')).trim().split('\n').at(-1));
}

async function gitUrl() {
  const copy = copyOfCheckout();
  const commit = 'git init && git add . && git -c user.name=spec -c user.email=spec@example.com commit -m Copy';
  exited(0, await runIn(copy, ['sh', '-c', commit], { GIT_CONFIG_GLOBAL: '/dev/null' }));
  return `git+file://${copy}`;
}

/** Installs davit into a new project outside the checkout, where only its `dependencies` can be resolved. */
async function projectUsing(source) {
  const project = folderWith({ 'package.json': '{"type": "module"}' });
  await npm(project, 'install', await source());
  return project;
}

function filesOf(project) {
  const folder = join(project, 'node_modules/davit');
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  return files.map(({ parentPath, name }) => relative(folder, join(parentPath, name))).sort();
}

describe('the package', () => {
  let stage: Stage;
  const projects = { 'a tarball': '', 'a git URL': '' };
  let installedFiles: string[][];
  eachOnNewStage((fresh) => (stage = fresh));
  before(async function () {
    // With an empty cache, npm has to download the tools that build it.
    this.timeout(600_000);
    [projects['a tarball'], projects['a git URL']] = await Promise.all([tarball, gitUrl].map(projectUsing));
    installedFiles = Object.values(projects).map(filesOf);
  });

  const libraryModules = () => installedFiles[0]!.filter((file) => /^dist\/(?!cli\/).+\.js$/.test(file));
  const optionsFor = ({ namespace, kubeconfig }, objects) =>
    JSON.stringify({ namespace, context: 'sandbox', kubeconfig, filenames: [inputOf(objects)[1]] });

  /** Runs a module that uses the library, expects the library to print nothing, and returns the module's `result`. */
  async function resultOf(program, project = projects['a tarball']) {
    const source = `import { deploy, plan, prune, render } from 'davit';\n${program}\nconsole.log(JSON.stringify(result));`;
    const run = await runIn(project, [process.execPath, '--input-type=module', '--eval', source]);
    expect(exited(0, run)).to.equal('');
    return JSON.parse(run.stdout);
  }

  for (const source of Object.keys(projects)) {
    describe(`installed from ${source}`, () => {
      it('writes the example app with its executable, and deploys it', async () => {
        const davit = async (line) =>
          exited(
            0,
            await runIn(projects[source], ['node_modules/.bin/davit', ...line.split(' ')], {
              KUBECONFIG: stage.kubeconfig,
            }),
          );
        const input = '-f deploy/templates --bindings @deploy/bindings/staging.yaml';
        await davit('init');
        expect(await davit(`deploy ${stage.namespace} sandbox --cluster-wide ${input}`)).to.include(
          'Deployment/web ready',
        );
        // The example's CRD is cluster-scoped, so it must not be left behind for other specs.
        await davit(`prune ${stage.namespace} sandbox --cluster-wide --all`);
        expect(installedFiles, 'the files after davit has run').to.eql(Object.values(projects).map(filesOf));
      });

      it('renders, plans, deploys and prunes as a library', async () => {
        const program = `
          const both = ${optionsFor(stage, [configMap('a'), configMap('b')])};
          const result = {
            rendered: (await render(both)).objects.length,
            planned: (await plan(both)).steps.map(({ action }) => action),
            deployed: (await deploy(both)).status,
            pruned: (await prune(${optionsFor(stage, [configMap('a')])})).status,
          };`;
        expect(await resultOf(program, projects[source])).to.eql({
          rendered: 2,
          planned: ['create', 'create'],
          deployed: 'succeeded',
          pruned: 'succeeded',
        });
        expect(await stage.survivors([configMap('a'), configMap('b')])).to.eql(['ConfigMap/a']);
      });
    });
  }

  it('contains only what users need, from either source', () => {
    const needed =
      /^(package\.json|(README|CHANGELOG)\.md|dist\/LICENSES\.txt|exe\/(davit|load\.js|package\.json)|dist\/(example|davit\.schema)\.json|dist\/cli\/[\w-]+\.js(\.cache)?|dist\/(?!cli\/).+\.(js|d\.ts))$/;
    const [files, filesFromGit] = installedFiles;
    expect(files.filter((file) => !needed.test(file))).to.eql([]);
    expect(filesFromGit).to.eql(files);
  });

  it('declares every package that the library imports as a dependency', () => {
    const folder = join(projects['a tarball'], 'node_modules/davit');
    const { dependencies } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    const imports = libraryModules().flatMap((file) => [
      ...readFileSync(join(folder, file), 'utf8').matchAll(PACKAGE_IMPORT),
    ]);
    const imported = new Set(imports.map(([, name]) => name));
    // winston is bundled into the CLI. It is declared so that an audit sees it.
    expect([...imported, 'winston']).to.have.members(Object.keys(dependencies));
  });

  it('can import every module of the library, including those that load lazily', async () => {
    const program = `
      for (const file of ${JSON.stringify(libraryModules())}) await import('./node_modules/davit/' + file);
      const result = (await import('davit')).version();`;
    expect(await resultOf(program)).to.match(/^\d+\.\d+\.\d+/);
  });

  it("does not load client-node's API clients, which are slow to import", () => {
    const folder = join(projects['a tarball'], 'node_modules/davit');
    const source = libraryModules()
      .map((file) => readFileSync(join(folder, file), 'utf8'))
      .join('');
    expect(source.match(/@kubernetes\/client-node[^']*'/g)).to.eql(["@kubernetes/client-node/dist/config_types.js'"]);
  });

  it('has a lockfile that names no registry', () => {
    expect(readFileSync(join(ROOT, 'package-lock.json'), 'utf8')).to.not.include('"resolved"');
  });

  it('has types that a strict consumer can use, and that reject a wrong option', async () => {
    const consumer = `
      import { deploy, GuardError, plan, prune, render, type DeployOptions, type Outcome } from 'davit';
      const options: DeployOptions = { namespace: 'shop', context: 'staging', filenames: ['deploy'] };
      export const outcome: Outcome = await deploy({ ...options, onEvent: (event) => event.type === 'phase' && event.phase });
      export const results: [boolean, string] = [(await plan(options)).hasChanges, (await render(options)).yaml];
      await prune({ ...options, all: true }).catch((error: unknown) => error instanceof GuardError && error.message);
      // @ts-expect-error
      await deploy({ ...options, clusterWyde: true });
      // @ts-expect-error
      await deploy({ ...options, globalTimeoutSeconds: '5m' });`;
    writeFileSync(join(projects['a tarball'], 'consumer.ts'), consumer);
    const flags = ['--noEmit', '--strict', '--skipLibCheck', 'false', '--module', 'nodenext'];
    const tsc = [join(ROOT, 'node_modules/.bin/tsc'), ...flags, 'consumer.ts'];
    expect(await runIn(projects['a tarball'], tsc)).to.include({ stdout: '', code: 0 });
  });

  it('runs two deploys at once in one process, each with its own events', async () => {
    const other = await newStage();
    await Promise.all([stage, other].map((each) => each.deployed([configMap('base'), configMap('old')])));
    const [first, second] = [
      optionsFor(stage, [configMap('base'), deployment('a')]),
      optionsFor(other, [configMap('base'), deployment('b')]),
    ];
    // Neither is confirmed until both have asked, so they must overlap.
    const program = `
      const asking = [];
      const confirm = () => new Promise((resolve) => asking.push(resolve) === 2 && asking.forEach((each) => each(true)));
      const result = await Promise.all([${first}, ${second}].map(async (options) => {
        const written = [];
        const onEvent = (event) => event.type === 'written' && written.push(event.id.name);
        return [(await deploy({ ...options, confirm, onEvent })).status, ...written];
      }));`;
    expect(await resultOf(program)).to.eql([
      ['succeeded', 'a'],
      ['succeeded', 'b'],
    ]);
  });

  it('stops a deploy at an AbortSignal, and releases the lock', async () => {
    const program = `
      const stop = new AbortController();
      const onEvent = ({ type }) => type === 'written' && stop.abort();
      const options = ${optionsFor(stage, [deployment('web', pods(behaving('never-ready')))])};
      const result = await deploy({ ...options, onEvent, signal: stop.signal });`;
    expect(await resultOf(program)).to.nested.include({ status: 'failed', 'objects[0].verdict': 'unfinished' });
    expect((await stage.record()).data)
      .to.include.keys('scopes')
      .and.not.include.keys('lock');
  });
});
