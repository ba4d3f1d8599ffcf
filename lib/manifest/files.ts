import { readdirSync, realpathSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { InputError, mapReportingAll } from '../errors.ts';
import { accessing } from './text.ts';

export const STDIN = '-';
export const TEMPLATE_SUFFIX = /\.ya?ml\.hbs$/i;
export const PARTIALS_FOLDER = 'partials';

export interface InputFile {
  readonly path: string;
  readonly format: 'plain' | 'template' | 'ejson' | 'stdin';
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
export function findInputFiles(paths: readonly string[]): InputFile[] {
  const files = mapReportingAll(paths, filesAt).flat();
  return [...new Map(files.map((file) => [realPathOf(file), file])).values()];
}

function realPathOf({ path, format }: InputFile): string {
  return format === 'stdin' ? path : realpathSync.native(path);
}

function filesAt(path: string): InputFile[] {
  if (path === STDIN) return [{ path: 'stdin', format: 'stdin' }];
  const files = mapReportingAll(walk(path, PARTIALS_FOLDER), classify).flat();
  if (files.length === 0) {
    throw new InputError(`${path}: has no manifests. davit reads .yaml, .yml, .json, .yaml.hbs and .yml.hbs files.`);
  }
  return files;
}

function classify(path: string): InputFile[] {
  const name = basename(path);
  if (name === 'secrets.ejson') return [{ path, format: 'ejson' }];
  const refusal = REFUSED.find(([pattern]) => pattern.test(name));
  if (refusal) throw new InputError(`${path}: ${refusal[1]}`);
  if (TEMPLATE_SUFFIX.test(name)) return [{ path, format: 'template' }];
  return /\.(ya?ml|json)$/i.test(name) ? [{ path, format: 'plain' }] : [];
}

/** Every file at or below `path`, through links, leaving out hidden entries and those called `skipped`. */
export function walk(path: string, skipped?: string, ancestors: readonly string[] = []): string[] {
  if (!accessing(path, () => statSync(path)).isDirectory()) return [path];
  const real = realpathSync.native(path);
  if (ancestors.includes(real)) throw new InputError(`${path}: is a link to a folder that contains it.`);
  const names = accessing(path, () => readdirSync(path)).filter((name) => !name.startsWith('.') && name !== skipped);
  return mapReportingAll(names.sort(), (name) => walk(join(path, name), skipped, [...ancestors, real])).flat();
}
