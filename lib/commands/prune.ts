import { InputError } from '../errors.ts';
import type { Outcome, Preview } from '../events.ts';
import { previewRelease } from '../pipeline/preview-release.ts';
import { runRelease } from '../pipeline/run-release.ts';
import type { Policy } from '../plan/types.ts';
import type { ParsedOptions, PruneOptions } from './options.ts';
import { parseOptions, policyFrom } from './resolve-options.ts';

/** Removes the members that have left the templates, or with `all` the whole release. It deploys nothing. */
export async function prune(given: PruneOptions): Promise<Outcome> {
  const options = parseOptions('prune', given);
  return runRelease(options, policyFrom(options, { mode: modeOf(options) }));
}

/** Returns what `prune` would do. It never writes. */
export async function planPrune(given: PruneOptions): Promise<Preview> {
  const options = parseOptions('prune', given);
  return previewRelease(options, policyFrom(options, { mode: modeOf(options), isPreview: true }));
}

export function modeOf({ filenames, objects, all, runDeleteHooks }: ParsedOptions<'prune'>): Policy['mode'] {
  const hasInput = filenames.length > 0 || objects !== undefined;
  if (all === hasInput) throw new InputError('Give either -f, for what is to stay, or --all.');
  if (runDeleteHooks && !all) throw new InputError('--run-delete-hooks is only for a teardown, with --all.');
  return all ? 'teardown' : 'prune';
}
