import { randomBytes } from 'node:crypto';
import { mapReportingAll } from '../errors.ts';
import { apisDefinedBy } from '../kinds/custom-resource-definition.ts';
import { apiVersionOf, identityKey, kindKey, typeOf, type ApiResource } from '../resource/identity.ts';
import { RECORD_PREFIX } from '../resource/marks.ts';
import { withValueAt, type KubeObject } from '../resource/object.ts';
import { manifestError, type Manifest, type Resource } from '../resource/resource.ts';
import type { Catalog } from '../resource/snapshot.ts';
import type { Policy } from './plan.ts';

/** Finds each manifest's kind, among the server's or the input's own CRDs, and with that its identity. */
export function placeManifests(manifests: readonly Manifest[], catalog: Catalog, policy: Policy): Resource[] {
  const defined = apisDefinedBy(manifests);
  const sources = new Map<string, string>();
  return mapReportingAll(manifests, (manifest) => {
    const resource = place(manifest, findApi(manifest, catalog, defined), policy);
    const twin = sources.get(identityKey(resource.id));
    if (twin !== undefined) throw manifestError(manifest, `it is also defined at ${twin}. Remove one of the two.`);
    sources.set(identityKey(resource.id), manifest.source);
    return resource;
  });
}

function findApi(manifest: Manifest, catalog: Catalog, defined: readonly ApiResource[]): ApiResource {
  const type = typeOf(manifest.body);
  const key = kindKey(type);
  const ownVersions = defined.filter((api) => kindKey(api) === key);
  const versions = ownVersions.length > 0 ? ownVersions : (catalog.kinds.get(key) ?? []);
  const api = versions.find(({ version }) => version === type.version);
  if (api?.verbs.includes('list')) return api;
  if (api) throw manifestError(manifest, "the server does not store objects of this kind, so they can't be deployed.");
  if (catalog.staleGroups.has(type.group)) throw manifestError(manifest, `the API ${type.group} is not answering.`);
  const others = [...versions, ...[...catalog.kinds.values()].flat().filter(({ kind }) => kind === type.kind)];
  const served = [...new Set((versions.length > 0 ? versions : others).map(apiVersionOf))].join(' or ');
  const advice = served === '' ? 'Check the spelling, or add its CRD to the input' : `Use ${served}`;
  throw manifestError(manifest, `the server has no ${type.kind} in ${manifest.body.apiVersion}. ${advice}.`);
}

function place(manifest: Manifest, api: ApiResource, { release, clusterWide }: Policy): Resource {
  const { metadata } = manifest.body;
  const namespace = api.namespaced ? metadata.namespace || release.namespace : '';
  const name = metadata.name ?? generatedName(metadata.generateName ?? '');
  if (namespace !== release.namespace && !clusterWide) {
    const where = api.namespaced ? `it is in the namespace ${namespace}` : 'it is cluster-scoped';
    throw manifestError(manifest, `${where}. To deploy outside ${release.namespace}, pass --cluster-wide.`);
  }
  if (kindKey(api) === 'ConfigMap' && name.startsWith(RECORD_PREFIX)) {
    throw manifestError(manifest, `names that start with "${RECORD_PREFIX}" are for the records of releases.`);
  }
  const body: KubeObject = withValueAt(
    { ...manifest.body, metadata: { ...metadata, name } },
    ['metadata', 'namespace'],
    namespace || undefined,
  );
  const id = { group: api.group, kind: api.kind, namespace, name };
  return {
    id,
    api,
    body,
    source: manifest.source,
    settings: manifest.settings,
    isGenerated: metadata.name === undefined,
  };
}

/** Picked here and not by the server, so that a write whose answer was lost can be repeated without making two. */
function generatedName(prefix: string): string {
  return prefix.slice(0, 55) + randomBytes(4).toString('hex');
}
