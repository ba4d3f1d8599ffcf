import { GuardError } from '../../errors.ts';
import { isCustomWorkload, rulesOf, runsPods } from '../../kinds/index.ts';
import { identityKey, sample } from '../../resource/identity.ts';
import { isTerminating } from '../../resource/object.ts';
import { releaseKey } from '../../resource/ownership-marks.ts';
import type { LiveObject, Resource } from '../../resource/resource.ts';
import type { Snapshot } from '../cluster-state.ts';
import type { Policy, Removal } from '../types.ts';
import { isConcerned } from './candidates.ts';

/** Up to this many removals are ordinary, however small the release, unless a workload is among them. */
const ORDINARY_REMOVALS = 5;

/** Tasks and generated objects come and go with every deploy, so they say nothing about the input. */
function isLasting({ object }: LiveObject): boolean {
  return rulesOf(object).task === undefined && object.metadata.generateName === undefined;
}

function isWorkload({ id, object }: LiveObject): boolean {
  return isCustomWorkload(object) || (runsPods(id) && id.kind !== 'PodTemplate');
}

/** Catches the wrong folder, the wrong namespace, and bindings that switch most templates off. */
export function refuseMassPrune(removals: readonly Removal[], { members }: Snapshot, policy: Policy): void {
  if (!policy.prune || policy.allowMassPrune || policy.mode === 'teardown' || removals.length === 0) return;
  // A Retirement says in so many words that its targets are to go.
  const retiring = new Set(removals.filter(({ retirement }) => retirement).map(({ id }) => identityKey(id)));
  const counts = (live: LiveObject): boolean =>
    isLasting(live) && isConcerned(live, policy) && !retiring.has(identityKey(live.id));
  const size = members.filter(counts).length;
  const leaving = removals.filter(counts);
  const going = leaving.filter(({ fate }) => fate === 'prune');
  const release = `the release ${releaseKey(policy.release)}`;
  const advice = 'Check the folder, namespace and --release. If this is intended, pass --allow-mass-prune.';
  if (leaving.length === size && leaving.some(({ fate }) => fate !== 'retain')) {
    throw new GuardError(`The input shares no object with ${release}, which holds ${sample(leaving)}.\n${advice}`);
  }
  if (going.length > size / 2 && (going.length > ORDINARY_REMOVALS || going.some(isWorkload))) {
    const share = `${going.length} of the ${size} objects`;
    throw new GuardError(`This would prune ${share} of ${release}: ${sample(going)}.\n${advice}`);
  }
}

/** After a rename, a prune-only run would delete the old object while the new one doesn't exist. */
export function refuseMissing(
  resources: readonly Resource[],
  existing: ReadonlyMap<string, LiveObject>,
  policy: Policy,
): void {
  if (policy.mode !== 'prune' || policy.allowMissing) return;
  const lasting = resources.filter(({ body, isGenerated }) => !isGenerated && rulesOf(body).task === undefined);
  const isMissing = ({ id }: Resource): boolean => {
    const live = existing.get(identityKey(id));
    return live === undefined || isTerminating(live.object);
  };
  const missing = lasting.filter(isMissing);
  if (missing.length === 0) return;
  throw new GuardError(
    `The input has objects that are not in the cluster: ${sample(missing)}.\n` +
      'Pruning now could remove what they replace. Deploy first, or pass --allow-missing.',
  );
}
