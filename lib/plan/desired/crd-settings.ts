import { InputError, mapReportingAll, messageOf } from '../../errors.ts';
import { CRD, crdNameOf } from '../../kinds/custom-resource-definition.ts';
import { isCustom } from '../../kinds/index.ts';
import { kindKey, type ApiResource } from '../../resource/identity.ts';
import type { KubeObject } from '../../resource/object.ts';
import { settingsOfInstances, type Settings } from '../../resource/annotations.ts';
import { lookupKey, type LookupResults, type Lookup } from '../cluster-state.ts';
import { isPendingApi } from './resolve-kinds.ts';
import type { DesiredState, Policy } from '../types.ts';

/** Returns lookups for the CRDs whose annotations may configure health checks. CRDs in the input need no lookup. */
export function crdLookups(desired: DesiredState, policy: Policy): Lookup[] {
  const inputCrds = crdsIn(desired);
  const names = new Set(healthCheckedApis(desired, policy).map(crdNameOf));
  return [...names].filter((name) => !inputCrds.has(name)).map((crdName) => ({ about: 'crd', crdName }));
}

/** Applies each CRD's settings as defaults to its custom resources, including the successors of Retirements. */
export function withCrdSettings(desired: DesiredState, lookupResults: LookupResults, policy: Policy): DesiredState {
  const inputCrds = crdsIn(desired);
  const read = (crdName: string): [string, Settings] => {
    const crd = inputCrds.get(crdName) ?? lookupResults.get(lookupKey({ about: 'crd', crdName }))?.objects[0]?.object;
    try {
      return [crdName, settingsOfInstances(crd?.metadata.annotations)];
    } catch (error) {
      throw new InputError(`The CRD ${crdName} has an invalid annotation: ${messageOf(error)}`);
    }
  };
  const settings = new Map(mapReportingAll([...new Set(healthCheckedApis(desired, policy).map(crdNameOf))], read));
  if (settings.size === 0) return desired;
  const defaultsOf = (api: ApiResource | undefined): Settings | undefined => api && settings.get(crdNameOf(api));
  return {
    ...desired,
    resources: desired.resources.map((each) => ({ ...each, settings: { ...defaultsOf(each.api), ...each.settings } })),
    retirements: desired.retirements.map((each) => ({
      ...each,
      successorSettings: defaultsOf(each.successorList?.api),
    })),
  };
}

export function crdWarnings(lookups: readonly Lookup[], lookupResults: LookupResults): string[] {
  const unread = lookups.filter((lookup) => lookupResults.get(lookupKey(lookup))?.failures.length);
  const names = unread.flatMap((lookup) => (lookup.about === 'crd' ? [lookup.crdName] : []));
  if (names.length === 0) return [];
  return [`Can't read the CRD ${names.join(' or ')}, so any rollout conditions on it are ignored.`];
}

function crdsIn({ resources }: DesiredState): Map<string, KubeObject> {
  return new Map(resources.filter(({ id }) => kindKey(id) === CRD).map(({ id, body }) => [id.name, body]));
}

/** Returns the custom kinds whose health this run checks. */
function healthCheckedApis({ resources, retirements }: DesiredState, { mode }: Policy): ApiResource[] {
  const deployed = mode === 'deploy' ? resources.map(({ api }) => api) : [];
  const successors = retirements.flatMap(({ successorList, when }) =>
    when?.state === 'ready' && successorList ? [successorList.api] : [],
  );
  return [...deployed, ...successors].filter((api) => isCustom(api) && !isPendingApi(api));
}
