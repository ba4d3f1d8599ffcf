import { InputError, mapReportingAll } from '../../errors.ts';
import { apisDefinedBy } from '../../kinds/custom-resource-definition.ts';
import type { Catalog } from '../../resource/discovery.ts';
import type { Manifest } from '../../resource/resource.ts';
import { placeRetirement } from '../retirement/targets.ts';
import type { Intent, Policy } from '../types.ts';
import { placeManifests } from './resolve-kinds.ts';
import { select } from './scope.ts';

/** What the input asks of a cluster that has these kinds. */
export function intentOf(manifests: readonly Manifest[], catalog: Catalog, policy: Policy): Intent {
  const { selected, spared } = select(manifests, policy);
  // Retirements and ejson Secrets pass any filter, so they don't show that the filter matches anything.
  const passesAnyFilter = ({ retirement, isFromEjson }: Manifest): unknown =>
    retirement ?? (policy.selectorAsFilter && isFromEjson);
  if (spared.length > 0 && policy.mode !== 'retire' && selected.every(passesAnyFilter)) {
    throw new InputError('No object of the input is left after --selector-as-filter and --skip-crds.');
  }
  const resources = placeManifests(
    selected.filter(({ retirement }) => !retirement),
    catalog,
    policy,
  );
  const kinds = { catalog, defined: apisDefinedBy(resources) };
  const retirements = mapReportingAll(selected, (manifest) =>
    manifest.retirement ? [placeRetirement(manifest, manifest.retirement, kinds, policy)] : [],
  ).flat();
  if (retirements.length === 0 && policy.mode === 'retire') throw new InputError('The input holds no Retirement.');
  return { resources, retirements, spared };
}
