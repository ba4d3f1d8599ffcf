import { cpSync, existsSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { inputErrorAt } from '../errors.ts';
import { PROJECT_FILE, PROJECT_SCHEMA_FILE } from '../input/files.ts';
import { withFileErrors } from '../input/text.ts';
import type { InitOptions } from './options.ts';
import { parseOptions } from './resolve-options.ts';

/** The example's other files are in hidden folders, so that `-f templates` doesn't read them as manifests. */
const BINDINGS = '.bindings';
const PROJECT = '.project';

/** Writes a project file, the example app and its bindings into a new or empty folder, and returns their paths. */
export function init(given: InitOptions): { project: string; templates: string; bindings: string } {
  const { folder } = parseOptions('init', given);
  const root = dirname(createRequire(import.meta.url).resolve('davit/package.json'));
  const example = join(root, 'templates');
  if (folder === '' || (existsSync(folder) && withFileErrors(folder, () => readdirSync(folder)).length > 0)) {
    throw inputErrorAt(folder, `is not empty, and davit never overwrites. Name a new folder.`);
  }
  const [templates, bindings] = [join(folder, 'templates'), join(folder, 'bindings')];
  const options = { recursive: true, force: false, errorOnExist: true };
  try {
    cpSync(example, templates, { ...options, filter: (path) => ![BINDINGS, PROJECT].includes(basename(path)) });
    cpSync(join(example, BINDINGS), bindings, options);
    cpSync(join(example, PROJECT, PROJECT_FILE), join(folder, PROJECT_FILE), options);
    cpSync(join(root, 'dist', PROJECT_SCHEMA_FILE), join(folder, PROJECT_SCHEMA_FILE), options);
  } catch (error) {
    throw inputErrorAt(folder, `can't be written: ${(error as Error).message}`);
  }
  return { project: join(folder, PROJECT_FILE), templates, bindings };
}
