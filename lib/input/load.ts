import { InputError, mapReportingAll } from '../errors.ts';
import type { Warn } from '../events.ts';
import type { KubeObject } from '../resource/object.ts';
import type { Manifest } from '../resource/resource.ts';
import type { BindingUse } from './bindings/unused-bindings.ts';
import type { Bindings } from './bindings/bindings.ts';
import { readEjson } from './secrets/ejson.ts';
import { findInputFiles, type InputFile } from './files.ts';
import { isSkippedHook } from './helm-hooks.ts';
import { checkAlteredKeys } from './yaml/altered-keys.ts';
import { Budget, LimitError } from './limits.ts';
import { objectsOf, prepare } from './normalize.ts';
import { refuseEncrypted } from './secrets/sops.ts';
import type { Renderer } from './handlebars/render.ts';
import { checkSize, decode, readBytes, refuseBlank } from './text.ts';
import { mapYielding } from '../util/concurrency.ts';
import { fileSource, parseInParts, type YamlSource } from './yaml/parse.ts';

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
export async function loadInput(options: InputOptions, warn: Warn): Promise<LoadedManifest[]> {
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
  const { render, bindingUse } = await templatingFor(files, options, warn, budget);
  // All is read before any is parsed, so that too large an input is refused at once.
  const contents = await mapYielding(files, async (file) => ({
    file,
    bytes:
      file.format === 'stdin' ? await readAll(options.stdin ?? process.stdin, budget) : readBytes(file.path, budget),
  }));
  const perFile = await mapYielding(contents, ({ file, bytes }) => {
    const { path, format } = file;
    const text = decode(bytes, path);
    if (format !== 'stdin') refuseBlank(text, path);
    if (format === 'ejson') return readEjson(path, text, warn, budget);
    return manifestsIn(
      file,
      format === 'template' && render ? render(path, text) : fileSource(path, text),
      warn,
      budget,
    );
  });
  const manifests = perFile.flat();
  bindingUse?.warnOfUnread(manifests, warn);
  return manifests;
}

/** Plain files have no need of the parsers of bindings and of Handlebars, so those are loaded late. */
async function templatingFor(
  files: readonly InputFile[],
  { bindings = [], currentSha, partialsDir }: InputOptions,
  warn: Warn,
  budget: Budget,
): Promise<{ render?: Renderer; bindingUse?: BindingUse }> {
  const hasTemplates = files.some(({ format }) => format === 'template');
  if (!hasTemplates && bindings.length === 0) return {};
  const { readBindings, templateValues } = await import('./bindings/bindings.ts');
  const layers = readBindings(bindings, warn);
  const values = templateValues(layers, currentSha);
  const bindingUse = new (await import('./bindings/unused-bindings.ts')).BindingUse(layers, values);
  if (!hasTemplates) return { bindingUse };
  const { renderer } = await import('./handlebars/render.ts');
  return { bindingUse, render: renderer({ bindings: values, bindingUse, partialsDir, warn, budget }) };
}

async function manifestsIn(
  { path, format }: InputFile,
  yaml: YamlSource,
  warn: Warn,
  budget: Budget,
): Promise<LoadedManifest[]> {
  let hasObjects = false;
  const parts = await mapYielding(parseInParts(yaml, warn, budget), (documents) => {
    const objects = mapReportingAll(documents, (document) => {
      refuseEncrypted(document);
      checkAlteredKeys(document.value, document.alteredKeys, warn);
      return objectsOf(document, budget);
    }).flat();
    hasObjects ||= objects.length > 0;
    return mapReportingAll(objects, (object) =>
      isSkippedHook(object, warn)
        ? []
        : Object.assign(prepare(object), { rendered: object.body, isPlain: format !== 'template' }),
    ).flat();
  });
  if (!hasObjects) {
    if (format === 'stdin') throw new InputError('stdin holds no objects. Did the command before the pipe fail?');
    warn(`${path} holds no objects.`);
  }
  return parts.flat();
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
