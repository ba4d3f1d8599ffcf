import { mapReportingAll } from '../../errors.ts';
import { apisDefinedBy } from '../../kinds/custom-resource-definition.ts';
import { isCustom } from '../../kinds/index.ts';
import { type Discovery, preferredApis } from '../../resource/discovery.ts';
import { type ApiResource, apiVersionOf, groupVersionKindOf, kindKey, nameOf } from '../../resource/identity.ts';
import {
  duplicateChecker,
  isReleaseStorage,
  type Manifest,
  manifestError,
  RECORD_PREFIX,
  type Resource,
} from '../../resource/resource.ts';
import type { Policy } from '../types.ts';
import { filterableOf } from './filter.ts';
import { explainOutOfScope, isInScope } from './scope.ts';

/** Only discovery or a CRD can supply a kind's plural, and a real one is never empty. */
const UNKNOWN_PLURAL = '';
const UNKNOWN_KIND_ADVICE = 'Check the spelling, add its CRD, or pass --skip-plan-validation to wait for it';

/**
 * Resolves each manifest's kind, from discovery or the CRDs among them and `others`, and gives it an identity. Throws on
 * duplicates.
 */
export function resolveManifests(
  manifests: readonly Manifest[],
  discovery: Discovery,
  policy: Policy,
  others: readonly Manifest[],
): Resource[] {
  const defined = apisDefinedBy([...manifests, ...others]);
  const checkDuplicate = duplicateChecker();
  return mapReportingAll(manifests, (manifest) => {
    const resource = resolveManifest(manifest, findApi(manifest, discovery, defined, policy), policy);
    checkDuplicate(resource.id, manifest);
    return resource;
  });
}

/** Checks whether this is the placeholder for a kind that is not installed yet. */
export function isPendingApi({ plural }: ApiResource): boolean {
  return plural === UNKNOWN_PLURAL;
}

/**
 * Fills in a manifest's name and namespace. Throws if it is out of scope, or has a name reserved for release records.
 */
export function resolveManifest(manifest: Manifest, api: ApiResource, policy: Policy): Resource {
  const { release } = policy;
  const { metadata } = manifest.body;
  const namespace = api.namespaced ? metadata.namespace || release.namespace : '';
  const name = metadata.name ?? manifest.generatedName ?? '';
  if (!isInScope(namespace, policy)) throw manifestError(manifest, `it is ${explainOutOfScope(namespace, policy)}`);
  if (isReleaseStorage({ ...api, name })) {
    throw manifestError(
      manifest,
      `names that start with "${RECORD_PREFIX}" are reserved for release records and revisions.`,
    );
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
    encryptedData: manifest.encryptedData,
    isPlain: manifest.isPlain,
    isFromEjson: manifest.isFromEjson,
    chart: manifest.chart,
    isGenerated: metadata.name === undefined,
  };
}

function findApi(
  manifest: Manifest,
  discovery: Discovery,
  defined: readonly ApiResource[],
  policy: Policy,
): ApiResource {
  const type = groupVersionKindOf(manifest.body);
  const key = kindKey(type);
  const ownVersions = defined.filter((api) => kindKey(api) === key);
  const versions = ownVersions.length > 0 ? ownVersions : (discovery.kinds.get(key) ?? []);
  const api = versions.find(({ version }) => version === type.version);
  if (api?.verbs.includes('list')) return api;
  if (api) throw manifestError(manifest, "the server does not store objects of this kind, so they can't be deployed.");
  if (policy.skipValidation && versions.length === 0 && isCustom(type)) return pendingApi(type, policy);
  if (discovery.staleGroups.has(type.group)) throw manifestError(manifest, `the API ${type.group} is not responding.`);
  // Suggest the new group of a kind whose built-in group was removed, such as `extensions`. Custom groups all have a
  // dot.
  const moved = type.group.includes('.') ? [] : preferredApis(discovery).filter(({ kind }) => kind === type.kind);
  const served = (versions.length > 0 ? versions : moved).map(apiVersionOf).join(' or ');
  const fix = served === '' ? UNKNOWN_KIND_ADVICE : `Use ${served}`;
  const advice = policy.restores
    ? `Pick another revision with --to, or pass --except ${nameOf(filterableOf(manifest).id)}`
    : fix;
  throw manifestError(manifest, `the server has no ${type.kind} in ${manifest.body.apiVersion}. ${advice}.`);
}

/**
 * Returns a placeholder for a kind that an operator has yet to install. Until then, whether it is namespaced is a
 * guess.
 */
function pendingApi(type: ReturnType<typeof groupVersionKindOf>, { allowedScope }: Policy): ApiResource {
  return {
    ...type,
    plural: UNKNOWN_PLURAL,
    namespaced: allowedScope !== 'cluster-scoped',
    verbs: [],
    hasStatus: false,
  };
}
