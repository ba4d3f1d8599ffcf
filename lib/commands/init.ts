import { cpSync, existsSync, readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { inputErrorAt } from '../errors.ts';
import { withFileErrors } from '../input/text.ts';
import type { InitOptions } from './options.ts';
import { parseOptions } from './resolve-options.ts';

/** The example's bindings are in a hidden folder, so that `-f templates` doesn't read them as manifests. */
const BINDINGS = '.bindings';

/** Writes the example app and its bindings into a new or empty folder, and returns the folders that it created. */
export function init(given: InitOptions): { templates: string; bindings: string } {
  const { folder } = parseOptions('init', given);
  const example = join(dirname(createRequire(import.meta.url).resolve('davit/package.json')), 'templates');
  if (folder === '' || (existsSync(folder) && withFileErrors(folder, () => readdirSync(folder)).length > 0)) {
    throw inputErrorAt(folder, `is not empty, and davit never overwrites. Name a new folder.`);
  }
  const [templates, bindings] = [join(folder, 'templates'), join(folder, 'bindings')];
  const options = { recursive: true, force: false, errorOnExist: true };
  try {
    cpSync(example, templates, { ...options, filter: (path) => basename(path) !== BINDINGS });
    cpSync(join(example, BINDINGS), bindings, options);
  } catch (error) {
    throw inputErrorAt(folder, `can't be written: ${(error as Error).message}`);
  }
  return { templates, bindings };
}
