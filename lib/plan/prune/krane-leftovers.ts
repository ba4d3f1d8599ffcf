import { identityKey, summarizeObjects } from '../../resource/identity.ts';
import { controllerOf, type StoredObject } from '../../resource/object.ts';
import { releaseOf } from '../../resource/ownership-marks.ts';
import type { LiveObject } from '../../resource/resource.ts';
import type { InputObject, Step } from '../types.ts';

/** Checks whether the run adopts an object that was applied with kubectl, as krane does. */
export function takesOverFromKrane(steps: readonly Step[]): boolean {
  return steps.some(({ action, live }) => action === 'adopt' && isAppliedByKubectl(live));
}

/**
 * Warns about objects that krane would have pruned. krane prunes everything that kubectl applied in a namespace, while
 * davit prunes only its members.
 */
export function kraneLeftoverWarnings(contents: readonly LiveObject[], wanted: readonly InputObject[]): string[] {
  const known = new Set(wanted.map(({ id }) => identityKey(id)));
  const kraneLeftovers = contents.filter(
    (live) =>
      isAppliedByKubectl(live.object) &&
      !known.has(identityKey(live.id)) &&
      !releaseOf(live) &&
      !controllerOf(live.object),
  );
  if (kraneLeftovers.length === 0) return [];
  return [`krane would have pruned these, and davit leaves them alone: ${summarizeObjects(kraneLeftovers, 50)}.`];
}

function isAppliedByKubectl(object: StoredObject | undefined): boolean {
  return object?.metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'] !== undefined;
}
