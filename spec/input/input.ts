import type { InputOptions } from '../../lib/input/load.ts';
import type { LoadedManifest } from '../../lib/input/manifests.ts';
import type { Fields } from '../../lib/resource/object.ts';
import { folderWith } from '../support/files.ts';

export type Files = Record<string, string | Buffer>;

export interface Loaded {
  manifests: LoadedManifest[];
  names: (string | undefined)[];
  warnings: string[];
}

export function object(name: string): string {
  return `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n`;
}

function isInputError(error: unknown): error is Error {
  return error instanceof Error && error.name === 'InputError';
}

/** Loads a folder of these files. Paths in sources, warnings and errors are made relative to it. */
export async function load(files: Files, options: Partial<InputOptions> = {}): Promise<Loaded> {
  // Mocha may require this file, while the loader imports its templates. Both must share one InputError class.
  const { loadOffline } = await import('../../lib/input/load.ts');
  const folder = folderWith(files);
  const relative = (text: string): string => text.replaceAll(`${folder}/`, '');
  const filenames = (options.filenames ?? ['.']).map((path) => (path === '-' ? path : `${folder}/${path}`));
  const partialsDir = options.partialsDir && `${folder}/${options.partialsDir}`;
  const warnings: string[] = [];
  try {
    const found = await loadOffline({ ...options, filenames, partialsDir }, (text) => warnings.push(relative(text)));
    const manifests = found.map((manifest) => ({ ...manifest, source: relative(manifest.source) }));
    return { manifests, names: manifests.map(({ body }) => body.metadata.name), warnings };
  } catch (error) {
    throw isInputError(error) ? Object.assign(error, { message: relative(error.message) }) : error;
  }
}

/** Renders `template` as the first lines of an object in `t.yaml.hbs`, and returns the fields that it adds. */
export async function fieldsOf(template: string, values: Fields = {}, files: Files = {}): Promise<Fields> {
  const { manifests } = await load({ 't.yaml.hbs': `${template}\n${object('t')}`, ...files }, { bindings: [values] });
  const {
    apiVersion: _apiVersion,
    kind: _kind,
    metadata: _metadata,
    ...fields
  }: Fields = { ...manifests[0]?.rendered };
  return fields;
}

/** Returns the message of the InputError that `attempt` rejects with. */
export async function errorMessage(attempt: Promise<unknown>): Promise<string> {
  try {
    await attempt;
  } catch (error) {
    if (isInputError(error)) return error.message;
    throw error;
  }
  throw new Error('The input was accepted.');
}
