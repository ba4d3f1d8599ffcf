// Bundles the CLI into dist/cli/, with a V8 code cache for each bundle. exe/load.js loads them.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'esbuild';
import { withChecksum } from './load.js';

/**
 * The large imports that a plain deploy doesn't need, by the bundle that holds them. Code that two bundles import is in
 * both, so it must have no state and no classes.
 */
const SEPARATE_BUNDLES = {
  handlebars: ['handlebars'],
  csv: ['csv-parse/sync'],
  diff: ['diff'],
  'json-path': ['json-p3'],
  'live-view': ['./live-view.ts'],
  nacl: ['tweetnacl'],
  ruby: ['@ruby/prism/src/nodes.js', '@ruby/prism/src/parsePrism.js'],
  socks: ['socks'],
  statsd: ['hot-shots'],
};

const separateBundles = {
  name: 'separate bundles',
  setup(builder) {
    // Every deploy imports json-p3, and few call it.
    builder.onResolve({ filter: /^json-p3$/ }, ({ path, namespace }) =>
      namespace === 'file' ? { path, namespace: 'on first use' } : undefined,
    );
    builder.onLoad({ filter: /./, namespace: 'on first use' }, () => ({
      contents: "export const compile = (path) => require('json-p3').compile(path);",
    }));
    for (const [name, imports] of Object.entries(SEPARATE_BUNDLES)) {
      const filter = new RegExp(`^(${imports.map((path) => path.replaceAll('.', '\\.')).join('|')})$`);
      builder.onResolve({ filter }, () => ({ path: `./${name}.js`, external: true }));
    }
  },
};

export async function bundleCli() {
  const inputs = await Promise.all([
    bundle('main', { entryPoints: ['lib/cli/main.ts'], plugins: [separateBundles] }),
    ...Object.entries(SEPARATE_BUNDLES).map(([name, imports]) => {
      const contents = `module.exports = Object.assign(${imports.map((path) => `require('${path}')`).join(', ')});`;
      return bundle(name, { stdin: { contents, resolveDir: 'lib/report/terminal' } });
    }),
  ]);
  writeLicences(inputs.flat());
}

/** Writes one bundle and its cache. Returns the paths of the bundled files. */
async function bundle(name, input) {
  const outfile = `dist/cli/${name}.js`;
  const { metafile } = await build({
    ...input,
    outfile,
    bundle: true,
    platform: 'node',
    target: 'node26',
    format: 'cjs',
    // The loader runs the file as it is, since wrapping it there would copy the whole text.
    banner: { js: '(function (module, require, __filename) {' },
    footer: { js: '})' },
    // unix-dgram is for StatsD over a Unix socket, which davit doesn't offer.
    external: ['unix-dgram'],
    metafile: true,
    minifyWhitespace: true,
    lineLimit: 200,
    logLevel: 'warning',
    supported: { 'dynamic-import': false },
    // Outside production, winston loads a debugger of its own, which prints to stdout if DEBUG matches.
    define: { 'import.meta.url': '__filename', 'process.env.NODE_ENV': '"production"' },
  });
  writeCodeCache(outfile);
  return Object.keys(metafile.inputs);
}

/** V8 compiles a function at its first call, and caches only what it has compiled. Here it is told to compile all. */
function writeCodeCache(path) {
  const source = readFileSync(path);
  setFlagsFromString('--no-lazy');
  const script = new Script(source.toString(), { filename: path });
  // A cache is accepted only under the flags that it was saved with.
  setFlagsFromString('--lazy');
  writeFileSync(`${path}.cache`, withChecksum(source, script.createCachedData()));
}

function writeLicences(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...folders].map((folder) => {
    const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} (${license})\n\n${file ? readFileSync(`${folder}/${file}`, 'utf8') : ''}`;
  });
  writeFileSync('dist/LICENSES.txt', `The CLI contains these libraries.\n\n${notices.join('\n\n')}`);
}
