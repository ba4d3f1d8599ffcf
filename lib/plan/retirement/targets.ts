import { ClusterError, inputErrorAt } from '../../errors.ts';
import { isCustom } from '../../kinds/index.ts';
import { type Discovery, preferredApis } from '../../resource/discovery.ts';
import { type ApiResource, kindKey, nameOf, parseKindKey, summarizeObjects } from '../../resource/identity.ts';
import { controllerOf, type Labels, matchesLabels, satisfiesPatch } from '../../resource/object.ts';
import { isMember, releaseOf } from '../../resource/ownership-marks.ts';
import {
  isReleaseStorage,
  type LiveObject,
  type Manifest,
  manifestError,
  type RetirementSpec,
} from '../../resource/resource.ts';
import { type Lookup, lookupKey, type LookupResults } from '../cluster-state.ts';
import { belongsToOtherSelector, explainOutOfScope, isInScope } from '../desired/scope.ts';
import type { Candidate, Policy, Removal, Retirement } from '../types.ts';

/** Resolves a Retirement's kinds into lookups. `defined` has the kinds that the input's own CRDs are about to add. */
export function resolveRetirement(
  manifest: Manifest,
  spec: RetirementSpec,
  { discovery, defined }: { discovery: Discovery; defined: readonly ApiResource[] },
  policy: Policy,
): Retirement {
  const served = preferredApis(discovery);
  const lookupsOf = (
    key: string,
    selector: Labels,
    apis: readonly ApiResource[],
  ): (Lookup & { about: 'objects' })[] => {
    const named = parseKindKey(key);
    // A built-in kind may be written without its group, as in `Deployment`.
    const api = apis.find((one) => kindKey(one) === key) ?? apis.find((one) => one.kind === key && !isCustom(one));
    if (api === undefined && (!isCustom(named) || discovery.staleGroups.has(named.group))) {
      throw manifestError(manifest, `the server has no kind ${key}. Write a custom kind as Kind.group.`);
    }
    const namespace = manifest.body.metadata.namespace || policy.release.namespace;
    return api ? [{ about: 'objects', api, namespace: api.namespaced ? namespace : '', selector }] : [];
  };
  const targetLists = spec.targets.kinds.flatMap((key) => lookupsOf(key, spec.targets.selector, served));
  const outside = targetLists.find(({ namespace }) => !isInScope(namespace, policy));
  if (outside) throw manifestError(manifest, `its targets are ${explainOutOfScope(outside.namespace, policy)}`);
  const [successorList] = spec.when ? lookupsOf(spec.when.kind, {}, [...defined, ...served]) : [];
  const absentKinds = spec.targets.kinds.filter((key) => lookupsOf(key, {}, served).length === 0);
  return {
    ...spec,
    absentKinds,
    belongsToOtherSelector: belongsToOtherSelector(manifest, policy),
    name: manifest.body.metadata.name ?? '',
    labels: manifest.body.metadata.labels,
    source: manifest.source,
    targetLists,
    successorList,
  };
}

/** Checks whether an object matches a Retirement. Records, and objects of a controller or another release, never do. */
export function isTarget(live: LiveObject, { targets }: Retirement, { release }: Policy): boolean {
  const isNamed = targets.names?.includes(live.id.name) ?? true;
  const isOffLimits =
    controllerOf(live.object) || isReleaseStorage(live.id) || (releaseOf(live) && !isMember(live, release));
  return isNamed && matchesLabels(live.object.metadata.labels, targets.selector) && !isOffLimits;
}

/**
 * Returns the targets of all Retirements, except those that pass `isWanted`. Throws if two Retirements share a target.
 */
export function targetsOf(
  retirements: readonly Retirement[],
  lookupResults: LookupResults,
  isWanted: (live: LiveObject) => boolean,
  policy: Policy,
): Candidate[] {
  const targets = new Map<string, Candidate>();
  for (const retirement of retirements) {
    const results = retirement.targetLists.flatMap((list) => lookupResults.get(lookupKey(list)) ?? []);
    const [failure] = results.flatMap(({ failures }) => failures);
    // Without the list, a leaving member would be pruned at once instead of waiting for its successor.
    if (failure)
      throw new ClusterError(`${retirement.source}: can't list the targets of ${retirement.name}: ${failure}`);
    for (const live of results.flatMap(({ objects }) => objects)) {
      if (!isTarget(live, retirement, policy) || isWanted(live)) continue;
      const earlier = targets.get(live.object.metadata.uid)?.retirement;
      if (earlier && earlier !== retirement) {
        throw inputErrorAt(
          retirement.source,
          `${nameOf(live.id)} is also a target of ${earlier.name}. Narrow one of the two.`,
        );
      }
      targets.set(live.object.metadata.uid, { ...live, retirement });
    }
  }
  return [...targets.values()];
}

/**
 * Throws if a Retirement names an unknown kind while its selector matches a leaving custom resource, which suggests a
 * typo. Otherwise an unknown kind is allowed, since it may have been uninstalled after the migration.
 */
export function refuseMistypedKinds(
  retirements: readonly Retirement[],
  leaving: readonly LiveObject[],
  policy: Policy,
): void {
  for (const retirement of retirements.filter(({ absentKinds }) => absentKinds.length > 0)) {
    const likelyTarget = leaving.find((live) => isCustom(live.id) && isTarget(live, retirement, policy));
    if (likelyTarget === undefined) continue;
    const problem = `the server has no kind ${retirement.absentKinds.join(' or ')}`;
    const consequence = `${nameOf(likelyTarget.id)} would be pruned at once`;
    throw inputErrorAt(retirement.source, `${problem}, and ${consequence}. Did you mean ${kindKey(likelyTarget.id)}?`);
  }
}

/** Returns warnings about unknown target kinds, and about retained targets that don't get their `prepare` patch. */
export function retirementWarnings(retirements: readonly Retirement[], removals: readonly Removal[]): string[] {
  const skipped = removals.filter((removal) => removal.fate === 'retain' && !isPrepared(removal));
  return [
    ...retirements.flatMap(({ source, absentKinds }) =>
      absentKinds.map((kind) => `${source}: the server has no kind ${kind} to retire.`),
    ),
    ...(skipped.length > 0
      ? [`These targets are retained, so they don't get their prepare patch: ${summarizeObjects(skipped)}.`]
      : []),
  ];
}

/** Checks whether a target already has its Retirement's `prepare` patch, or needs none. */
export function isPrepared({ retirement, object }: Candidate): boolean {
  return satisfiesPatch(object, retirement?.prepare ?? {});
}

/** Returns the targets that will be deleted, now or later, and that still need their `prepare` patch. */
export function targetsNeedingPatch(removals: readonly Removal[]): Removal[] {
  return removals.filter((removal) => ['prune', 'waiting'].includes(removal.fate) && !isPrepared(removal));
}
