import { GuardError } from '../../errors.ts';
import { isCustomWorkload, rulesOf, runsPods } from '../../kinds/index.ts';
import { identityKey, summarizeObjects } from '../../resource/identity.ts';
import { isTerminating } from '../../resource/object.ts';
import { releaseKey } from '../../resource/ownership-marks.ts';
import type { LiveObject, Resource } from '../../resource/resource.ts';
import type { Snapshot } from '../cluster-state.ts';
import { isLeftOut } from '../desired/filter.ts';
import type { Policy, Removal } from '../types.ts';
import { isSelected } from './candidates.ts';

/** This many removals are allowed however small the release is, unless they include a workload. */
const ALWAYS_ALLOWED_REMOVALS = 5;

/**
 * Throws if the run would prune most of the release. That suggests the wrong folder or namespace, or bindings that
 * disable most templates.
 */
export function refuseMassPrune(removals: readonly Removal[], { members }: Snapshot, policy: Policy): void {
  if (!policy.prune || policy.allowMassPrune || policy.mode === 'teardown' || removals.length === 0) return;
  // A Retirement asks explicitly for its targets to be deleted, so they don't count.
  const retiring = new Set(removals.filter(({ retirement }) => retirement).map(({ id }) => identityKey(id)));
  const isCounted = (live: LiveObject): boolean =>
    isLongLived(live) && isSelected(live, policy) && !retiring.has(identityKey(live.id));
  const size = members.filter(isCounted).length;
  const leaving = removals.filter(isCounted);
  const pruned = leaving.filter(({ fate }) => fate === 'prune');
  const release = `the release ${releaseKey(policy.release)}`;
  const suspects = policy.restores ? 'the revision' : 'the folder, namespace and --release';
  const advice = `Check ${suspects}. If this is intended, pass --allow-mass-prune.`;
  if (leaving.length === size && leaving.some(({ fate }) => fate !== 'retain')) {
    throw new GuardError(
      `The input shares no object with ${release}, which holds ${summarizeObjects(leaving)}.\n${advice}`,
    );
  }
  // The wrong folder is just as wrong with --only, so what that leaves out counts too.
  const dropped = pruned.length > 0 ? [...pruned, ...leaving.filter((removal) => isLeftOut(removal, policy))] : [];
  if (dropped.length > size / 2 && (dropped.length > ALWAYS_ALLOWED_REMOVALS || dropped.some(isWorkload))) {
    const others = dropped.length > pruned.length ? ` (the input lacks ${dropped.length})` : '';
    const share = `${pruned.length} of the ${size} objects${others}`;
    throw new GuardError(`This would prune ${share} of ${release}: ${summarizeObjects(pruned)}.\n${advice}`);
  }
}

/**
 * Throws if a prune-only run's input is not deployed yet. After a rename, it would delete the old object before the new
 * one exists.
 */
export function refuseUndeployedInput(
  resources: readonly Resource[],
  existing: ReadonlyMap<string, LiveObject>,
  policy: Policy,
): void {
  if (policy.mode !== 'prune' || policy.allowMissing) return;
  const longLived = resources.filter(({ body, isGenerated }) => !isGenerated && rulesOf(body).task === undefined);
  const isMissing = ({ id }: Resource): boolean => {
    const live = existing.get(identityKey(id));
    return live === undefined || isTerminating(live.object);
  };
  const missing = longLived.filter(isMissing);
  if (missing.length === 0) return;
  throw new GuardError(
    `The input has objects that are not in the cluster: ${summarizeObjects(missing)}.\n` +
      'Pruning now could remove what they replace. Deploy first, or pass --allow-missing.',
  );
}

/**
 * Returns false for tasks and generated objects. Deploys replace them routinely, so they say nothing about the input.
 */
function isLongLived({ object }: LiveObject): boolean {
  return rulesOf(object).task === undefined && object.metadata.generateName === undefined;
}

function isWorkload({ id, object }: LiveObject): boolean {
  return isCustomWorkload(object) || (runsPods(id) && id.kind !== 'PodTemplate');
}
