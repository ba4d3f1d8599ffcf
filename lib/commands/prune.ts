import { InputError } from '../errors.ts';
import type { Outcome, Preview } from '../events.ts';
import { checkedOptions } from './validate-options.ts';
import type { PruneOptions, ReconcileOptions } from './options.ts';
import { previewRun } from './plan.ts';
import { reconcileOnce } from '../pipeline/run-release.ts';

/** Removes the members that have left the templates, or with `all` the whole release. It deploys nothing. */
export async function prune(options: PruneOptions): Promise<Outcome> {
  return reconcileOnce(reconcileOptions(options));
}

/** What `prune` would do. It never writes. */
export async function planPrune(options: PruneOptions): Promise<Preview> {
  return previewRun(reconcileOptions(options));
}

function reconcileOptions(given: PruneOptions): ReconcileOptions {
  const options = checkedOptions('prune', given);
  const { filenames = [], all = false } = options;
  if (all === filenames.length > 0) throw new InputError('Give either -f, for what is to stay, or --all.');
  return { ...options, filenames, mode: all ? 'teardown' : 'prune', prune: true };
}
