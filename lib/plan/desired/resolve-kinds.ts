import { mapReportingAll } from '../../errors.ts';
import { apisDefinedBy } from '../../kinds/custom-resource-definition.ts';
import { isCustom } from '../../kinds/index.ts';
import { type Discovery, preferredApis } from '../../resource/discovery.ts';
import { type ApiResource, apiVersionOf, kindKey, typeOf } from '../../resource/identity.ts';
import {
  duplicateChecker,
  isRecord,
  type Manifest,
  manifestError,
  RECORD_PREFIX,
  type Resource,
} from '../../resource/resource.ts';
import type { Policy } from '../types.ts';
import { explainOutOfScope, isInScope } from './scope.ts';

const UNKNOWN_KIND_ADVICE = 'Check the spelling, add its CRD, or pass --skip-plan-validation to wait for it';

/** Finds each manifest's kind, among the server's or the input's own CRDs, and with that its identity. */
export function resolveManifests(manifests: readonly Manifest[], discovery: Discovery, policy: Policy): Resource[] {
  const defined = apisDefinedBy(manifests);
  const checkDuplicate = duplicateChecker();
  return mapReportingAll(manifests, (manifest) => {
    const resource = resolveManifest(manifest, findApi(manifest, discovery, defined, policy), policy);
    checkDuplicate(resource.id, manifest);
    return resource;
  });
}

function findApi(
  manifest: Manifest,
  discovery: Discovery,
  defined: readonly ApiResource[],
  policy: Policy,
): ApiResource {
  const type = typeOf(manifest.body);
  const key = kindKey(type);
  const ownVersions = defined.filter((api) => kindKey(api) === key);
  const versions = ownVersions.length > 0 ? ownVersions : (discovery.kinds.get(key) ?? []);
  const api = versions.find(({ version }) => version === type.version);
  if (api?.verbs.includes('list')) return api;
  if (api) throw manifestError(manifest, "the server does not store objects of this kind, so they can't be deployed.");
  if (policy.skipValidation && versions.length === 0 && isCustom(type)) return pendingApi(type, policy);
  if (discovery.staleGroups.has(type.group)) throw manifestError(manifest, `the API ${type.group} is not answering.`);
  // For a group that Kubernetes has dropped, such as `extensions`. Custom groups all have a dot.
  const moved = type.group.includes('.') ? [] : preferredApis(discovery).filter(({ kind }) => kind === type.kind);
  const served = (versions.length > 0 ? versions : moved).map(apiVersionOf).join(' or ');
  const advice = served === '' ? UNKNOWN_KIND_ADVICE : `Use ${served}`;
  throw manifestError(manifest, `the server has no ${type.kind} in ${manifest.body.apiVersion}. ${advice}.`);
}

/** Stands in for a kind that an operator is yet to install. Whether it is namespaced is a guess until then. */
function pendingApi(type: ReturnType<typeof typeOf>, { allowedScope }: Policy): ApiResource {
  return { ...type, plural: '', namespaced: allowedScope !== 'cluster-scoped', verbs: [], hasStatus: false };
}

export function isPendingApi({ plural }: ApiResource): boolean {
  return plural === '';
}

export function resolveManifest(manifest: Manifest, api: ApiResource, policy: Policy): Resource {
  const { release } = policy;
  const { metadata } = manifest.body;
  const namespace = api.namespaced ? metadata.namespace || release.namespace : '';
  const name = metadata.name ?? manifest.generatedName ?? '';
  if (!isInScope(namespace, policy)) throw manifestError(manifest, `it is ${explainOutOfScope(namespace, policy)}`);
  if (isRecord({ ...api, name })) {
    throw manifestError(manifest, `names that start with "${RECORD_PREFIX}" are for the records of releases.`);
  }
  const body = { ...manifest.body, metadata: Object.assign({}, metadata, { name, namespace }) };
  if (namespace === '') Reflect.deleteProperty(body.metadata, 'namespace');
  const id = { group: api.group, kind: api.kind, namespace, name };
  return {
    id,
    api,
    body,
    source: manifest.source,
    settings: manifest.settings,
    sealed: manifest.sealed,
    isPlain: manifest.isPlain,
    isFromEjson: manifest.isFromEjson,
    isGenerated: metadata.name === undefined,
  };
}
