import { isDeepStrictEqual } from 'node:util';
import type { Client } from '../kube/client.ts';
import { exactObject } from '../ownership/exact-object.ts';
import { hasSameOwners } from '../ownership/managed-fields.ts';
import { UNCHANGED } from '../plan/apply/action.ts';
import {
  type ConfigChange,
  type ConfigWrite,
  configWritesIn,
  refuseDroppedKeys,
  withRestartsFor,
} from '../plan/apply/config-restarts.ts';
import type { ClusterState } from '../plan/cluster-state.ts';
import type { Policy, Step } from '../plan/types.ts';
import { identityKey } from '../resource/identity.ts';
import { isSecret, type KubeObject } from '../resource/object.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import type { DryRuns } from './dry-runs.ts';

// Three things that a plan depends on can only be learnt from the server: whether an object is new, whether a template
// that seems to differ from its object really does, and which values of a ConfigMap or Secret change.

/**
 * Dry-runs the proposed writes concurrently, and returns the `identityKey` of each object that turns out to be new.
 * Those need not be looked up by name. `dryRuns` keeps the results, which validation reuses.
 */
export async function findNewObjects(
  dryRuns: DryRuns,
  steps: readonly Step[],
  { snapshot }: ClusterState,
  { skipValidation, isPreview }: Policy,
): Promise<string[]> {
  const writes = skipValidation ? [] : steps.filter(({ action }) => action !== 'none');
  const configs = new Set(configWritesIn(steps, snapshot.members).map(({ step }) => step));
  const results = await mapConcurrently(writes, async (step) => {
    const isCompared = step.live !== undefined && (isPreview || step.mayBeUnchanged === true || configs.has(step));
    const result = await dryRuns.resultOf(step, { inFull: isCompared });
    // An object that exists only in a dry run has never been stored, and so has no resourceVersion.
    return result !== undefined && !result.metadata.resourceVersion ? [identityKey(step.id)] : [];
  });
  return results.flat();
}

/** Returns the final steps: without the writes that would change nothing, and with the restarts for changed config. */
export async function finalSteps(
  client: Client,
  dryRuns: DryRuns,
  proposed: readonly Step[],
  { snapshot }: ClusterState,
  policy: Policy,
): Promise<readonly Step[]> {
  const possiblyUnchanged = proposed.filter(({ mayBeUnchanged }) => mayBeUnchanged);
  const noOps = await mapConcurrently(possiblyUnchanged, async (step) =>
    (await changesNothing(dryRuns, step)) ? [step] : [],
  );
  const unchanged = new Set(noOps.flat());
  const steps = proposed.map((step) => (unchanged.has(step) ? { ...step, ...UNCHANGED, note: undefined } : step));

  const configWrites = configWritesIn(steps, snapshot.members, policy);
  const changes = await mapConcurrently(configWrites, (write) => configChangeOf(client, dryRuns, write));
  refuseDroppedKeys(changes);
  return changes.length === 0 ? steps : withRestartsFor(changes, steps, Date.now());
}

async function changesNothing(dryRuns: DryRuns, step: Step): Promise<boolean> {
  const result = await dryRuns.resultOf(step, { inFull: true });
  if (result === undefined || step.live === undefined) return false;
  const { metadata: _metadata, status: _status, ...content } = step.live;
  const isSame = Object.keys(content).every((key) => isDeepStrictEqual(result[key], content[key]));
  // If only metadata was listed, a change still shows in managedFields, because davit would take over the field.
  return isSame && hasSameOwners(result, step.live);
}

/** Returns a ConfigMap or Secret before and after its write. It prefers the dry run, as a webhook may change values. */
async function configChangeOf(client: Client, dryRuns: DryRuns, write: ConfigWrite): Promise<ConfigChange> {
  const { step } = write;
  if (step.live === undefined) return { ...write, before: undefined, after: step.body };
  const isUpdate = step.write === 'apply' || step.write === 'put';
  const [before, result] = await Promise.all([
    // Secrets are listed in full, and ConfigMaps with their metadata alone.
    isSecret(step.body) ? step.live : client.get(step),
    isUpdate ? dryRuns.resultOf(step, { inFull: true }) : undefined,
  ]);
  const expected = (): KubeObject => (step.write === 'apply' && before ? exactObject(step, before) : step.body);
  return { ...write, before, after: result ?? expected() };
}
