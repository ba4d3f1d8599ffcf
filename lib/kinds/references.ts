import { kindKey, groupVersionKindOf, type GroupKind, type Identity } from '../resource/identity.ts';
import { isFields, type Fields, type KubeObject } from '../resource/object.ts';
import { isCustom, podTemplateOf, runsPods } from './index.ts';

/** A reference from one object to another that it needs in order to work. */
export interface ObjectReference {
  readonly kind: string;
  readonly name: string;
  /** Undefined if the reference doesn't specify a group. */
  readonly group?: string;
  /** Empty if a cluster-scoped object specifies no namespace. The reference then matches any namespace. */
  readonly namespace: string;
  /** The field that holds the reference, such as `imagePullSecrets`. */
  readonly field: string;
}

/** A user, group or ServiceAccount that a binding grants its role to. */
export interface BindingSubject {
  readonly kind: string;
  readonly name: string;
  readonly namespace: string;
}

/** The fields that refer to an object of a known kind, in built-in kinds and, by convention, in custom resources. */
const KIND_BY_FIELD: readonly (readonly [field: RegExp, kind: string])[] = [
  [/secrets?[-_]?(name|(key)?(ref|reference|selector))?s?$|^credentialNames?$|^certificateRefs$/i, 'Secret'],
  [/config[-_]?maps?[-_]?(name|(key)?(ref|reference|selector))?s?$|^paramRef$|\/[\w-]+-headers$/i, 'ConfigMap'],
  [/serviceAccount(Name|Ref)?$/i, 'ServiceAccount'],
  [/^(services?|serviceName|serviceRef|backendRefs?)$/, 'Service'],
  [/^(claimName|existingClaim|persistentVolumeClaim(Name)?)$/, 'PersistentVolumeClaim'],
  [/^volumeName$/, 'PersistentVolume'],
  [/^kubernetes\.io\/ingress\.class$/, 'IngressClass'],
  [/^parentRefs$/, 'Gateway'],
  [/^resourceClaimName$/, 'ResourceClaim'],
  [/^resourceClaimTemplateName$/, 'ResourceClaimTemplate'],
  [/^policyName$/, 'ValidatingAdmissionPolicy'],
  [/^priorityLevelConfiguration$/, 'PriorityLevelConfiguration'],
];

/** In these fields, a map with a `kind` and a `name` is a reference to an object of that kind. */
const TYPED_FIELD = /(Refs?|References?|From)$|^(parameters|resource)$/;

/**
 * These fields hold no dependencies. They contain free text, or name what the object acts on (an autoscaler's target, a
 * binding's subjects) or what was used only once, at its creation.
 */
const IGNORED_FIELD =
  /^(metadata|status|labels|annotations|matchLabels|selector|nodeSelector|schema|subjects|claimRef|dataSource(Ref)?|(scaleT|t)argetRefs?)$/;

/** The built-in kinds that can refer to other objects, apart from those that run pods. */
const REFERRING_KINDS = new Set([
  'APIService',
  'ClusterRoleBinding',
  'CustomResourceDefinition',
  'FlowSchema',
  'Ingress',
  'IngressClass',
  'MutatingWebhookConfiguration',
  'PersistentVolume',
  'PersistentVolumeClaim',
  'ResourceClaim',
  'ResourceClaimTemplate',
  'RoleBinding',
  'ServiceAccount',
  'StorageClass',
  'ValidatingAdmissionPolicyBinding',
  'ValidatingWebhookConfiguration',
]);

/** Checks whether objects of this kind can have references. If so, their metadata alone is not enough to find them. */
export function canHaveReferences(kind: GroupKind): boolean {
  return isCustom(kind) || runsPods(kind) || REFERRING_KINDS.has(kind.kind);
}

/** Returns references to all the objects that this one needs. */
export function referencesOf(object: KubeObject): ObjectReference[] {
  if (!canHaveReferences(groupVersionKindOf(object))) return [];
  const { namespace = '', annotations } = object.metadata;
  const podSpec = podTemplateOf(object)?.spec;
  const usesDefaultServiceAccount = isFields(podSpec) && !podSpec.serviceAccountName && !podSpec.serviceAccount;
  return [
    ...referencesInMap(object, namespace),
    ...(usesDefaultServiceAccount ? referencesInMap({ serviceAccountName: 'default' }, namespace) : []),
    // Ingress controllers take their settings, such as the Secret for basic authentication, from annotations.
    ...(object.kind === 'Ingress' ? referencesInMap(annotations ?? {}, namespace) : []),
  ];
}

export function refersTo(reference: ObjectReference, target: Identity): boolean {
  const isInNamespace = target.namespace === '' || [target.namespace, ''].includes(reference.namespace);
  const isOfKind = reference.kind === target.kind && (reference.group ?? target.group) === target.group;
  return isOfKind && reference.name === target.name && isInNamespace;
}

