import { pinChanges } from '../approval/changes.ts';
import { identifyCluster, SAVED_PLAN_FORMAT, type SavedPlan, writeSavedPlan } from '../approval/saved-plan.ts';
import type { Preview } from '../events.ts';
import { newDeploymentId } from '../input/templating.ts';
import type { Policy } from '../plan/types.ts';
import { isLocked } from '../release/record.ts';
import { validateDeletions } from '../validate/deletions.ts';
import { describePlan, Gates } from './gates.ts';
import { planRelease, type ReleasePlan } from './plan-release.ts';
import type { ManifestSource, Release } from './release.ts';
import { loadAndConnect, type ReleaseOptions } from './run-release.ts';
import { validateRecord } from './take-lock.ts';

/** Loads, connects and plans as a deploy does. In place of applying the plan, it describes it, and saves it to `out`. */
export function previewRelease(options: ReleaseOptions & { readonly out?: string }, policy: Policy): Promise<Preview> {
  const deploymentId = options.savedPlan?.random.deploymentId ?? newDeploymentId(options.currentSha);
  const random = { ...options.savedPlan?.random, deploymentId };
  return loadAndConnect({ ...options, random }, policy, async (release, source) => {
    const { plan, described } = await planAndDescribe(release, source);
    await new Gates(release, options).checkSavedPlan(plan);
    if (options.out !== undefined) writeSavedPlan(options.out, await savedPlanOf(release, plan, deploymentId));
    return described;
  });
}

/** Plans a release, and checks what a deploy would only find out when it got there. */
export async function planAndDescribe(
  release: Release,
  source: ManifestSource,
): Promise<{ plan: ReleasePlan; described: Preview }> {
  const state = await release.prefetcher.readReleaseState();
  const plan = await planRelease(release, await source(state), state);
  const unchecked = await Promise.all([validateRecord(release, plan), validateDeletions(release, plan)]);
  const { record } = plan;
  if (isLocked(record)) release.warn(`${record.lock?.holder} is deploying this release, so the plan will change.`);
  for (const warning of plan.warnings) release.warn(warning);
  const described = await describePlan(release, plan);
  return { plan, described: { ...described, unchecked: [...described.unchecked, ...unchecked.flat()] } };
}

export async function savedPlanOf(release: Release, plan: ReleasePlan, deploymentId: string): Promise<SavedPlan> {
  const { client, policy, redact } = release;
  const { manifests } = plan;
  const [cluster, changes] = await Promise.all([
    identifyCluster(client, policy.release.namespace),
    pinChanges(release, plan, manifests),
  ]);
  const random = { deploymentId, generatedNames: manifests.flatMap(({ generatedName }) => generatedName ?? []) };
  const unchecked = [...plan.unchecked, ...plan.listErrors].map(redact);
  return { format: SAVED_PLAN_FORMAT, cluster, release: policy.release, random, ...changes, unchecked };
}
