import { InputError, mapReportingAll, messageOf } from '../../errors.ts';
import { CRD, crdNameOf } from '../../kinds/custom-resource-definition.ts';
import { isCustom } from '../../kinds/index.ts';
import { kindKey, type ApiResource } from '../../resource/identity.ts';
import type { KubeObject } from '../../resource/object.ts';
import { settingsOfInstances, type Settings } from '../../resource/annotations.ts';
import { lookupKey, type LookupResults, type Lookup } from '../cluster-state.ts';
import { isPendingApi } from './resolve-kinds.ts';
import type { DesiredState, Policy } from '../types.ts';

/** The CRDs to read, since they may say how their instances are judged. Those of the input speak for themselves. */
export function crdLookups(desired: DesiredState, policy: Policy): Lookup[] {
  const own = crdsIn(desired);
  const names = new Set(judgedApis(desired, policy).map(crdNameOf));
  return [...names].filter((name) => !own.has(name)).map((crdName) => ({ about: 'crd', crdName }));
}

/** Gives each custom resource and successor the settings of its CRD, where it has none of its own. */
export function withCrdSettings(desired: DesiredState, lookupResults: LookupResults, policy: Policy): DesiredState {
  const own = crdsIn(desired);
  const read = (crdName: string): [string, Settings] => {
    const crd = own.get(crdName) ?? lookupResults.get(lookupKey({ about: 'crd', crdName }))?.objects[0]?.object;
    try {
      return [crdName, settingsOfInstances(crd?.metadata.annotations)];
    } catch (error) {
      throw new InputError(`The instances of ${crdName} can't be judged, since on that CRD ${messageOf(error)}`);
    }
  };
  const settings = new Map(mapReportingAll([...new Set(judgedApis(desired, policy).map(crdNameOf))], read));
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
  return [`Without the right to get the CRD ${names.join(' or ')}, any rollout conditions on it go unused.`];
}

function crdsIn({ resources }: DesiredState): Map<string, KubeObject> {
  return new Map(resources.filter(({ id }) => kindKey(id) === CRD).map(({ id, body }) => [id.name, body]));
}

function judgedApis({ resources, retirements }: DesiredState, { mode }: Policy): ApiResource[] {
  const deployed = mode === 'deploy' ? resources.map(({ api }) => api) : [];
  const successors = retirements.flatMap(
    ({ successorList, when }) => (when?.state === 'ready' && successorList?.api) || [],
  );
  return [...deployed, ...successors].filter((api) => isCustom(api) && !isPendingApi(api));
}
