import { type ApiResource, apiVersionOf } from '../resource/identity.ts';
import { groupBy } from '../util/group-by.ts';

// Helm learns a cluster's capabilities from discovery. davit has that already, and writes it out again for Helm.

/** Returns the discovery document at this path, or undefined if the path is not one of discovery. */
export function discoveryDocumentAt(path: string, apis: readonly ApiResource[]): object | undefined {
  if (path === '/api' || path === '/apis')
    return aggregatedDocument(apis.filter(({ group }) => (group === '') === (path === '/api')));
  const [, groupVersion] = /^\/api\/(v1)$/.exec(path) ?? /^\/apis\/([^/]+\/[^/]+)$/.exec(path) ?? [];
  const served = apis.filter((api) => apiVersionOf(api) === groupVersion);
  if (served.length === 0) return undefined;
  const resources = served.map(({ plural, kind, namespaced, verbs }) => ({
    name: plural,
    singularName: kind.toLowerCase(),
    kind,
    namespaced,
    verbs,
  }));
  return { apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources };
}

/** Clients recognise an aggregated document only by this. */
export const AGGREGATED_CONTENT_TYPE = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';

function aggregatedDocument(apis: readonly ApiResource[]): object {
  const items = [...groupBy(apis, ({ group }) => group)].map(([name, ofGroup]) => ({
    metadata: { name },
    versions: [...groupBy(ofGroup, ({ version }) => version)].map(([version, ofVersion]) => ({
      version,
      freshness: 'Current',
      resources: ofVersion.map(({ group, kind, plural, namespaced, verbs }) => ({
        resource: plural,
        singularResource: kind.toLowerCase(),
        responseKind: { group, version, kind },
        scope: namespaced ? 'Namespaced' : 'Cluster',
        verbs,
      })),
    })),
  }));
  return { apiVersion: 'apidiscovery.k8s.io/v2', kind: 'APIGroupDiscoveryList', items };
}
