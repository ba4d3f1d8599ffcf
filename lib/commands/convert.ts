import type { ConversionResult } from '../convert/folder.ts';
import type { ConvertOptions } from './options.ts';
import { parseOptions } from './resolve-options.ts';

export type { ConversionResult };

/** Writes Handlebars templates that render the same objects as a folder of krane's ERB. It never runs the Ruby. */
export async function convert(given: ConvertOptions): Promise<ConversionResult> {
  const { folder, out, onEvent } = parseOptions('convert', given);
  // The Ruby parser is large, so a program that only deploys never loads it.
  const { convertFolder } = await import('../convert/folder.ts');
  return convertFolder(folder, out, (message) => onEvent?.({ type: 'warning', message, release: '' }));
}
