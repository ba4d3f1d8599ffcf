import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { inputErrorAt } from '../errors.ts';
import type { Budget } from '../input/limits.ts';
import { withFileErrors } from '../input/text.ts';

/** A file that krane reads. */
export interface Source {
  readonly path: string;
  /** Where it goes, relative to the output folder. */
  readonly target: string;
  readonly role: 'template' | 'partial' | 'plain';
  /** The name by which templates call a partial. */
  readonly partialName?: string;
}

export interface Sources {
  readonly files: readonly Source[];
  /** The partials in `../partials`, which other folders may share. Only those that are called are needed. */
  readonly sharedPartials: readonly Source[];
  /** The files that krane doesn't read. davit would deploy or refuse some of them. */
  readonly ignored: readonly string[];
  /** The subfolders that have manifests. krane doesn't look into them. */
  readonly subfolders: readonly string[];
}

const PARTIALS = 'partials';
const ERB = /\.ya?ml\.erb$/;

/** Sorts the files of a folder by what krane does with them. */
export function findSources(folder: string, budget: Budget): Sources {
  if (!withFileErrors(folder, () => statSync(folder)).isDirectory()) {
    throw inputErrorAt(folder, `is not a folder. Name the folder that krane's -f names.`);
  }
  const isPartialsFolder = basename(resolve(folder)) === PARTIALS;
  const names = filesIn(folder, budget, []);
  const files = withoutHidden(names.flatMap((name) => sourceOf(join(folder, name), name, isPartialsFolder) ?? []));
  if (files.length === 0) throw inputErrorAt(folder, `has no .yaml.erb, .yml.erb, .yaml or .yml files.`);
  const above = join(folder, '..', PARTIALS);
  const shared = existsSync(above) && !isPartialsFolder ? filesIn(above, budget, []) : [];
  const all = withoutHidden([
    ...files,
    ...shared.flatMap((name) => sourceOf(join(above, name), `${PARTIALS}/${name}`, false) ?? []),
  ]);
  const read = new Set(files.map(({ path }) => path));
  const folders = files.filter(({ role }) => role !== 'partial').map(({ target }) => dirname(target));
  return {
    files,
    sharedPartials: all.slice(files.length),
    ignored: names.map((name) => join(folder, name)).filter((path) => !read.has(path)),
    subfolders: [...new Set(folders)].filter((name) => name !== '.'),
  };
}

function sourceOf(path: string, name: string, isPartialsFolder: boolean): Source | undefined {
  const target = name.replace(/\.erb$/, '.hbs');
  const partialPath = isPartialsFolder ? name : /(?:^|\/)partials\/(.*)/.exec(name)?.[1];
  if (partialPath !== undefined) {
    return ERB.test(name) ? { path, target, role: 'partial', partialName: partialPath.replace(ERB, '') } : undefined;
  }
  // krane reads hidden files, and davit doesn't.
  const visible = join(dirname(target), basename(target).replace(/^\.+/, ''));
  if (ERB.test(name)) return { path, target: visible, role: 'template' };
  return /\.ya?ml$|(^|\/)secrets\.ejson$/.test(name) ? { path, target: visible, role: 'plain' } : undefined;
}

/** Drops each partial that an earlier one hides: krane takes the nearest folder, and `.yaml.erb` before `.yml.erb`. */
function withoutHidden(sources: readonly Source[]): Source[] {
  const seen = new Set<string>();
  return sources.filter(({ path, role, target }) => {
    const key = role === 'partial' ? target.replace(/\.ya?ml\.hbs$/, '') : target;
    if (role !== 'partial' && seen.has(key))
      throw inputErrorAt(path, `would be written to the same file as another. Rename it.`);
    return !seen.has(key) && seen.add(key);
  });
}

/** Lists the files below a folder in name order, by their relative paths. It follows links, and skips hidden folders. */
function filesIn(folder: string, budget: Budget, ancestors: readonly string[]): string[] {
  const realPath = withFileErrors(folder, () => realpathSync(folder));
  if (ancestors.includes(realPath)) throw inputErrorAt(folder, `is a link to a folder that contains it.`);
  const names = withFileErrors(folder, () => readdirSync(folder)).sort();
  budget.spend('files', names.length, folder);
  return names.flatMap((name) => {
    const path = join(folder, name);
    if (!withFileErrors(path, () => statSync(path, { throwIfNoEntry: false }))?.isDirectory()) return [name];
    return name.startsWith('.')
      ? []
      : filesIn(path, budget, [...ancestors, realPath]).map((inner) => `${name}/${inner}`);
  });
}
