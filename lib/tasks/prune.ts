import type { Outcome } from '../events.ts';
import type { PruneOptions } from './options.ts';
import { reconcile } from './reconcile.ts';

/** Removes the members that have left the templates, and writes none of those that are in them. */
export function prune(options: PruneOptions): Promise<Outcome> {
  return reconcile({ ...options, pruneOnly: true, prune: true });
}
