import type { Outcome } from '../events.ts';
import type { DeployOptions } from './options.ts';
import { reconcile } from './reconcile.ts';

/**
 * Renders, validates, applies in phases, verifies and prunes. Whatever stops it before its first write is thrown as a
 * `DavitError`. From then on, failures are in the outcome.
 */
export function deploy(options: DeployOptions): Promise<Outcome> {
  return reconcile({ ...options, pruneOnly: false });
}
