import { isCustom } from '../kinds/index.ts';
import { groupBy } from '../util/group-by.ts';
import { kindKey, typeOf, type ApiResource, type Scope } from '../resource/identity.ts';
import type { KubeObject } from '../resource/object.ts';
import type { Manifest } from '../resource/resource.ts';
import type { Catalog, Survey } from '../plan/cluster-state.ts';
import type { Policy } from '../plan/types.ts';
import { isInReach } from '../plan/desired/scope.ts';
import { surveyFor } from './list-queries.ts';

const AUTOSCALER = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' };

/** What the survey of a release within one namespace will probably be, before discovery has said what the server has. */
export function forecast(manifests: readonly Manifest[], policy: Policy): { catalog: Catalog; survey: Survey } {
  const { namespace } = policy.release;
  const isPlain = policy.reach === 'namespace' && !policy.selectorAsFilter;
  const resources = (isPlain ? manifests : []).flatMap((manifest) => {
    const api = likelyApi(manifest.body);
    const id = { group: api.group, kind: api.kind, namespace, name: '' };
    return isCustom(api) || !/^v\w+$/.test(api.version) ? [] : [{ id, api, isGenerated: true, ...manifest }];
  });
  const kinds = groupBy([...resources.map(({ api }) => api), likelyApi(AUTOSCALER)], kindKey);
  const catalog = { kinds, staleGroups: new Set<string>() };
  return { catalog, survey: surveyFor(resources, [], catalog, policy) };
}

/** What it will probably be, before the input has been read. */
export function forecastFromRecord(recorded: readonly Scope[], catalog: Catalog, policy: Policy): Survey {
  const workloads = recorded.filter(({ group, namespace }) => group === 'apps' && isInReach(namespace, policy));
  const autoscaled = policy.mode === 'deploy' ? workloads.map(({ namespace }) => namespace) : [];
  return { ...surveyFor([], recorded, catalog, policy), autoscaled };
}

function likelyApi(type: Pick<KubeObject, 'apiVersion' | 'kind'>): ApiResource {
  const plural = `${type.kind.toLowerCase().replace(/y$/, 'ie').replace(/ss$/, 'sse')}s`;
  return { plural: encodeURIComponent(plural), namespaced: true, verbs: [], hasStatus: false, ...typeOf(type) };
}
