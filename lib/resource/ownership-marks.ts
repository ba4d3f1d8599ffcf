import { sha256, toJson } from '../util/json.ts';
import { PREFIX } from './annotations.ts';
import { type Identity, identityKey } from './identity.ts';
import { filterLabelsAndAnnotations, isSecret, type KubeObject, type Labels, withValueAt } from './object.ts';
import type { LiveObject } from './resource.ts';

// These names and their values are stored in clusters. Every later release must still read them.
export const FIELD_MANAGER = 'davit';
export const RELEASE_LABEL = `${PREFIX}release`;
export const MEMBER_ANNOTATION = `${PREFIX}member`;
export const DIGEST_ANNOTATION = `${PREFIX}digest`;
/** Which fields the template had, without their values. */
export const OUTLINE_ANNOTATION = `${PREFIX}fields`;
/** On a Job, the digest of its `spec` alone. */
export const SPEC_DIGEST_ANNOTATION = `${PREFIX}spec-digest`;
/** On a ConfigMap or Secret, when each workload last had to restart for it. */
export const RESTARTS_ANNOTATION = `${PREFIX}restarts`;
/** The annotations in which davit keeps notes for itself. No template sets them. */
export const OWN_ANNOTATIONS: readonly string[] = [
  MEMBER_ANNOTATION,
  DIGEST_ANNOTATION,
  OUTLINE_ANNOTATION,
  SPEC_DIGEST_ANNOTATION,
  RESTARTS_ANNOTATION,
];
const SECRET_DIGEST_PREFIX = 'keys:';
/** It matches no template. */
export const UNKNOWN_SECRET_DIGEST = `${SECRET_DIGEST_PREFIX}unknown`;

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

/** The body with both ownership marks, and a digest by which a later run can tell that the template is the same. */
export function withMarks(body: KubeObject, id: Identity, release: ReleaseId, digested = body): KubeObject {
  const labels = Object.assign({}, body.metadata.labels, releaseLabels(release));
  const annotations = Object.assign({}, body.metadata.annotations, {
    [MEMBER_ANNOTATION]: `${releaseKey(release)}:${identityKey(id)}`,
    [DIGEST_ANNOTATION]: digestFor(digested),
  });
  return { ...body, metadata: Object.assign({}, body.metadata, { labels, annotations }) };
}

/** Anyone who may see an annotation could test guesses against a digest of a Secret's values, so only its keys count. */
function digestFor(body: KubeObject): string {
  if (!isSecret(body)) return sha256(toJson(body));
  return SECRET_DIGEST_PREFIX + sha256(toJson({ ...body, data: Object.keys(body.data ?? {}).sort() }));
}

/** Whether this is a Secret with the digest that davit gave it up to version 0.2, which covers its values. */
export function exposesValues(object: KubeObject): boolean {
  return isSecret(object) && digestOf(object)?.startsWith(SECRET_DIGEST_PREFIX) === false;
}

/** Whether the live object's digest is that of this body, which has its marks. */
export function hasSameDigest(body: KubeObject, live: KubeObject): boolean {
  return digestOf(live) === (exposesValues(live) ? sha256(toJson(withoutMarks(body))) : digestOf(body));
}

export function withoutMarks(body: KubeObject): KubeObject {
  const marks = filterLabelsAndAnnotations(
    body.metadata,
    (key, _value, field) => !Object.hasOwn(WITHOUT_MARKS[field], key),
  );
  const unlessEmpty = (map: Labels): Labels | undefined => (Object.keys(map).length > 0 ? map : undefined);
  const metadata = { ...body.metadata, labels: unlessEmpty(marks.labels), annotations: unlessEmpty(marks.annotations) };
  return { ...body, metadata };
}

export function withAnnotation(body: KubeObject, key: string, value: string | undefined): KubeObject {
  return withValueAt(body, ['metadata', 'annotations', key], value);
}

export function digestOf({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[DIGEST_ANNOTATION];
}

/**
 * The `releaseKey` of the release that the object is a member of. Controllers and people copy labels and annotations
 * to other objects, so the marks count only if they agree with each other and name this very object.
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

/** Every mark, in the form in which a merge patch removes it. */
export const WITHOUT_MARKS = {
  labels: { [RELEASE_LABEL]: null },
  annotations: Object.fromEntries(OWN_ANNOTATIONS.map((key) => [key, null])),
} as const;
