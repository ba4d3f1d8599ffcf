import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, join, relative, sep } from 'node:path';
import { inputErrorAt, mapReportingAll } from '../errors.ts';
import { Budget } from './limits.ts';
import { accessing } from './text.ts';

export const STDIN = '-';
const TEMPLATE_SUFFIX = /\.ya?ml\.hbs$/i;
const PARTIALS_FOLDER = 'partials';

export interface InputFile {
  readonly path: string;
  readonly format: 'plain' | 'template' | 'ejson' | 'stdin';
}

interface Entry {
  readonly path: string;
  /** The same whichever links lead to it. */
  readonly realPath: string;
}

// A manifest that is passed over in silence gets its objects pruned, so what looks like one must be read or refused.
const REFUSED: readonly [RegExp, string][] = [
  [
    /\.erb$/i,
    'davit does not render ERB. Pipe it in: krane render -f DIR | davit deploy NAMESPACE CONTEXT -f - secrets.ejson',
  ],
  [
    /^kustomization(\.ya?ml)?$/i,
    'davit does not build kustomizations. Pipe it in: kubectl kustomize DIR | davit deploy NAMESPACE CONTEXT -f -',
  ],
  [/(?<!\.ya?ml)\.hbs$|\.handlebars$|\.hbs\.ya?ml$/i, 'only .yaml.hbs and .yml.hbs files are rendered. Rename it.'],
  [
    /\.ya?ml\.(tpl|tmpl|gotmpl|j2|jinja2?|ejs|liquid|mustache)$/i,
    'davit renders only Handlebars, in .yaml.hbs and .yml.hbs files. Convert it, or move it away.',
  ],
  [/\.ejson$/i, 'only a file called secrets.ejson is decrypted. Rename it, or move it away.'],
];

/** The files behind `-f`, in a stable order and each once, however many paths and links lead to it. */
export function findInputFiles(paths: readonly string[], budget = new Budget()): InputFile[] {
  return [...new Map(mapReportingAll(paths, (path) => filesAt(path, budget)).flat()).values()];
}

/** Where a template in `folder` finds its partials. Of two with one name, the one in the earlier folder wins. */
export function partialFolders(folder: string, partialsDir: string | undefined): string[] {
  const usual = [join(folder, PARTIALS_FOLDER), join(folder, '..', PARTIALS_FOLDER)].filter(existsSync);
  return partialsDir === undefined ? usual : [partialsDir, ...usual];
}

/** Their paths by their names. */
export function partialsIn(folder: string, budget: Budget): Map<string, string> {
  const nameOf = (path: string): string => relative(folder, path).replace(TEMPLATE_SUFFIX, '').replaceAll(sep, '/');
  const entries = walk(folder, budget);
  // A partial that is passed over could give way to one of the same name in a farther folder.
  mapReportingAll(entries, ({ path }) => refuseMistypedSuffix(path));
  const partials = entries.filter(({ path }) => TEMPLATE_SUFFIX.test(path));
  return new Map(partials.map(({ path }) => [nameOf(path), path]));
}

function filesAt(path: string, budget: Budget): [realPath: string, file: InputFile][] {
  if (path === STDIN) return [[STDIN, { path: 'stdin', format: 'stdin' }]];
  const files = mapReportingAll(walk(path, budget, PARTIALS_FOLDER), (entry): [string, InputFile][] => {
    const format = formatOf(entry.path);
    return format ? [[entry.realPath, { path: entry.path, format }]] : [];
  }).flat();
  if (files.length === 0) {
    throw inputErrorAt(path, `has no manifests. davit reads .yaml, .yml, .json, .yaml.hbs and .yml.hbs files.`);
  }
  return files;
}

function formatOf(path: string): InputFile['format'] | undefined {
  const name = basename(path);
  if (name.toLowerCase() === 'secrets.ejson') return 'ejson';
  const refusal = REFUSED.find(([pattern]) => pattern.test(name));
  if (refusal) throw inputErrorAt(path, `${refusal[1]}`);
  if (TEMPLATE_SUFFIX.test(name)) return 'template';
  if (/\.(ya?ml|json)$/i.test(name)) return 'plain';
  refuseMistypedSuffix(path);
  return undefined;
}

