import { ClusterError, InputError, mapReportingAll } from '../../errors.ts';
import { apisDefinedBy } from '../../kinds/custom-resource-definition.ts';
import type { Discovery } from '../../resource/discovery.ts';
import { isHook } from '../../resource/hooks.ts';
import { isNamespace, scopeKey, summarizeObjects } from '../../resource/identity.ts';
import type { Manifest, Resource } from '../../resource/resource.ts';
import { groupBy } from '../../util/group-by.ts';
import type { ClusterState } from '../cluster-state.ts';
import { resolveRetirement } from '../retirement/targets.ts';
import type { DesiredState, Policy, Step } from '../types.ts';
import { filterableOf, hasFilter, isLeftOut } from './filter.ts';
import { resolveManifests } from './resolve-kinds.ts';
import { possibleIdentitiesOf, selectManifests } from './scope.ts';

/** Selects the manifests for this run and resolves their kinds against the cluster's discovery. */
export function desiredStateOf(
  manifests: readonly Manifest[],
  discovery: Discovery,
  policy: Policy,
  stepsOfNeeds: readonly Step[] = [],
): DesiredState {
  const byRole = groupBy(manifests, ({ body }) => isHook(body));
  const hookTemplates = byRole.get(true) ?? [];
  const { selected, excluded } = selectManifests(byRole.get(false) ?? [], policy);
  // Retirements and ejson Secrets pass any filter, so they don't show that the filter matches anything.
  const passesAnyFilter = ({ retirement, isFromEjson }: Manifest): unknown =>
    retirement ?? (policy.selectorAsFilter && isFromEjson);
  if (excluded.length > 0 && policy.mode !== 'retire' && selected.every(passesAnyFilter)) {
    throw new InputError(
      'No object of the input is left after applying --selector-as-filter and --skip-crds. Check the selector.',
    );
  }
  const objects = groupBy(
    selected.filter(({ retirement }) => !retirement),
    (manifest) => (hasFilter(policy) && isLeftOut(filterableOf(manifest), policy) ? 'left-out' : 'wanted'),
  );
  const leftOut = (objects.get('left-out') ?? []).flatMap((manifest) => possibleIdentitiesOf(manifest, policy));
  const resources = resolveManifests(objects.get('wanted') ?? [], discovery, policy, [
    ...hookTemplates,
    ...stepsOfNeeds,
  ]);
  // A member whose template has become a hook is still in the input.
  const hookIds = policy.mode === 'teardown' ? [] : hookTemplates.flatMap((hook) => possibleIdentitiesOf(hook, policy));
  const kinds = { discovery, defined: apisDefinedBy(resources) };
  const retirements = mapReportingAll(selected, (manifest) =>
    manifest.retirement ? [resolveRetirement(manifest, manifest.retirement, kinds, policy)] : [],
  ).flat();
  if (retirements.length === 0 && policy.mode === 'retire' && !policy.environment)
    throw new InputError('The input contains no Retirement, so there is nothing to retire.');
  return {
    resources,
    retirements,
    hookTemplates,
    excluded: [...excluded, ...leftOut, ...hookIds, ...(policy.restores?.untouched ?? [])],
    unchecked: [],
  };
}

/**
 * Excludes the resources that can't be compared with the cluster. Throws if there are any, unless this is a preview.
 */
export function withoutUncheckable(desired: DesiredState, { snapshot }: ClusterState, policy: Policy): DesiredState {
  const unreadable = new Map(snapshot.unreadable.map(({ scope, reason }) => [scopeKey(scope), reason]));
  const whyUncheckable = ({ id, encryptedData }: Resource): string | undefined =>
    encryptedData && policy.mode === 'deploy'
      ? `the ejson key ${encryptedData.publicKey} is neither in the Secret ejson-keys nor in EJSON_KEYDIR. Put the private key in one of them`
      : unreadable.get(scopeKey(id));
  const groups = groupBy(desired.resources, whyUncheckable);
  const resources = groups.get(undefined) ?? [];
  groups.delete(undefined);
  const unchecked = [...groups].map(([reason, group]) => `Can't check ${summarizeObjects(group)}: ${reason}`);
  if (unchecked.length > 0 && !policy.isPreview) throw new ClusterError(unchecked.map((message) => ({ message })));
  const excluded = [...desired.excluded, ...[...groups.values()].flat().map(({ id }) => id)];
  return { ...desired, resources, excluded, unchecked };
}

/** Throws if the release's namespace is missing, and this run would not create it. */
export function requireNamespace(
  { resources }: DesiredState,
  namespace: ClusterState['namespace'],
  policy: Policy,
): void {
  const { mode, createNamespace, release, allowedScope } = policy;
  const isCreated =
    mode === 'deploy' && (createNamespace || resources.some(({ id }) => isNamespace(id, release.namespace)));
  if (namespace !== 'missing' || isCreated || mode === 'teardown') return;
  const advice = mode === 'deploy' && allowedScope !== 'cluster-scoped' ? ', or pass --create-namespace' : '';
  throw new ClusterError(`The namespace ${release.namespace} does not exist. Check its name${advice}.`);
}
