import { GuardError } from '../../errors.ts';
import { isAutoscaler, targetOfAutoscaler } from '../../kinds/horizontal-pod-autoscaler.ts';
import type { Discovery } from '../../resource/discovery.ts';
import { identityKey, kindKey, nameOf } from '../../resource/identity.ts';
import { type KubeObject, valueAt } from '../../resource/object.ts';
import { type ApiErrorText, mentions, reasonOfAdmission } from '../apply/prerequisites.ts';
import type { Policy, Removal, Step } from '../types.ts';
import { isNamedBy } from './consent.ts';

/**
 * Sets `earlyPhase` on each removal that must happen before its successor is written: those named by --prune-first, and
 * autoscalers that are being replaced.
 */
export function withEarlyRemovals(removals: readonly Removal[], steps: readonly Step[], policy: Policy): Removal[] {
  return removals.map((removal) => {
    const { id, fate, reason, phase } = removal;
    const isRequested = isNamedBy(policy.pruneFirst, id);
    if (isRequested && fate !== 'prune') throw new GuardError(`--prune-first can't delete ${nameOf(id)}: ${reason}.`);
    const newAutoscaler =
      fate === 'prune' && isAutoscaler(removal) ? steps.find((step) => scalesSameWorkload(step, removal)) : undefined;
    if (newAutoscaler === undefined && !isRequested) return removal;
    const changed = steps.filter(({ action }) => action !== 'none');
    const successor =
      newAutoscaler ??
      changed.find((step) => kindKey(step.id) === kindKey(id)) ??
      changed.find((step) => step.phase >= phase);
    if (successor === undefined) return removal;
    return {
      ...removal,
      earlyPhase: successor.phase,
      reason: [`before ${nameOf(successor.id)} is written`, reason].filter(Boolean).join('; '),
    };
  });
}

/** Returns the removals that are done by the start of this phase. */
export function prunedBy(phase: number, removals: readonly Removal[]): Removal[] {
  return removals.filter(({ earlyPhase }) => earlyPhase !== undefined && earlyPhase <= phase);
}

export function unusedPruneFirstWarnings(removals: readonly Removal[], { pruneFirst }: Policy): string[] {
  const unused = pruneFirst.filter((blocker) => !removals.some(({ id }) => isNamedBy([blocker], id)));
  return unused.map((blocker) => `--prune-first ${blocker} has no effect, since no such member is leaving.`);
}

/**
 * Skips the wait for a replacement autoscaler if the cluster has no metrics API. No autoscaler becomes active there, so
 * the new one is no worse than the old one.
 */
export function withoutUnsatisfiableWaits(
  steps: readonly Step[],
  removals: readonly Removal[],
  { kinds }: Discovery,
): readonly Step[] {
  const prunedEarly = removals.filter(({ earlyPhase }) => earlyPhase !== undefined);
  if (prunedEarly.length === 0 || [...kinds.keys()].some((kind) => kind.endsWith('metrics.k8s.io'))) return steps;
  return steps.map((step) =>
    prunedEarly.some((old) => scalesSameWorkload(step, old)) ? { ...step, waitUntil: 'never' } : step,
  );
}

/**
 * Returns the leaving members that may have caused the rejection of `step`, by holding a node port, a host name or
 * quota.
 */
export function possibleBlockersOf(step: Step, error: ApiErrorText, removals: readonly Removal[]): Removal[] {
  const { message } = error;
  const reason = reasonOfAdmission(error);
  const isAboutUniqueness = reason !== undefined || /already (been )?allocated/.test(message);
  const wanted = new Set(uniqueValuesOf(step.body));
  return removals.filter(({ id, object, fate, earlyPhase }) => {
    if (fate !== 'prune' || identityKey(id) === identityKey(step.id)) return false;
    const isSameKind = kindKey(id) === kindKey(step.id);
    if (/exceeded quota/.test(message))
      return id.namespace === step.id.namespace && (isSameKind || earlyPhase !== undefined);
    if (!isAboutUniqueness || !(isSameKind || earlyPhase !== undefined)) return false;
    // Trust --prune-first: the user may know of a conflict that davit can't detect.
    if (earlyPhase !== undefined && earlyPhase <= step.phase && isSameKind) return true;
    return mentions(reason ?? '', id.name) || uniqueValuesOf(object).some((value) => wanted.has(value));
  });
}

/** Checks whether both are autoscalers of the same workload, in which case they disable each other. */
function scalesSameWorkload(step: Step, removal: Removal): boolean {
  return [step, removal].every(isAutoscaler) && targetOfAutoscaler(step.body) === targetOfAutoscaler(removal.object);
}

/** Returns the node ports, cluster IPs and host names of an object, which no other object may share. */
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
