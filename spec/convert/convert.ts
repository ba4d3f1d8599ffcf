import { join } from 'node:path';
import type { ConversionResult } from '../../lib/commands/convert.ts';
import { folderWith } from '../support/files.ts';

export interface Converted extends ConversionResult {
  root: string;
  out: string;
  warnings: string[];
}

export const HEAD = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: t}\n';

/** Converts the folder `in` of these files to the folder `out` beside it. */
export async function converted(files: Record<string, string | Buffer>, root = folderWith(files)): Promise<Converted> {
  const { convert } = await import('../../lib/commands/convert.ts');
  const warnings: string[] = [];
  const out = join(root, 'out');
  const onEvent = (event: { type: string; message?: string }): void => void warnings.push(event.message ?? '');
  return { ...(await convert({ folder: join(root, 'in'), out, onEvent })), root, out, warnings };
}

/** Converts `erb` as the first lines of an object, renders the result, and returns the fields that it adds. */
export async function fieldsAfterConverting(
  erb: string,
  bindings: Record<string, unknown>,
  files = {},
): Promise<unknown> {
  const { render } = await import('../../lib/commands/render.ts');
  const { out } = await converted({ 'in/t.yaml.erb': `${erb}\n${HEAD}`, ...files });
  const { objects } = await render({ filenames: [out], bindings: [bindings], currentSha: '0123456789abcdef' });
  const { apiVersion: _apiVersion, kind: _kind, metadata: _metadata, ...fields } = { ...objects[0] };
  return fields;
}
