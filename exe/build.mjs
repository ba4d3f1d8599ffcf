// Compiles the library into dist/, one module for each source file, and bundles the CLI into dist/cli/.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, posix, relative, sep } from 'node:path';
import { toJsonSchema } from '@valibot/to-json-schema';
import { bundleCli } from './bundle.mjs';

rmSync('dist', { recursive: true, force: true });
compileLibrary();
await bundleCli();
await writeProjectSchema();
writeExample();

/** Emits JavaScript and types for lib/index.ts and all that it imports. That leaves out the CLI's own modules. */
function compileLibrary() {
  const args = ['node_modules/typescript/bin/tsc', '--project', 'tsconfig.library.json'];
  execFileSync(process.execPath, args, { stdio: 'inherit' });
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

/**
 * Collects the files that `davit init` writes. In templates/, those that are not templates are in hidden folders, so
 * that `-f templates` doesn't read them as manifests.
 */
function writeExample() {
  const files = readdirSync('templates', { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => posix.join(...relative('.', join(entry.parentPath, entry.name)).split(sep)))
    .toSorted();
  const placeOf = (path) =>
    path.replace(/^(templates\/\.project|dist)\//, '').replace('templates/.bindings/', 'bindings/');
  const texts = [...files, 'dist/davit.schema.json'].map((path) => [placeOf(path), readFileSync(path, 'utf8')]);
  writeFileSync('dist/example.json', JSON.stringify(Object.fromEntries(texts)));
}
