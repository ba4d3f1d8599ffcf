import { readSavedPlan } from '../approval/saved-plan.ts';
import type { Outcome, Preview } from '../events.ts';
import type { GateOptions } from '../pipeline/gates.ts';
import { previewRelease } from '../pipeline/preview-release.ts';
import { runRelease } from '../pipeline/run-release.ts';
import type { DeployOptions, GlobalDeployOptions, ParsedOptions, PlanOptions } from './options.ts';
import { parseOptions, policyFrom } from './resolve-options.ts';

/**
 * Renders, validates, applies in phases, verifies and prunes. Whatever stops it before its first write is thrown as a
 * `DavitError`. From then on, failures are in the outcome.
 */
export async function deploy(given: DeployOptions): Promise<Outcome> {
  const options = parseOptions('deploy', given);
  return runRelease(withSavedPlan(options), policyFrom(options, { mode: 'deploy' }));
}

/** Returns what `deploy` would do. It never writes, and needs only the right to read. */
export async function plan(given: PlanOptions): Promise<Preview> {
  const options = parseOptions('plan', given);
  return previewRelease(withSavedPlan(options), policyFrom(options, { mode: 'deploy', isPreview: true }));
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

function withSavedPlan<Options extends ParsedOptions<'deploy'>>(options: Options): Options & GateOptions {
  const path = options.plan;
  return { ...options, savedPlan: path === undefined ? undefined : { ...readSavedPlan(path), path } };
}
