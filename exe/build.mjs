// Bundles the library and the CLI into dist/, and writes the library's types to dist/types/.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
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
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc'], { stdio: 'inherit' });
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
await build({
  ...shared,
  entryPoints: ['lib/cli/main.ts'],
  outfile: 'dist/cli.cjs',
  format: 'cjs',
  minifyWhitespace: true,
  lineLimit: 200,
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': '__filename' },
});
