import { GuardError } from '../../errors.ts';
import { isAutoscaler, targetOfAutoscaler } from '../../kinds/horizontal-pod-autoscaler.ts';
import type { Discovery } from '../../resource/discovery.ts';
import { identityKey, kindKey, nameOf } from '../../resource/identity.ts';
import { type KubeObject, valueAt } from '../../resource/object.ts';
import { type ApiErrorText, mentions, reasonOfAdmission } from '../apply/prerequisites.ts';
import type { Policy, Removal, Step } from '../types.ts';
import { isNamedBy } from './consent.ts';

/** Gives each removal that has to go before its successor is written the phase at whose start it goes. */
export function withEarlyRemovals(removals: readonly Removal[], steps: readonly Step[], policy: Policy): Removal[] {
  return removals.map((removal) => {
    const { id, fate, reason, phase } = removal;
    const isAskedFor = isNamedBy(policy.pruneFirst, id);
    if (isAskedFor && fate !== 'prune') throw new GuardError(`--prune-first can't delete ${nameOf(id)}: ${reason}.`);
    const rival =
      fate === 'prune' && isAutoscaler(removal) ? steps.find((step) => scalesSameWorkload(step, removal)) : undefined;
    if (rival === undefined && !isAskedFor) return removal;
    const changed = steps.filter(({ action }) => action !== 'none');
    const successor =
      rival ?? changed.find((step) => kindKey(step.id) === kindKey(id)) ?? changed.find((step) => step.phase >= phase);
    if (successor === undefined) return removal;
    return {
      ...removal,
      earlyPhase: successor.phase,
      reason: [`before ${nameOf(successor.id)} is written`, reason].filter(Boolean).join('; '),
    };
  });
}

/** The removals that are done once this phase has been opened. */
export function prunedBy(phase: number, removals: readonly Removal[]): Removal[] {
  return removals.filter(({ earlyPhase }) => earlyPhase !== undefined && earlyPhase <= phase);
}

export function unusedPruneFirstWarnings(removals: readonly Removal[], { pruneFirst }: Policy): string[] {
  const unused = pruneFirst.filter((blocker) => !removals.some(({ id }) => isNamedBy([blocker], id)));
  return unused.map((blocker) => `--prune-first ${blocker} has no effect, since no such member is leaving.`);
}

/**
 * In a cluster without a metrics API, no autoscaler becomes active. One that only takes another's place is no worse than
 * that one was, so it isn't waited for.
 */
export function withoutHopelessWaits(
  steps: readonly Step[],
  removals: readonly Removal[],
  { kinds }: Discovery,
): readonly Step[] {
  const swapped = removals.filter(({ earlyPhase }) => earlyPhase !== undefined);
  if (swapped.length === 0 || [...kinds.keys()].some((kind) => kind.endsWith('metrics.k8s.io'))) return steps;
  return steps.map((step) =>
    swapped.some((old) => scalesSameWorkload(step, old)) ? { ...step, waitUntil: 'never' } : step,
  );
}

/** Two autoscalers of one workload disable each other. */
function scalesSameWorkload(step: Step, removal: Removal): boolean {
  return [step, removal].every(isAutoscaler) && targetOfAutoscaler(step.body) === targetOfAutoscaler(removal.object);
}

/** The leaving members that may hold what `step` was refused: a node port, a host name, or a place in a quota. */
export function possibleBlockersOf(step: Step, refusal: ApiErrorText, removals: readonly Removal[]): Removal[] {
  const { message } = refusal;
  const reason = reasonOfAdmission(refusal);
  const isAboutUniqueness = reason !== undefined || /already (been )?allocated/.test(message);
  const wanted = new Set(uniqueValuesOf(step.body));
  return removals.filter(({ id, object, fate, earlyPhase }) => {
    if (fate !== 'prune' || identityKey(id) === identityKey(step.id)) return false;
    const isSameKind = kindKey(id) === kindKey(step.id);
    if (/exceeded quota/.test(message))
      return id.namespace === step.id.namespace && (isSameKind || earlyPhase !== undefined);
    if (!isAboutUniqueness || !(isSameKind || earlyPhase !== undefined)) return false;
    // The user knows of a conflict that davit can't see.
    if (earlyPhase !== undefined && earlyPhase <= step.phase && isSameKind) return true;
    return mentions(reason ?? '', id.name) || uniqueValuesOf(object).some((value) => wanted.has(value));
  });
}

function uniqueValuesOf(object: KubeObject): unknown[] {
  const fieldOfEach = (list: string, field: string): unknown[] =>
    [valueAt(object, 'spec', list)].flat().map((item) => valueAt(item, field));
  const own = ['clusterIP', 'healthCheckNodePort', 'host', 'hostnames'].flatMap((field) =>
    valueAt(object, 'spec', field),
  );
  return [...fieldOfEach('ports', 'nodePort'), ...fieldOfEach('rules', 'host'), ...own].filter(
    (value) => value && value !== 'None',
  );
}
