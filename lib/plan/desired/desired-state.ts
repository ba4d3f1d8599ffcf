import { InputError, mapReportingAll } from '../../errors.ts';
import { apisDefinedBy } from '../../kinds/custom-resource-definition.ts';
import type { Discovery } from '../../resource/discovery.ts';
import type { Manifest } from '../../resource/resource.ts';
import { resolveRetirement } from '../retirement/targets.ts';
import type { DesiredState, Policy } from '../types.ts';
import { resolveManifests } from './resolve-kinds.ts';
import { select } from './scope.ts';

/** What the input asks of a cluster that has these kinds. */
export function desiredStateOf(manifests: readonly Manifest[], discovery: Discovery, policy: Policy): DesiredState {
  const { selected, excluded } = select(manifests, policy);
  // Retirements and ejson Secrets pass any filter, so they don't show that the filter matches anything.
  const passesAnyFilter = ({ retirement, isFromEjson }: Manifest): unknown =>
    retirement ?? (policy.selectorAsFilter && isFromEjson);
  if (excluded.length > 0 && policy.mode !== 'retire' && selected.every(passesAnyFilter)) {
    throw new InputError('No object of the input is left after --selector-as-filter and --skip-crds.');
  }
  const resources = resolveManifests(
    selected.filter(({ retirement }) => !retirement),
    discovery,
    policy,
  );
  const kinds = { discovery, defined: apisDefinedBy(resources) };
  const retirements = mapReportingAll(selected, (manifest) =>
    manifest.retirement ? [resolveRetirement(manifest, manifest.retirement, kinds, policy)] : [],
  ).flat();
  if (retirements.length === 0 && policy.mode === 'retire') throw new InputError('The input holds no Retirement.');
  return { resources, retirements, excluded };
}
