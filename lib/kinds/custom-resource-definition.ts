import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import { kindKey, groupVersionKindOf, type ApiResource } from '../resource/identity.ts';
import type { KubeObject } from '../resource/object.ts';
import type { Manifest } from '../resource/resource.ts';
import { defineKind, failed, PHASE, progressing, ready } from './kind.ts';
import { conditionOf, explanationOf, trueCondition } from './status/status.ts';

export const CRD = 'CustomResourceDefinition.apiextensions.k8s.io';

export const customResourceDefinition = defineKind<V1CustomResourceDefinition>({
  phase: PHASE.definitions,
  timeoutSeconds: 120,
  blocksLaterPhases: true,
  advice: 'Check that no other CRD of its group has the same kind, plural or short name.',
  dataLossRisk: () => 'all its instances would be deleted with it',
  health(object) {
    const names = conditionOf(object, 'NamesAccepted');
    if (names?.status === 'False') return failed(explanationOf(names));
    return trueCondition(object, 'Established') ? ready('established') : progressing('not established yet');
  },
});

/**
 * Returns the API resources that discovery will list once this CRD is established. The CRD may be malformed, because
 * the API server has not validated it yet.
 */
export function definedApis(crd: KubeObject): ApiResource[] {
  const { group, names, scope, versions } = (crd.spec ?? {}) as Partial<V1CustomResourceDefinition['spec']>;
  if (!group || !names || !Array.isArray(versions)) return [];
  const { kind, plural } = names;
  const verbs = ['create', 'delete', 'get', 'list', 'patch', 'update', 'watch'];
  return versions
    .filter((version) => version?.served)
    .map(({ name: version, subresources }) => {
      const hasStatus = subresources?.status !== undefined;
      return { group, version, kind, plural, namespaced: scope === 'Namespaced', verbs, hasStatus };
    });
}

export function crdNameOf({ plural, group }: ApiResource): string {
  return `${plural}.${group}`;
}

/** Returns the `kindKey` of a CRD's custom resources, even if the CRD serves no version. */
export function definedKind(crd: KubeObject): string {
  const { group = '', names } = (crd.spec ?? {}) as Partial<V1CustomResourceDefinition['spec']>;
  return kindKey({ group, kind: names?.kind ?? '' });
}

export function apisDefinedBy(manifests: readonly Manifest[]): ApiResource[] {
  return manifests.flatMap(({ body }) => (kindKey(groupVersionKindOf(body)) === CRD ? definedApis(body) : []));
}
