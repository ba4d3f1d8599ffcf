import type { Outcome, Preview } from '../events.ts';
import type { DeployOptions, GlobalDeployOptions, ReconcileOptions } from './options.ts';
import { previewRun } from './plan.ts';
import { reconcileOnce } from './reconcile.ts';

/**
 * Renders, validates, applies in phases, verifies and prunes. Whatever stops it before its first write is thrown as a
 * `DavitError`. From then on, failures are in the outcome.
 */
export function deploy(options: DeployOptions): Promise<Outcome> {
  return reconcileOnce({ ...options, mode: 'deploy' });
}

/** Deploys a release of cluster-scoped objects. */
export function globalDeploy(options: GlobalDeployOptions): Promise<Outcome> {
  return reconcileOnce(globalOptions(options));
}

/** What `globalDeploy` would do. It never writes. */
export function planGlobalDeploy(options: GlobalDeployOptions): Promise<Preview> {
  return previewRun(globalOptions(options));
}

function globalOptions(options: GlobalDeployOptions): ReconcileOptions {
  return { ...options, namespace: options.recordNamespace ?? 'kube-system', mode: 'deploy', isGlobal: true };
}
