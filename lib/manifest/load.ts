import { InputError, mapReportingAll } from '../errors.ts';
import type { Warn } from '../events.ts';
import type { KubeObject } from '../resource/object.ts';
import type { Manifest } from '../resource/resource.ts';
import type { Bindings } from './bindings.ts';
import { readEjson } from './ejson.ts';
import { findInputFiles, type InputFile } from './files.ts';
import { Budget, LimitError } from './limits.ts';
import { objectsOf, prepare } from './prepare.ts';
import type { Renderer } from './template.ts';
import { checkSize, decode, readBytes } from './text.ts';
import { mapInTurns } from './turns.ts';
import { fileSource, parseInParts, type YamlSource } from './yaml.ts';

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
  if (options.currentSha?.trim() === '')
    throw new InputError('--current-sha is empty. Give it a value, or leave it out.');
  try {
    const manifests = await loadWithin(new Budget(), options, warn);
    if (manifests.length === 0) throw new InputError('The input holds no objects.');
    return manifests;
  } catch (error) {
    throw error instanceof LimitError ? new InputError(error.message) : error;
  }
}

async function loadWithin(budget: Budget, options: InputOptions, warn: Warn): Promise<LoadedManifest[]> {
  const files = findInputFiles(options.filenames, budget);
  const render = await rendererFor(files, options, warn, budget);
  // All is read before any is parsed, so that too large an input is refused at once.
  const contents = await mapInTurns(files, async (file) => ({
    file,
    bytes:
      file.format === 'stdin' ? await readAll(options.stdin ?? process.stdin, budget) : readBytes(file.path, budget),
  }));
  const manifests = await mapInTurns(contents, ({ file, bytes }) => {
    const { path, format } = file;
    const text = decode(bytes, path);
    if (format === 'ejson') return readEjson(path, text, warn, budget);
    return manifestsIn(
      file,
      format === 'template' && render ? render(path, text) : fileSource(path, text),
      warn,
      budget,
    );
  });
  return manifests.flat();
}

/** Plain files have no need of the parsers of bindings and of Handlebars, so those are loaded late. */
async function rendererFor(
  files: readonly InputFile[],
  { bindings = [], currentSha, partialsDir }: InputOptions,
  warn: Warn,
  budget: Budget,
): Promise<Renderer | undefined> {
  const hasTemplates = files.some(({ format }) => format === 'template');
  if (!hasTemplates && bindings.length === 0) return undefined;
  const values = (await import('./bindings.ts')).templateValues(bindings, currentSha, warn);
  return hasTemplates ? (await import('./template.ts')).renderer(values, partialsDir, warn, budget) : undefined;
}

async function manifestsIn(
  { path, format }: InputFile,
  yaml: YamlSource,
  warn: Warn,
  budget: Budget,
): Promise<LoadedManifest[]> {
  const parts = await mapInTurns(parseInParts(yaml, warn, budget), (documents) => {
    const objects = mapReportingAll(documents, (document) => objectsOf(document, budget)).flat();
    return mapReportingAll(objects, (object) =>
      Object.assign(prepare(object), { rendered: object.body, isPlain: format !== 'template' }),
    );
  });
  const manifests = parts.flat();
  if (manifests.length === 0) {
    if (format === 'stdin') throw new InputError('stdin holds no objects. Did the command before the pipe fail?');
    warn(`${path} holds no objects.`);
  }
  return manifests;
}

async function readAll(stream: AsyncIterable<Uint8Array | string>, budget: Budget): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    chunks.push(typeof chunk === 'string' ? Buffer.from(chunk) : chunk);
    checkSize((size += chunk.length), 'stdin');
  }
  budget.spend('bytes', size, 'stdin');
  return Buffer.concat(chunks);
}
