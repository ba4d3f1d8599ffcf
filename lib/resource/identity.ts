import { groupBy } from '../util/group-by.ts';
import { summarizeNames } from '../util/text.ts';
import type { KubeObject } from './object.ts';

export interface GroupKind {
  /** Empty for the core group. */
  readonly group: string;
  readonly kind: string;
}

/** Where objects are listed: one kind in one namespace. The namespace of a cluster-scoped kind is empty. */
export interface Scope extends GroupKind {
  readonly namespace: string;
}

/** Identifies an object. It has no API version, because the same object is served at every version of its kind. */
export interface Identity extends Scope {
  readonly name: string;
}

/** A kind at one version, as discovery describes it. */
export interface ApiResource extends GroupKind {
  readonly version: string;
  readonly plural: string;
  readonly namespaced: boolean;
  readonly verbs: readonly string[];
  readonly hasStatus: boolean;
}

/** Returns `Kind.group`, such as `Deployment.apps`, or only the kind for the core group. */
export function kindKey({ group, kind }: GroupKind): string {
  return group === '' ? kind : `${kind}.${group}`;
}

export function parseKindKey(key: string): GroupKind {
  const [kind = '', ...group] = key.split('.');
  return { group: group.join('.'), kind };
}

export function scopeKey(scope: Scope): string {
  return `${kindKey(scope)}/${scope.namespace}`;
}

export function identityKey(id: Identity): string {
  return `${scopeKey(id)}/${id.name}`;
}

export function parseIdentityKey(key: string): Identity {
  const [kind = '', namespace = '', ...name] = key.split('/');
  return { ...parseKindKey(kind), namespace, name: name.join('/') };
}

export function uniqueScopes(scopes: readonly Scope[]): Scope[] {
  const byKey = new Map(scopes.map((scope) => [scopeKey(scope), scope]));
  return [...byKey.values()].map(({ group, kind, namespace }) => ({ group, kind, namespace }));
}

export function groupVersionKindOf({
  apiVersion,
  kind,
}: Pick<KubeObject, 'apiVersion' | 'kind'>): GroupKind & { version: string } {
  const slash = apiVersion.indexOf('/');
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1), kind };
}

export function apiVersionOf({ group, version }: ApiResource): string {
  return group === '' ? version : `${group}/${version}`;
}

/** Returns the name that messages use, such as `Deployment/web`. */
export function nameOf({ kind, name }: Pick<Identity, 'kind' | 'name'>): string {
  return `${kind}/${name}`;
}

export function isNamespace(id: Identity, name: string): boolean {
  return kindKey(id) === 'Namespace' && id.name === name;
}

/**
 * Returns the API resource of a core kind that every server has, so that davit can use it without waiting for
 * discovery.
 */
export function coreApi(
  kind: 'ConfigMap' | 'Endpoints' | 'Event' | 'Namespace' | 'Pod' | 'PodTemplate' | 'ResourceQuota' | 'Secret',
): ApiResource {
  const namespaced = kind !== 'Namespace';
  return {
    group: '',
    version: 'v1',
    kind,
    plural: kind.toLowerCase().replace(/s?$/, 's'),
    namespaced,
    verbs: [],
    hasStatus: false,
  };
}

/** Names the first few objects and counts the rest: `Deployment/web, Service/web and 3 more`. */
export function summarizeObjects(objects: readonly { readonly id: Identity }[], limit = 8): string {
  return summarizeNames(
    objects.map(({ id }) => nameOf(id)),
    limit,
  );
}

export type Describe = (id: Identity) => string;

/**
 * Returns the kinds that appear in more than one API group among these objects, as during a migration between groups.
 */
export function ambiguousKinds(objects: readonly { readonly id: Identity }[]): string[] {
  const kinds = [...groupBy(objects, ({ id }) => id.kind)];
  return kinds.filter(([, all]) => all.some(({ id }) => id.group !== all[0].id.group)).map(([kind]) => kind);
}

/**
 * Returns a function that names an object for messages. It adds the namespace only if it differs from `namespace`, and
 * the API group only if the kind is in `ambiguous`.
 */
export function describerIn(namespace: string, ambiguous: readonly string[] = []): Describe {
  return (id) => {
    const name = nameOf(ambiguous.includes(id.kind) ? { kind: kindKey(id), name: id.name } : id);
    return id.namespace === '' || id.namespace === namespace ? name : `${name} in ${id.namespace}`;
  };
}
