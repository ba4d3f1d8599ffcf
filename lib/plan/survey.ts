import { rulesOfKind } from '../kinds/index.ts';
import { kindKey, scopeKey, type Scope } from '../resource/identity.ts';
import { valueAt } from '../resource/object.ts';
import type { Resource } from '../resource/resource.ts';
import type { Catalog, Survey, SurveyedScope } from '../resource/snapshot.ts';
import { groupBy } from '../resource/group-by.ts';
import type { Policy, Step } from './plan.ts';

export function isInReach({ namespace }: Scope, { release, clusterWide }: Policy): boolean {
  return clusterWide || namespace === release.namespace;
}

/** What to read: one list for each kind and namespace that the input or the record has. */
export function surveyFor(
  resources: readonly Resource[],
  recordedScopes: readonly Scope[],
  catalog: Catalog,
  policy: Policy,
): Survey {
  const wanted = groupBy(resources, ({ id }) => scopeKey(id));
  const leftBehind = recordedScopes.filter((scope) => isInReach(scope, policy) && !wanted.has(scopeKey(scope)));
  const scaled = resources.filter(({ body }) => valueAt(body, 'spec', 'replicas') !== undefined);
  return {
    scopes: [
      ...[...wanted.values()].flatMap((group) => surveyed(group[0].id, group, catalog)),
      ...leftBehind.flatMap((scope) => surveyed(scope, [], catalog)),
    ],
    autoscaled: policy.pruneOnly ? [] : [...new Set(scaled.map(({ id }) => id.namespace))].filter(Boolean),
  };
}

/** Nothing, for a kind that the server doesn't have. */
function surveyed(scope: Scope, resources: readonly Resource[], catalog: Catalog): SurveyedScope[] {
  const versions = catalog.kinds.get(kindKey(scope)) ?? [];
  const api = versions.find(({ version }) => version === resources[0]?.api.version) ?? versions[0];
  if (api === undefined) return [];
  const names = resources.filter(({ isGenerated }) => !isGenerated).map(({ id }) => id.name);
  return [{ api, namespace: scope.namespace, metadataOnly: rulesOfKind(scope).health === undefined, names }];
}

/** A second look at these steps' objects. Only those that the run never watched are needed in full. */
export function surveyForRecheck(steps: readonly Step[]): Survey {
  const scopes = [...groupBy(steps, ({ id }) => scopeKey(id)).values()].map((group): SurveyedScope => {
    const [{ id, api }] = group;
    const isJudgedAgain = rulesOfKind(id).health !== undefined && group.some(({ action }) => action === 'none');
    return { api, namespace: id.namespace, metadataOnly: !isJudgedAgain, names: [] };
  });
  return { scopes, autoscaled: [] };
}
