import type { Outcome, Preview } from '../events.ts';
import { checkedOptions } from './validate-options.ts';
import type { DeployOptions, GlobalDeployOptions, ReconcileOptions } from './options.ts';
import { previewRun } from './plan.ts';
import { reconcileOnce } from '../pipeline/run-release.ts';

/**
 * Renders, validates, applies in phases, verifies and prunes. Whatever stops it before its first write is thrown as a
 * `DavitError`. From then on, failures are in the outcome.
 */
export async function deploy(options: DeployOptions): Promise<Outcome> {
  return reconcileOnce({ ...checkedOptions('deploy', options), mode: 'deploy' });
}

/** Deploys a release of cluster-scoped objects. */
export async function globalDeploy(options: GlobalDeployOptions): Promise<Outcome> {
  return reconcileOnce(globalOptions(options));
}

/** What `globalDeploy` would do. It never writes. */
export async function planGlobalDeploy(options: GlobalDeployOptions): Promise<Preview> {
  return previewRun(globalOptions(options));
}

function globalOptions(given: GlobalDeployOptions): ReconcileOptions {
  const options = checkedOptions('globalDeploy', given);
  return { ...options, namespace: options.recordNamespace ?? 'kube-system', mode: 'deploy', isGlobal: true };
}
