// Compiles the library into dist/, one module for each source file, and bundles the CLI into dist/cli.cjs.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { toJsonSchema } from '@valibot/to-json-schema';
import { build } from 'esbuild';

rmSync('dist', { recursive: true, force: true });
compileLibrary();
writeLicences(await bundleCli());
await writeProjectSchema();

/** Emits JavaScript and types for lib/index.ts and all that it imports. That leaves out the CLI's own modules. */
function compileLibrary() {
  const args = ['node_modules/typescript/bin/tsc', '--project', 'tsconfig.library.json'];
  execFileSync(process.execPath, args, { stdio: 'inherit' });
}

/** Bundles the CLI as one CommonJS script, which V8 can cache. Returns the paths of the bundled files. */
async function bundleCli() {
  const { metafile } = await build({
    entryPoints: ['lib/cli/main.ts'],
    outfile: 'dist/cli.cjs',
    bundle: true,
    platform: 'node',
    target: 'node26',
    format: 'cjs',
    // unix-dgram is for StatsD over a Unix socket, which davit doesn't offer. socks is large, and few runs need it.
    // Only `convert` needs the Ruby parser, which would make every command start more slowly.
    external: ['unix-dgram', 'socks', '@ruby/prism'],
    metafile: true,
    minifyWhitespace: true,
    lineLimit: 200,
    logLevel: 'warning',
    supported: { 'dynamic-import': false },
    // Outside production, winston loads a debugger of its own, which prints to stdout if DEBUG matches.
    define: { 'import.meta.url': '__filename', 'process.env.NODE_ENV': '"production"' },
  });
  return Object.keys(metafile.inputs);
}

function writeLicences(inputs) {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...folders].map((folder) => {
    const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} (${license})\n\n${file ? readFileSync(`${folder}/${file}`, 'utf8') : ''}`;
  });
  writeFileSync('dist/LICENSES.txt', `cli.cjs contains these libraries.\n\n${notices.join('\n\n')}`);
}

/** Writes the JSON Schema of davit.yaml, for editors. Checks that JSON Schema can't express are left to davit itself. */
async function writeProjectSchema() {
  const { PROJECT_SCHEMA } = await import('../dist/project/schema.js');
  const schema = toJsonSchema(PROJECT_SCHEMA, {
    errorMode: 'ignore',
    overrideSchema: ({ valibotSchema: { type }, jsonSchema }) => {
      if (type === 'object') return { ...jsonSchema, type: ['object', 'null'], additionalProperties: false };
      return type === 'custom' ? { type: ['string', 'object'] } : undefined;
    },
    // The metadata says how an option is written as a flag.
    ignoreActions: ['metadata'],
  });
  writeFileSync('dist/davit.schema.json', `${JSON.stringify(schema, null, 2)}\n`);
}
