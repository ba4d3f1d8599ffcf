import type { Outcome, Preview } from '../events.ts';
import { previewRelease } from '../pipeline/preview-release.ts';
import { runRelease } from '../pipeline/run-release.ts';
import type { DeployOptions, GlobalDeployOptions, ParsedOptions } from './options.ts';
import { parseOptions, policyFrom } from './resolve-options.ts';

/**
 * Renders, validates, applies in phases, verifies and prunes. Whatever stops it before its first write is thrown as a
 * `DavitError`. From then on, failures are in the outcome.
 */
export async function deploy(given: DeployOptions): Promise<Outcome> {
  const options = parseOptions('deploy', given);
  return runRelease(options, policyFrom(options, { mode: 'deploy' }));
}

/** Returns what `deploy` would do. It never writes, and needs only the right to read. */
export async function plan(given: DeployOptions): Promise<Preview> {
  const options = parseOptions('deploy', given);
  return previewRelease(options, policyFrom(options, { mode: 'deploy', isPreview: true }));
}

/** Deploys a release of cluster-scoped objects. */
export async function globalDeploy(given: GlobalDeployOptions): Promise<Outcome> {
  const options = parseGlobalOptions(given);
  return runRelease(options, policyFrom(options, { mode: 'deploy', isGlobal: true }));
}

/** Returns what `globalDeploy` would do. It never writes. */
export async function planGlobalDeploy(given: GlobalDeployOptions): Promise<Preview> {
  const options = parseGlobalOptions(given);
  return previewRelease(options, policyFrom(options, { mode: 'deploy', isGlobal: true, isPreview: true }));
}

function parseGlobalOptions(given: GlobalDeployOptions): ParsedOptions<'globalDeploy'> & { namespace: string } {
  const options = parseOptions('globalDeploy', given);
  return { ...options, namespace: options.recordNamespace };
}
