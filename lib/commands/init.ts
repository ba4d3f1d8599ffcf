import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inputErrorAt } from '../errors.ts';
import { PROJECT_FILE } from '../input/files.ts';
import { withFileErrors } from '../input/text.ts';
import { readPackageFile } from '../util/package-file.ts';
import type { InitOptions } from './options.ts';
import { parseOptions } from './resolve-options.ts';

/** Writes a project file, the example app and its bindings into a new or empty folder, and returns their paths. */
export function init(given: InitOptions): { project: string; templates: string; bindings: string } {
  const { folder } = parseOptions('init', given);
  if (folder === '' || (existsSync(folder) && withFileErrors(folder, () => readdirSync(folder)).length > 0)) {
    throw inputErrorAt(folder, `is not empty, and davit never overwrites. Name a new folder.`);
  }
  const example = JSON.parse(new TextDecoder().decode(readPackageFile('#example'))) as Record<string, string>;
  try {
    for (const [path, text] of Object.entries(example)) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), text, { flag: 'wx' });
    }
  } catch (error) {
    throw inputErrorAt(folder, `can't be written: ${(error as Error).message}`);
  }
  return {
    project: join(folder, PROJECT_FILE),
    templates: join(folder, 'templates'),
    bindings: join(folder, 'bindings'),
  };
}
