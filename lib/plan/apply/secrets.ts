import { isDeepStrictEqual } from 'node:util';
import { fieldPath, fieldsOfDavit, hasField } from '../../ownership/managed-fields.ts';
import { withoutPaths } from '../../resource/field-paths.ts';
import { nameOf } from '../../resource/identity.ts';
import { isSecret, type KubeObject, type Labels, type StoredObject, valueAt } from '../../resource/object.ts';
import {
  digestOf,
  exposesValues,
  hasSameDigest,
  isMember,
  releaseOf,
  UNKNOWN_SECRET_DIGEST,
} from '../../resource/ownership-marks.ts';
import { type LiveObject, manifestError, type Resource } from '../../resource/resource.ts';
import { abridged } from '../../util/text.ts';
import { isWriteProtected } from '../desired/scope.ts';
import { hasConsent } from '../prune/consent.ts';
import type { Plan, Policy } from '../types.ts';

/** The keys of a Secret that have one value in the template, and another in the cluster. */
export function keysWithOtherValues(body: KubeObject, live: StoredObject): string[] {
  if (!isSecret(body)) return [];
  const bytes = (base64: string): Buffer => Buffer.from(base64, 'base64');
  const entries = Object.entries((body.data ?? {}) as Labels).filter(([key, wanted]) => {
    const present = valueAt(live, 'data', key);
    return typeof present === 'string' && present !== wanted && !bytes(present).equals(bytes(wanted));
  });
  return entries.map(([key]) => key);
}

/** Whether a Secret's template has a new value. Someone who edits a value takes its key from davit, so that is drift. */
export function hasNewValues(body: KubeObject, live: StoredObject): boolean {
  return keysWithOtherValues(body, live).some((key) => hasField(fieldsOfDavit(live), fieldPath('data', key)));
}

/** Whether `body` is what was last written to this object. */
export function wasWrittenFrom(body: KubeObject, live: StoredObject): boolean {
  return hasSameDigest(body, live) && !hasNewValues(body, live);
}

/** Filters that share one secrets.ejson may be different releases. The first has the Secret, and the others use it. */
export function isSharedEjsonSecret({ body, isFromEjson }: Resource, live: LiveObject, policy: Policy): boolean {
  const isOthers = releaseOf(live) !== undefined && !isMember(live, policy.release);
  return isFromEjson === true && policy.selectorAsFilter && isOthers && isDeepStrictEqual(body.data, live.object.data);
}

/** `helm template` can't look up the password that a chart generated earlier, so it makes up a new one each time. */
export function refuseRegeneratedValues(resource: Resource, live: StoredObject, policy: Policy): void {
  const { id, body, isPlain } = resource;
  const { labels = {} } = body.metadata;
  const isHelms =
    [labels['app.kubernetes.io/managed-by'], labels.heritage].includes('Helm') || 'helm.sh/chart' in labels;
  if (!isPlain || !isHelms || hasConsent(id, policy)) return;
  const keys = keysWithOtherValues(withoutPaths(body, resource.settings.ignoredFields), live).filter(
    (key) => valueAt(live, 'data', key) !== '',
  );
  if (keys.length === 0) return;
  throw manifestError(
    resource,
    `this would overwrite the value of ${abridged(keys, 8)}. The Secret comes from a Helm chart, and \`helm template\` ` +
      "generates new passwords every time, because it can't look up the live ones.\n" +
      "davit can't run a chart with -f CHART yet. If the value is generated, set it in the chart's values, or use a Secret of your own. " +
      `If you have changed it on purpose, pass --allow-delete ${nameOf(id)}.`,
  );
}

/** The Secrets whose digest covers their values, and that this deploy doesn't write. Each comes with a safe digest. */
export function exposedSecrets({ steps, removals, policy }: Plan): { secret: LiveObject; digest: string }[] {
  const unwritten = steps.flatMap(({ id, api, live, body, write }) => {
    if (live === undefined || write !== 'none' || !exposesValues(live)) return [];
    return [{ secret: { id, api, object: live }, digest: hasSameDigest(body, live) ? digestOf(body) : undefined }];
  });
  const retained = removals.filter(
    ({ fate, object, retirement }) =>
      policy.mode === 'deploy' && fate === 'retain' && !retirement && exposesValues(object),
  );
  return [...unwritten, ...retained.map((secret) => ({ secret, digest: undefined }))]
    .filter(({ secret }) => isMember(secret, policy.release) && !isWriteProtected(secret.id, policy))
    .map(({ secret, digest = UNKNOWN_SECRET_DIGEST }) => ({ secret, digest }));
}