/** Every file at or below `path`, through links, leaving out hidden entries and those called `skipped`. */
function walk(path: string, budget: Budget, skipped?: string, ancestors: readonly string[] = []): Entry[] {
  const stats = accessing(path, () => statSync(path));
  if (stats.isFIFO() && ancestors.length === 0) throw inputErrorAt(path, `is a pipe. Send it to stdin, and pass -f -.`);
  const isFolder = stats.isDirectory();
  const realPath = accessing(path, () => realpathSync.native(path));
  if (!isFolder) return [{ path, realPath }];
  if (ancestors.includes(realPath)) throw inputErrorAt(path, `is a link to a folder that contains it.`);
  const entries = accessing(path, () => readdirSync(path, { withFileTypes: true }))
    .filter(({ name }) => !name.startsWith('.') && name !== skipped)
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  budget.spend('files', entries.length, path);
  // Joining normalizes the whole path, so it is done once for the folder.
  const [prefix, realPrefix] = [join(path, '_').slice(0, -1), join(realPath, sep)];
  return mapReportingAll(entries, (entry) =>
    entry.isFile()
      ? [{ path: prefix + entry.name, realPath: realPrefix + entry.name }]
      : walk(prefix + entry.name, budget, skipped, [...ancestors, realPath]),
  ).flat();
}

const SUFFIXES = ['yaml', 'yml', 'yaml.hbs', 'yml.hbs'];
/** Suffixes of other formats that are one letter away from YAML's, such as .xml, .iml, .haml and .xaml. */
const OTHER_FORMAT = /^([b-su-x]?ml|[bcdhmrsx]aml|eyaml)(\.|$)/;
const EDITOR_BACKUP = /[~#]$/;
/** Many real suffixes are one letter away from .json, so its typos are listed. */
const JSON_TYPO = /\.(jsn|jso|josn|jsno|sjon|jon|jsom|jsonn|jsson|jjson)$/;

/** Refuses a file that davit would pass over only because its suffix has a typo. */
export function refuseMistypedSuffix(path: string): void {
  const intended = intendedSuffix(basename(path).toLowerCase());
  if (intended === undefined) return;
  throw inputErrorAt(
    path,
    `the suffix looks like a typo of .${intended}. Rename the file, or move it out of the input.`,
  );
}

function intendedSuffix(name: string): string | undefined {
  if (EDITOR_BACKUP.test(name)) return undefined;
  if (JSON_TYPO.test(name)) return 'json';
  // The dot is missing, or is the key beside it.
  const undotted = SUFFIXES.find((suffix) => name.endsWith(suffix) && !name.slice(0, -suffix.length).includes('.'));
  if (undotted !== undefined && name !== undotted) return undotted;
  // A comma is the usual typo of the dot itself.
  const [, ...parts] = name.split(/[.,]/);
  const endings = parts.map((_, index) => parts.slice(index).join('.')).filter((ending) => !OTHER_FORMAT.test(ending));
  const exact = SUFFIXES.find((suffix) => endings.includes(suffix));
  if (exact !== undefined) return name.endsWith(`.${exact}`) ? undefined : exact;
  return SUFFIXES.find((suffix) => endings.some((ending) => isOneTypoApart(ending, suffix)));
}

/** Whether one character is added, dropped, replaced, or swapped with the next. */
function isOneTypoApart(typed: string, intended: string): boolean {
  let same = 0;
  while (same < typed.length && typed[same] === intended[same]) same++;
  const [a, b] = [typed.slice(same), intended.slice(same)];
  const isSwap = a === b.charAt(1) + b.charAt(0) + b.slice(2);
  return isSwap || a.slice(1) === b || a === b.slice(1) || a.slice(1) === b.slice(1);
}
