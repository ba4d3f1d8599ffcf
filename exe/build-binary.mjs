// Makes one executable of the Node that runs this script and of the CLI in dist/. It is build/davit, or the argument.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempDisposableSync, readdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';

/** The files that lib/util/package-file.ts reads. */
const DATA_FILES = ['#example', '@ruby/prism/src/prism.wasm'];

if (process.config.variables.node_shared)
  throw new Error(
    'This Node keeps its code in a shared library, as those of Homebrew and conda do. Use an official build.',
  );

const output = process.argv[2] ?? join('build', process.platform === 'win32' ? 'davit.exe' : 'davit');
using temporary = mkdtempDisposableSync(join(tmpdir(), 'davit-binary-'));
const [main, config] = [join(temporary.path, 'main.js'), join(temporary.path, 'config.json')];

await build({ entryPoints: ['exe/binary.js'], outfile: main, bundle: true, platform: 'node', logLevel: 'warning' });
const assets = Object.fromEntries([
  ...readdirSync('dist/cli').map((name) => [name, join('dist/cli', name)]),
  ...DATA_FILES.map((name) => [name, createRequire(join(process.cwd(), 'package.json')).resolve(name)]),
]);
// NODE_OPTIONS is meant for the Node of a job, which may be another version, and may name modules to preload.
const settings = { main, output, assets, disableExperimentalSEAWarning: true, execArgvExtension: 'none' };
writeFileSync(config, JSON.stringify(settings));
mkdirSync(dirname(output), { recursive: true });
execFileSync(process.execPath, ['--build-sea', config], { stdio: 'inherit' });
// macOS kills an executable that was changed after it was signed.
if (process.platform === 'darwin') execFileSync('codesign', ['--force', '--sign', '-', output], { stdio: 'inherit' });
copyFileSync('dist/LICENSES.txt', join(dirname(output), 'LICENSES.txt'));
