import { isDeepStrictEqual } from 'node:util';
import { fieldPath, fieldsOfDavit, hasField } from '../../ownership/managed-fields.ts';
import { withoutPaths } from '../../resource/field-paths.ts';
import { nameOf } from '../../resource/identity.ts';
import { isSecret, type KubeObject, type Labels, type StoredObject, valueAt } from '../../resource/object.ts';
import {
  digestOf,
  hasLegacySecretDigest,
  hasSameDigest,
  isMember,
  releaseOf,
  UNKNOWN_SECRET_DIGEST,
} from '../../resource/ownership-marks.ts';
import { type LiveObject, manifestError, type Resource } from '../../resource/resource.ts';
import { summarizeNames } from '../../util/text.ts';
import { isWriteProtected } from '../desired/scope.ts';
import { hasConsent } from '../prune/consent.ts';
import type { Plan, Policy } from '../types.ts';

/** Checks whether `body` is what was last written to this object. */
export function wasWrittenFrom(body: KubeObject, live: StoredObject): boolean {
  return hasSameDigest(body, live) && !hasNewValues(body, live);
}

/**
 * Checks whether another release owns an identical ejson Secret. Filtered deploys that share one secrets.ejson may be
 * separate releases: the first owns the Secret, and the others only use it.
 */
export function isSharedEjsonSecret({ body, isFromEjson }: Resource, live: LiveObject, policy: Policy): boolean {
  const isInOtherRelease = releaseOf(live) !== undefined && !isMember(live, policy.release);
  return (
    isFromEjson === true &&
    policy.selectorAsFilter &&
    isInOtherRelease &&
    isDeepStrictEqual(body.data, live.object.data)
  );
}

/**
 * Throws if a Secret rendered by Helm would overwrite live values. `helm template` can't look up a password that the
 * chart generated earlier, so it generates a new one each time.
 */
export function refuseRegeneratedValues(resource: Resource, live: StoredObject, policy: Policy): void {
  const { id, body, isPlain } = resource;
  const { labels = {} } = body.metadata;
  const isFromHelm =
    [labels['app.kubernetes.io/managed-by'], labels.heritage].includes('Helm') || 'helm.sh/chart' in labels;
  if (!isPlain || !isFromHelm || hasConsent(id, policy)) return;
  const keys = keysWithDifferentValues(withoutPaths(body, resource.settings.ignoredFields), live).filter(
    (key) => valueAt(live, 'data', key) !== '',
  );
  if (keys.length === 0) return;
  throw manifestError(
    resource,
    `this would overwrite the value of ${summarizeNames(keys, 8)}. The Secret comes from a Helm chart, and \`helm template\` ` +
      "generates new passwords every time, because it can't look up the live ones.\n" +
      'If the value is generated, pass the chart itself with -f CHART, which keeps it. ' +
      `If you have changed it on purpose, pass --allow-delete ${nameOf(id)}.`,
  );
}

/**
 * Returns the Secrets that this deploy doesn't write and whose digest is derived from their values, each with a safe
 * digest.
 */
export function exposedSecrets({ steps, removals, policy }: Plan): { secret: LiveObject; digest: string }[] {
  const unwritten = steps.flatMap(({ id, api, live, body, write }) => {
    if (live === undefined || write !== 'none' || !hasLegacySecretDigest(live)) return [];
    return [{ secret: { id, api, object: live }, digest: hasSameDigest(body, live) ? digestOf(body) : undefined }];
  });
  const retained = removals.filter(
    ({ fate, object, retirement }) =>
      policy.mode === 'deploy' && fate === 'retain' && !retirement && hasLegacySecretDigest(object),
  );
  return [...unwritten, ...retained.map((secret) => ({ secret, digest: undefined }))]
    .filter(({ secret }) => isMember(secret, policy.release) && !isWriteProtected(secret.id, policy))
    .map(({ secret, digest = UNKNOWN_SECRET_DIGEST }) => ({ secret, digest }));
}

/** Returns the keys of a Secret whose values differ between the template and the cluster. */
function keysWithDifferentValues(body: KubeObject, live: StoredObject): string[] {
  if (!isSecret(body)) return [];
  const bytes = (base64: string): Buffer => Buffer.from(base64, 'base64');
  const entries = Object.entries((body.data ?? {}) as Labels).filter(([key, wanted]) => {
    const present = valueAt(live, 'data', key);
    return typeof present === 'string' && present !== wanted && !bytes(present).equals(bytes(wanted));
  });
  return entries.map(([key]) => key);
}

/**
 * Checks whether a Secret's template has a new value. A key that davit no longer owns was edited, which is drift
 * instead.
 */
function hasNewValues(body: KubeObject, live: StoredObject): boolean {
  return keysWithDifferentValues(body, live).some((key) => hasField(fieldsOfDavit(live), fieldPath('data', key)));
}
