import { existsSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import { PARTIALS_FOLDER, TEMPLATE_SUFFIX, walk } from './files.ts';

/** The path of each partial that a template in `folder` can name. Of two with one name, the nearer wins. */
export function findPartials(folder: string, partialsDir: string | undefined): Map<string, string> {
  const usual = [join(folder, '..', PARTIALS_FOLDER), join(folder, PARTIALS_FOLDER)].filter(existsSync);
  const farthestFirst = partialsDir === undefined ? usual : [...usual, partialsDir];
  return new Map(farthestFirst.flatMap(partialsIn));
}

function partialsIn(folder: string): [name: string, path: string][] {
  return walk(folder)
    .filter((path) => TEMPLATE_SUFFIX.test(path))
    .map((path) => [relative(folder, path).replace(TEMPLATE_SUFFIX, '').replaceAll(sep, '/'), path]);
}
