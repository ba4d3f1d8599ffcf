import { sha256, toJson } from '../util/json.ts';
import { PREFIX } from './annotations.ts';
import { type Identity, identityKey } from './identity.ts';
import { filterLabelsAndAnnotations, isSecret, type KubeObject, type Labels, withValueAt } from './object.ts';
import type { LiveObject } from './resource.ts';

// These names and their values are stored in clusters, so every later version of davit must be able to read them.
export const FIELD_MANAGER = 'davit';
export const RELEASE_LABEL = `${PREFIX}release`;
export const MEMBER_ANNOTATION = `${PREFIX}member`;
export const DIGEST_ANNOTATION = `${PREFIX}digest`;
/** Records which fields the template had, without their values. */
export const FIELDS_ANNOTATION = `${PREFIX}fields`;
/** On a Job, the digest of its `spec` alone. */
export const SPEC_DIGEST_ANNOTATION = `${PREFIX}spec-digest`;
/** On a ConfigMap or Secret, records when each workload last had to restart because of it. */
export const RESTARTS_ANNOTATION = `${PREFIX}restarts`;
/** The annotations that davit writes for its own use. They are removed from templates. */
export const OWN_ANNOTATIONS: readonly string[] = [
  MEMBER_ANNOTATION,
  DIGEST_ANNOTATION,
  FIELDS_ANNOTATION,
  SPEC_DIGEST_ANNOTATION,
  RESTARTS_ANNOTATION,
];
const SECRET_DIGEST_PREFIX = 'keys:';
/** A Secret digest that never matches a template. */
export const UNKNOWN_SECRET_DIGEST = `${SECRET_DIGEST_PREFIX}unknown`;

/** The metadata of a merge patch that removes davit's label and all of its own annotations. */
export const REMOVE_OWNERSHIP_MARKS_PATCH = {
  labels: { [RELEASE_LABEL]: null },
  annotations: Object.fromEntries(OWN_ANNOTATIONS.map((key) => [key, null])),
} as const;

export interface ReleaseId {
  readonly namespace: string;
  readonly name: string;
}

export function releaseKey({ namespace, name }: ReleaseId): string {
  return `${namespace}/${name}`;
}

export function releaseLabels(release: ReleaseId): Labels {
  return { [RELEASE_LABEL]: release.name };
}

/**
 * Adds the ownership marks (the release label and the member annotation), and a digest from which a later deploy can
 * tell whether the template has changed.
 */
export function withOwnershipMarks(body: KubeObject, id: Identity, release: ReleaseId, digested = body): KubeObject {
  const labels = Object.assign({}, body.metadata.labels, releaseLabels(release));
  const annotations = Object.assign({}, body.metadata.annotations, {
    [MEMBER_ANNOTATION]: `${releaseKey(release)}:${identityKey(id)}`,
    [DIGEST_ANNOTATION]: digestFor(digested),
  });
  return { ...body, metadata: Object.assign({}, body.metadata, { labels, annotations }) };
}

/**
 * Returns the digest of a body. A Secret's digest omits its values, because anyone who can read the annotation could
 * test guesses against it.
 */
function digestFor(body: KubeObject): string {
  if (!isSecret(body)) return sha256(toJson(body));
  return SECRET_DIGEST_PREFIX + sha256(toJson({ ...body, data: Object.keys(body.data ?? {}).sort() }));
}

/** Checks whether this is a Secret whose digest covers its values, as written by davit 0.2 and earlier. */
export function hasLegacySecretDigest(object: KubeObject): boolean {
  return isSecret(object) && digestOf(object)?.startsWith(SECRET_DIGEST_PREFIX) === false;
}

/** Checks whether the live object has the same digest as `body`, which must already have its ownership marks. */
export function hasSameDigest(body: KubeObject, live: KubeObject): boolean {
  return (
    digestOf(live) === (hasLegacySecretDigest(live) ? sha256(toJson(withoutOwnershipMarks(body))) : digestOf(body))
  );
}

export function withoutOwnershipMarks(body: KubeObject): KubeObject {
  const kept = filterLabelsAndAnnotations(
    body.metadata,
    (key, _value, field) => !Object.hasOwn(REMOVE_OWNERSHIP_MARKS_PATCH[field], key),
  );
  const unlessEmpty = (map: Labels): Labels | undefined => (Object.keys(map).length > 0 ? map : undefined);
  const metadata = { ...body.metadata, labels: unlessEmpty(kept.labels), annotations: unlessEmpty(kept.annotations) };
  return { ...body, metadata };
}

export function withAnnotation(body: KubeObject, key: string, value: string | undefined): KubeObject {
  return withValueAt(body, ['metadata', 'annotations', key], value);
}

export function digestOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[DIGEST_ANNOTATION];
}

/**
 * Returns the `releaseKey` of the release that the object is a member of, or undefined. Controllers and people copy
 * labels and annotations between objects, so the ownership marks count only if they agree and name this object.
 */
export function releaseOf({ id, object }: LiveObject): string | undefined {
  const { labels, annotations } = object.metadata;
  const [, namespace, name, identity] = /^([^/]+)\/([^:]+):(.+)$/s.exec(annotations?.[MEMBER_ANNOTATION] ?? '') ?? [];
  if (namespace === undefined || name === undefined) return undefined;
  return name === labels?.[RELEASE_LABEL] && identity === identityKey(id) ? releaseKey({ namespace, name }) : undefined;
}

export function isMember(live: LiveObject, release: ReleaseId): boolean {
  return releaseOf(live) === releaseKey(release);
}
