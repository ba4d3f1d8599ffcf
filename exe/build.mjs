// Bundles the library and the CLI into dist/, and writes the library's types to dist/types/.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'esbuild';

// KubeConfig imports these for its API clients, agents and auth-providers. davit uses none, and they load slowly.
const EXTRAS = /^(\.\/gen\/index\.js|node-fetch|socks-proxy-agent|hpagent|openid-client|rfc4648|jsonpath-plus)$/;
const withoutClientNodeExtras = {
  name: 'without-client-node-extras',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: EXTRAS }, ({ path, importer }) =>
      importer.includes('client-node') ? { path, namespace: 'unused' } : undefined,
    );
    onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: 'module.exports = {};' }));
  },
};

rmSync('dist', { recursive: true, force: true });
writeTypes();
const shared = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  // unix-dgram is for StatsD over a Unix socket, which davit doesn't offer. socks is large, and few runs need it.
  external: ['unix-dgram', 'socks'],
  plugins: [withoutClientNodeExtras],
  logLevel: 'warning',
};
await build({
  ...shared,
  entryPoints: ['lib/index.ts'],
  outdir: 'dist',
  splitting: true,
  format: 'esm',
  // The CommonJS libraries in the bundle require Node's own modules.
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
});
// One script, since that is what V8 can cache.
const { metafile } = await build({
  ...shared,
  entryPoints: ['lib/cli/main.ts'],
  outfile: 'dist/cli.cjs',
  format: 'cjs',
  metafile: true,
  minifyWhitespace: true,
  lineLimit: 200,
  supported: { 'dynamic-import': false },
  // Outside production, winston loads a debugger of its own, which prints to stdout if DEBUG matches.
  define: { 'import.meta.url': '__filename', 'process.env.NODE_ENV': '"production"' },
});
writeLicences(Object.keys(metafile.inputs));

/** Only those that the library's interface refers to. */
function writeTypes() {
  const tsc = (args, stdio) => execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', ...args], { stdio });
  tsc([], 'inherit');
  const used = String(tsc(['--ignoreConfig', '--listFilesOnly', 'dist/types/lib/index.d.ts'])).split(/\r?\n/);
  const kept = new Set(used.map((path) => resolve(path)));
  for (const name of readdirSync('dist/types', { recursive: true })) {
    if (name.endsWith('.d.ts') && !kept.has(resolve('dist/types', name))) rmSync(resolve('dist/types', name));
  }
}

function writeLicences(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...folders].map((folder) => {
    const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} (${license})\n\n${file ? readFileSync(`${folder}/${file}`, 'utf8') : ''}`;
  });
  writeFileSync('dist/LICENSES.txt', `The bundles hold these libraries.\n\n${notices.join('\n\n')}`);
}