/**
 * Returns the name of the ServiceAccount that a token Secret belongs to. The token controller fills in such a Secret,
 * and deletes it along with the ServiceAccount.
 */
export function serviceAccountOfToken({ kind, metadata }: KubeObject): string | undefined {
  return kind === 'Secret' ? metadata.annotations?.['kubernetes.io/service-account.name'] : undefined;
}

/** Returns the subjects of a RoleBinding or ClusterRoleBinding, and an empty list for any other object. */
export function subjectsOf(object: KubeObject): BindingSubject[] {
  const isBinding = kindKey(groupVersionKindOf(object)).endsWith('RoleBinding.rbac.authorization.k8s.io');
  const subjects = isBinding && Array.isArray(object.subjects) ? object.subjects.filter(isFields) : [];
  return subjects.map((subject) => ({
    kind: textAt(subject, 'kind') ?? '',
    name: textAt(subject, 'name') ?? '',
    namespace: textAt(subject, 'namespace') ?? object.metadata.namespace ?? '',
  }));
}

function referencesInMap(map: Readonly<Fields>, namespace: string): ObjectReference[] {
  return Object.entries(map).flatMap(([field, value]) => {
    if (IGNORED_FIELD.test(field)) return [];
    return [value].flat().flatMap((item) => {
      if (typeof item === 'string') return referencesByName(field, item, map, namespace);
      return isFields(item) ? [...referencesByMap(field, item, namespace), ...referencesInMap(item, namespace)] : [];
    });
  });
}

/**
 * Reads a reference given as a string: `secretName: tls` or `secretName: other-namespace/tls`, possibly next to a
 * `secretNamespace`.
 */
function referencesByName(field: string, text: string, siblings: Readonly<Fields>, own: string): ObjectReference[] {
  // The `service` of a gRPC probe is not a Kubernetes Service.
  const kind = field === 'service' ? undefined : kindNamedBy(field);
  if (kind === undefined) return [];
  const [name = '', prefix] = text.split('/').reverse();
  const sibling = textAt(siblings, field.replace(/(Name)?$/, 'Namespace')) ?? textAt(siblings, 'namespace');
  const namespaces = prefix === undefined ? new Set([own, sibling ?? own]) : [prefix];
  return [...namespaces].map((namespace) => ({ kind, name, namespace, field }));
}

/**
 * Reads a reference given as a map: `secretRef: {name: tls}`, `issuerRef: {kind: Issuer, name: ca}`, or `password:
 * {name: db, key: password}`.
 */
function referencesByMap(field: string, map: Readonly<Fields>, own: string): ObjectReference[] {
  const [name, statedKind] = [textAt(map, 'name'), textAt(map, 'kind')];
  if (name === undefined) return [];
  const place = { name, namespace: textAt(map, 'namespace') ?? own, field };
  const impliedKind = kindNamedBy(field);
  if (statedKind !== undefined) {
    const isReference = impliedKind || TYPED_FIELD.test(field) || ['Secret', 'ConfigMap'].includes(statedKind);
    return isReference ? [{ kind: statedKind, group: groupIn(map), ...place }] : [];
  }
  const selectsKey = textAt(map, 'key') !== undefined;
  // `issuerRef: {name: ca}` names an Issuer.
  const kindByField = /.Refs?$/.test(field) ? [capitalized(field.replace(/Refs?$/, ''))] : [];
  const kinds = impliedKind ? [impliedKind] : [...(selectsKey ? ['Secret', 'ConfigMap'] : []), ...kindByField];
  return kinds.map((kind) => ({ kind, ...place }));
}

function kindNamedBy(field: string): string | undefined {
  // `priorityClassName` names a PriorityClass, `secretProviderClass` a SecretProviderClass, and so on.
  if (/Class(Name)?$/.test(field)) return capitalized(field.replace(/Name$/, ''));
  return KIND_BY_FIELD.find(([pattern]) => pattern.test(field))?.[1];
}

function capitalized(word: string): string {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

function groupIn(map: Readonly<Fields>): string | undefined {
  const apiVersion = textAt(map, 'apiVersion');
  const group = textAt(map, 'group') ?? textAt(map, 'apiGroup');
  // Gateway API accepts `core` as the name of the core group.
  if (group === 'core') return '';
  if (group !== undefined || apiVersion === undefined) return group;
  return groupVersionKindOf({ apiVersion, kind: '' }).group;
}

function textAt(map: Readonly<Fields>, key: string): string | undefined {
  const value = map[key];
  return typeof value === 'string' && value !== '' ? value : undefined;
}
