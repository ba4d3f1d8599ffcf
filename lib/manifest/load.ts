import { InputError, mapReportingAll } from '../errors.ts';
import type { KubeObject } from '../resource/object.ts';
import type { Manifest } from '../resource/resource.ts';
import { templateValues, type Bindings } from './bindings.ts';
import { readEjson } from './ejson.ts';
import { findInputFiles, STDIN, type InputFile } from './files.ts';
import { objectsOf, prepare } from './prepare.ts';
import { checkSize, decode, readText } from './text.ts';
import { fileSource, parseYaml, type Warn, type YamlSource } from './yaml.ts';

export interface InputOptions {
  /** Files and folders. `-` is `stdin`. */
  readonly filenames: readonly string[];
  /** Merged from left to right. */
  readonly bindings?: readonly Bindings[];
  readonly currentSha?: string;
  /** Searched for partials before the `partials/` folders beside and above a template. */
  readonly partialsDir?: string;
  /** What `-` reads. Default: the standard input of the process. */
  readonly stdin?: AsyncIterable<Uint8Array | string>;
}

export interface LoadedManifest extends Manifest {
  /** The object as its template has it, before it was prepared for sending. An encrypted Secret has none. */
  readonly rendered?: KubeObject;
}

/** Reads, renders and checks the whole input, or throws one error that lists what is wrong with it. */
export async function loadManifests(options: InputOptions, warn: Warn): Promise<LoadedManifest[]> {
  const files = findInputFiles(options.filenames);
  const values = templateValues(options.bindings ?? [], options.currentSha, warn);
  const stdin = options.filenames.includes(STDIN) ? await readAll(options.stdin ?? process.stdin) : '';
  // Handlebars is slow to load, and plain files have no need of it.
  const templates = files.some(({ format }) => format === 'template') ? await import('./template.ts') : undefined;
  const render = templates?.renderer(values, options.partialsDir, warn);
  const read = ({ path, format }: InputFile): YamlSource =>
    format === 'template' && render ? render(path) : fileSource(path, format === 'stdin' ? stdin : readText(path));

  const manifests = mapReportingAll(files, (file): LoadedManifest[] =>
    file.format === 'ejson' ? readEjson(file.path, warn) : manifestsIn(file, read(file), warn),
  ).flat();
  if (manifests.length === 0) throw new InputError('The input holds no objects.');
  return manifests;
}

function manifestsIn({ path, format }: InputFile, yaml: YamlSource, warn: Warn): LoadedManifest[] {
  const objects = mapReportingAll(parseYaml(yaml, warn), objectsOf).flat();
  if (objects.length === 0) {
    if (format === 'stdin') throw new InputError('stdin holds no objects. Did the command before the pipe fail?');
    warn(`${path} holds no objects.`);
  }
  return mapReportingAll(objects, (object) => ({ ...prepare(object), rendered: object.body }));
}

async function readAll(stream: AsyncIterable<Uint8Array | string>): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    chunks.push(typeof chunk === 'string' ? Buffer.from(chunk) : chunk);
    checkSize((size += chunk.length), 'stdin');
  }
  return decode(Buffer.concat(chunks), 'stdin');
}
