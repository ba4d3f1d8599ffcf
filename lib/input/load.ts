import { randomBytes } from 'node:crypto';
import { configure } from 'safe-stable-stringify';
import { InputError, inputErrorAt, mapReportingAll, messageOf } from '../errors.ts';
import type { Warn } from '../events.ts';
import type { KubeObject } from '../resource/object.ts';
import type { Manifest } from '../resource/resource.ts';
import { mapYielding } from '../util/concurrency.ts';
import { asYamlSafeJson } from '../util/json.ts';
import type { Bindings } from './bindings/bindings.ts';
import type { BindingUse } from './bindings/unused-bindings.ts';
import { findInputFiles, type InputFile } from './files.ts';
import type { Renderer } from './handlebars/render.ts';
import { isSkippedHelmHook } from './helm-hooks.ts';
import { Budget, LimitError } from './limits.ts';
import { GENERATED_SUFFIX_LENGTH, normalize, objectsOf } from './normalize.ts';
import { readEjson } from './secrets/ejson.ts';
import { refuseEncrypted } from './secrets/sops.ts';
import { checkSize, decode, readBytes, refuseBlank } from './text.ts';
import { checkAlteredKeys } from './yaml/altered-keys.ts';
import { fileSource, parseInParts, type YamlSource } from './yaml/parse.ts';

export interface InputOptions {
  /** Paths of files and folders. `-` means stdin. */
  readonly filenames: readonly string[];
  /** Objects to deploy besides those of the files. They are not rendered. */
  readonly objects?: readonly object[];
  /** What to use in place of new random values. */
  readonly random?: Partial<RandomInputs>;
  /** Merged from left to right. */
  readonly bindings?: readonly Bindings[];
  readonly currentSha?: string;
  /** Searched for partials before the `partials/` folders beside and above a template. */
  readonly partialsDir?: string;
  /** The stream that `-` reads. Defaults to `process.stdin`. */
  readonly stdin?: AsyncIterable<Uint8Array | string>;
}

/** The parts of a render that differ from run to run. */
export interface RandomInputs {
  readonly deploymentId: string;
  /** The names of the objects that have only a `generateName`, in the order of the input. */
  readonly generatedNames: readonly string[];
}

export interface LoadedManifest extends Manifest {
  /** The object as the template rendered it, before it was normalized. Absent for a Secret from an ejson file. */
  readonly rendered?: KubeObject;
}

/** Reads, renders and validates the whole input. Throws one InputError that lists the problems found. */
export async function loadInput(options: InputOptions, warn: Warn): Promise<LoadedManifest[]> {
  if (options.currentSha?.trim() === '')
    throw new InputError('--current-sha is empty. Give it a value, or leave it out.');
  try {
    const manifests = await loadManifests(new Budget(), options, warn);
    if (manifests.length === 0) throw new InputError('The input holds no objects.');
    return withGeneratedNames(manifests, options.random?.generatedNames ?? []);
  } catch (error) {
    throw error instanceof LimitError ? new InputError(error.problems) : error;
  }
}

/** Returns the value of `deployment_id` for a new run. */
export function newDeploymentId(sha: string | undefined): string {
  const random = randomBytes(8).toString('hex');
  return process.env.TASK_ID || (sha === undefined ? random : `${sha.slice(0, 8)}-${random.slice(0, 8)}`);
}

/** Reuses earlier names, as long as each belongs to the `generateName` at its position. */
function withGeneratedNames(manifests: LoadedManifest[], names: readonly string[]): LoadedManifest[] {
  const remaining = [...names];
  return manifests.map((manifest) => {
    const { generatedName } = manifest;
    const earlier = generatedName === undefined ? undefined : remaining.shift();
    const prefixOf = (name = ''): string => name.slice(0, -GENERATED_SUFFIX_LENGTH);
    return earlier && prefixOf(earlier) === prefixOf(generatedName)
      ? { ...manifest, generatedName: earlier }
      : manifest;
  });
}

async function loadManifests(budget: Budget, options: InputOptions, warn: Warn): Promise<LoadedManifest[]> {
  const files = findInputFiles(options.filenames, budget);
  const { render, bindingUse } = await setUpTemplating(files, options, warn, budget);
  // Read every file before parsing any, so that an oversized input fails quickly.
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
    const yaml = format === 'template' && render ? render(path, text) : fileSource(path, text);
    return manifestsIn(file, yaml, warn, budget);
  });
  const perObject = await mapYielding((options.objects ?? []).entries(), ([index, object]) =>
    manifestsOfObject(object, `objects[${index}]`, warn, budget),
  );
  const manifests = [...perFile.flat(), ...perObject.flat()];
  bindingUse?.warnOfUnread(manifests, warn);
  return manifests;
}

/** Sets up bindings and Handlebars. They are imported on demand, so that plain manifests load faster. */
async function setUpTemplating(
  files: readonly InputFile[],
  { bindings = [], currentSha, partialsDir, random }: InputOptions,
  warn: Warn,
  budget: Budget,
): Promise<{ render?: Renderer; bindingUse?: BindingUse }> {
  const hasTemplates = files.some(({ format }) => format === 'template');
  if (!hasTemplates && bindings.length === 0) return {};
  const { readBindings, templateValues } = await import('./bindings/bindings.ts');
  const layers = readBindings(bindings, warn);
  const values = templateValues(layers, currentSha, random?.deploymentId ?? newDeploymentId(currentSha));
  const { BindingUse } = await import('./bindings/unused-bindings.ts');
  const bindingUse = new BindingUse(layers, values);
  if (!hasTemplates) return { bindingUse };
  const { createRenderer } = await import('./handlebars/render.ts');
  return { bindingUse, render: createRenderer({ bindings: values, bindingUse, partialsDir, warn, budget }) };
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
      isSkippedHelmHook(object, warn)
        ? []
        : Object.assign(normalize(object), { rendered: object.body, isPlain: format !== 'template' }),
    ).flat();
  });
  if (!hasObjects) {
    if (format === 'stdin') throw new InputError('stdin holds no objects. Did the command before the pipe fail?');
    warn(`${path} holds no objects.`);
  }
  return parts.flat();
}

/** An object goes the way of a JSON file, so that it gets the same checks and limits, and is never changed. */
async function manifestsOfObject(object: object, path: string, warn: Warn, budget: Budget): Promise<LoadedManifest[]> {
  let json: string;
  try {
    json = asYamlSafeJson(configure({ deterministic: false, circularValue: Error })(object, refuseLossyValue) ?? '');
  } catch (error) {
    throw inputErrorAt(path, `it can't be written as JSON: ${messageOf(error)}`);
  }
  budget.spend('bytes', Buffer.byteLength(json), path);
  const source = { ...fileSource(path, json), locate: (): string => path };
  return manifestsIn({ path, format: 'plain' }, source, warn, budget);
}

/** JSON would turn these into `{}` or null, and the deploy would remove the data that they stand for. */
function refuseLossyValue(key: string, value: unknown): unknown {
  const isLossy =
    value instanceof Map || value instanceof Set || (typeof value === 'number' && !Number.isFinite(value));
  if (isLossy) throw new TypeError(`${key} is a Map, a Set or a number that is not finite.`);
  return value;
}

async function readAll(stream: AsyncIterable<Uint8Array | string>, budget: Budget): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    chunks.push(typeof chunk === 'string' ? Buffer.from(chunk) : chunk);
    size += chunk.length;
    checkSize(size, 'stdin');
  }
  budget.spend('bytes', size, 'stdin');
  return Buffer.concat(chunks);
}
