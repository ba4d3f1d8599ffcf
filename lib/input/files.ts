import { existsSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, sep } from 'node:path';
import { inputErrorAt, mapReportingAll } from '../errors.ts';
import { Budget } from './limits.ts';
import { withFileErrors } from './text.ts';

export const STDIN = '-';
const TEMPLATE_SUFFIX = /\.ya?ml\.hbs$/i;
export const PROJECT_FILE = 'davit.yaml';
export const PROJECT_SCHEMA_FILE = 'davit.schema.json';
export const CHART_FILE = 'Chart.yaml';
const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const PARTIALS_FOLDER = 'partials';

const SUFFIXES = ['yaml', 'yml', 'yaml.hbs', 'yml.hbs'];
/** Suffixes of other formats that are one letter away from YAML's, such as .xml, .iml, .haml and .xaml. */
const OTHER_FORMAT = /^([b-su-x]?ml|[bcdhmrsx]aml|eyaml)(\.|$)/;
const EDITOR_BACKUP = /[~#]$/;
/** Many real suffixes are one letter away from .json, so its typos are listed. */
const JSON_TYPO = /\.(jsn|jso|josn|jsno|sjon|jon|jsom|jsonn|jsson|jjson)$/;

export interface InputFile {
  readonly path: string;
  readonly format: 'plain' | 'template' | 'ejson' | 'stdin' | 'chart' | 'kustomization';
}

interface Entry {
  readonly path: string;
  /** The path with all symlinks resolved. */
  readonly realPath: string;
}

// Skipping a manifest would prune its objects, so a file that looks like one is either read or refused.
const UNSUPPORTED_FILES: readonly [pattern: RegExp, message: string][] = [
  [/\.erb$/i, 'davit does not render ERB. Turn it into Handlebars with: davit convert FOLDER --out FOLDER'],
  [
    /^kustomization(\.ya?ml)?$/i,
    'a kustomization is built only if -f names its folder, and its file is kustomization.yaml. The folders around it may hold other overlays.',
  ],
  [/^Chart\.yaml$/, 'a chart is rendered only if -f names its folder.'],
  [/(?<!\.ya?ml)\.hbs$|\.handlebars$|\.hbs\.ya?ml$/i, 'only .yaml.hbs and .yml.hbs files are rendered. Rename it.'],
  [
    /\.ya?ml\.(tpl|tmpl|gotmpl|j2|jinja2?|ejs|liquid|mustache)$/i,
    'davit renders only Handlebars, in .yaml.hbs and .yml.hbs files. Convert it, or move it out of the input.',
  ],
  [/\.ejson$/i, 'only a file called secrets.ejson is decrypted. Rename it, or move it out of the input.'],
];

/** Returns the files that the `-f` paths name, in a stable order. A file that several paths reach is listed once. */
export function findInputFiles(paths: readonly string[], budget = new Budget(), recursive = true): InputFile[] {
  const byRealPath = new Map(mapReportingAll(paths, (path) => filesAt(path, budget, recursive)).flat());
  return [...byRealPath.values()];
}

/** Returns the folders to search for the partials of a template in `folder`. Earlier folders take precedence. */
export function partialFolders(folder: string, partialsDir: string | undefined): string[] {
  const defaults = [join(folder, PARTIALS_FOLDER), join(folder, '..', PARTIALS_FOLDER)].filter(existsSync);
  return partialsDir === undefined ? defaults : [partialsDir, ...defaults];
}

/** Returns the path of each partial in `folder`, keyed by the partial's name. */
export function partialsIn(folder: string, budget: Budget): Map<string, string> {
  const partialName = (path: string): string =>
    relative(folder, path).replace(TEMPLATE_SUFFIX, '').replaceAll(sep, '/');
  const entries = walk(folder, budget);
  // If a mistyped partial were skipped, one of the same name in another folder could be used in its place.
  mapReportingAll(entries, ({ path }) => refuseMistypedSuffix(path));
  const partials = entries.filter(({ path }) => TEMPLATE_SUFFIX.test(path));
  return new Map(partials.map(({ path }) => [partialName(path), path]));
}

function filesAt(path: string, budget: Budget, recursive: boolean): [realPath: string, file: InputFile][] {
  if (path === STDIN) return [[STDIN, { path: 'stdin', format: 'stdin' }]];
  if (isOciReference(path)) return [[path, { path, format: 'chart' }]];
  const built = chartOrKustomizationAt(path);
  if (built) return [[withFileErrors(built.path, () => realpathSync.native(built.path)), built]];
  const files = mapReportingAll(
    walk(path, budget, { skipped: PARTIALS_FOLDER, recursive }),
    (entry): [string, InputFile][] => {
      const format = formatOf(entry.path);
      return format ? [[entry.realPath, { path: entry.path, format }]] : [];
    },
  ).flat();
  if (files.length === 0) {
    throw inputErrorAt(path, `has no manifests. davit reads .yaml, .yml, .json, .yaml.hbs and .yml.hbs files.`);
  }
  return files;
}

export function isOciReference(path: string): boolean {
  return path.startsWith('oci://');
}

/** Recognises a chart or a kustomization by its folder, or by the file that makes the folder one. */
function chartOrKustomizationAt(path: string): InputFile | undefined {
  if (/\.(tgz|tar\.gz)$/i.test(path)) return { path, format: 'chart' };
  const markers = [CHART_FILE, ...KUSTOMIZATION_FILES];
  const [marker, other] = markers.includes(basename(path))
    ? [path]
    : markers.map((name) => join(path, name)).filter(existsInSameCase);
  if (marker === undefined || !existsSync(marker)) return undefined;
  if (basename(marker) !== CHART_FILE) return { path: marker, format: 'kustomization' };
  if (other) throw inputErrorAt(path, `is both a chart and a kustomization. Pass -f ${marker} or -f ${other}.`);
  return { path: dirname(marker), format: 'chart' };
}

/** On macOS and Windows, `existsSync` would take a manifest called chart.yaml for a Chart.yaml. */
function existsInSameCase(path: string): boolean {
  return existsSync(path) && withFileErrors(path, () => readdirSync(dirname(path))).includes(basename(path));
}

function formatOf(path: string): InputFile['format'] | undefined {
  const name = basename(path);
  if (name.toLowerCase() === 'secrets.ejson') return 'ejson';
  if (name === PROJECT_SCHEMA_FILE) return undefined;
  for (const [pattern, message] of UNSUPPORTED_FILES) {
    if (pattern.test(name)) throw inputErrorAt(path, message);
  }
  if (TEMPLATE_SUFFIX.test(name)) return 'template';
  if (/\.(ya?ml|json)$/i.test(name)) return 'plain';
  refuseMistypedSuffix(path);
  return undefined;
}

/** Lists every file at or below `path`, following symlinks. Omits hidden entries and those named `skipped`. */
function walk(
  path: string,
  budget: Budget,
  options: { skipped?: string; recursive?: boolean } = {},
  ancestors: readonly string[] = [],
): Entry[] {
  const { skipped, recursive = true } = options;
  const stats = withFileErrors(path, () => statSync(path));
  if (stats.isFIFO() && ancestors.length === 0) throw inputErrorAt(path, `is a pipe. Send it to stdin, and pass -f -.`);
  const isFolder = stats.isDirectory();
  const realPath = withFileErrors(path, () => realpathSync.native(path));
  if (!isFolder) return [{ path, realPath }];
  if (!recursive && ancestors.length > 0) return [];
  if (ancestors.includes(realPath)) throw inputErrorAt(path, `is a link to a folder that contains it.`);
  const entries = withFileErrors(path, () => readdirSync(path, { withFileTypes: true }))
    .filter(({ name }) => !name.startsWith('.') && name !== skipped)
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  budget.spend('files', entries.length, path);
  // `join` is slow because it normalizes the whole path, so call it once per folder and not once per entry.
  const prefix = join(path, '_').slice(0, -1);
  const realPrefix = join(realPath, sep);
  return mapReportingAll(entries, (entry) =>
    entry.isFile()
      ? [{ path: prefix + entry.name, realPath: realPrefix + entry.name }]
      : walk(prefix + entry.name, budget, options, [...ancestors, realPath]),
  ).flat();
}

/** Throws if davit would skip the file only because its suffix has a typo. */
function refuseMistypedSuffix(path: string): void {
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
  // The dot before the suffix is missing or mistyped.
  const undotted = SUFFIXES.find((suffix) => name.endsWith(suffix) && !name.slice(0, -suffix.length).includes('.'));
  if (undotted !== undefined && name !== undotted) return undotted;
  // Split at commas too, since a comma is the most common typo for a dot.
  const [, ...parts] = name.split(/[.,]/);
  const endings = parts.map((_, index) => parts.slice(index).join('.')).filter((ending) => !OTHER_FORMAT.test(ending));
  const exact = SUFFIXES.find((suffix) => endings.includes(suffix));
  if (exact !== undefined) return name.endsWith(`.${exact}`) ? undefined : exact;
  return SUFFIXES.find((suffix) => endings.some((ending) => isOneTypoApart(ending, suffix)));
}

/** Checks whether the strings differ by one added, dropped or replaced character, or by one swap of neighbours. */
function isOneTypoApart(typed: string, intended: string): boolean {
  let same = 0;
  while (same < typed.length && typed[same] === intended[same]) same++;
  const [a, b] = [typed.slice(same), intended.slice(same)];
  const isSwap = a === b.charAt(1) + b.charAt(0) + b.slice(2);
  return isSwap || a.slice(1) === b || a === b.slice(1) || a.slice(1) === b.slice(1);
}

/** Checks whether a rendered file is in a chart's `crds/` folder, and not in a folder of that name among its templates. */
export function isInCrdsFolder(source: string): boolean {
  return source.includes('/crds/') && !source.includes('/templates/crds/');
}

/** Checks whether this is a project file. Its name is not enough: davit's own Role may well be in a `davit.yaml`. */
export function isProjectFile(path: string, text: string): boolean {
  return basename(path) === PROJECT_FILE && /^(releases|clusters|environments):/m.test(text) && !/^kind:/m.test(text);
}
