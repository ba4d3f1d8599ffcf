import {
  serviceAccountOfToken,
  referencesOf,
  refersTo,
  subjectsOf,
  type BindingSubject,
} from '../../kinds/references.ts';
import { groupBy } from '../../util/group-by.ts';
import { isNamespace, kindKey } from '../../resource/identity.ts';
import type { KubeObject } from '../../resource/object.ts';
import type { Removal } from '../types.ts';

/** The user that this run is authenticated as. */
export interface UserInfo {
  readonly username: string;
  readonly groups?: readonly string[];
}

export function isUser({ kind, name, namespace }: BindingSubject, user: UserInfo | undefined): boolean {
  if (kind === 'Group') return user?.groups?.includes(name) ?? false;
  return user?.username === (kind === 'ServiceAccount' ? `system:serviceaccount:${namespace}:${name}` : name);
}

/** Returns the user that a ServiceAccount's pods authenticate as. */
export function userOfServiceAccount(namespace: string, name: string): UserInfo {
  return {
    username: `system:serviceaccount:${namespace}:${name}`,
    groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`],
  };
}

/** Returns a binding's subjects other than groups, since a group may include every user. */
export function usersNamedBy(binding: KubeObject): BindingSubject[] {
  return subjectsOf(binding).filter(({ kind }) => kind !== 'Group');
}

/** Checks whether an object could grant access to this run. Only then does davit ask the server who the user is. */
export function mayGrantAccess({ id, object }: Removal): boolean {
  return (
    subjectsOf(object).length > 0 || kindKey(id) === 'ServiceAccount' || serviceAccountOfToken(object) !== undefined
  );
}

/**
 * Returns the removals that the user authenticates with or gets permissions from, and the Namespaces that contain them.
 * If the user is unknown, every binding counts.
 */
export function ownAccessAmong(removals: readonly Removal[], user: UserInfo | undefined): Removal[] {
  const bindings = removals.filter(({ object }) =>
    subjectsOf(object).some((subject) => !user || isUser(subject, user)),
  );
  const roles = bindings.flatMap(({ object }) => referencesOf(object));
  const others = removals.filter(({ id, object }) => {
    const serviceAccount = kindKey(id) === 'ServiceAccount' ? id.name : serviceAccountOfToken(object);
    if (serviceAccount !== undefined)
      return isUser({ kind: 'ServiceAccount', name: serviceAccount, namespace: id.namespace }, user);
    return roles.some((role) => refersTo(role, id));
  });
  const access = [...bindings, ...others];
  const holdsAccess = ({ id, endsRelease }: Removal): boolean =>
    access.some((inner) => endsRelease || isNamespace(id, inner.id.namespace));
  return [...removals.filter(holdsAccess), ...access];
}

/**
 * Groups the objects that give this run its access. Deleting one may revoke the permission to delete the next, so the
 * first of each group is made the owner of the rest, and only it is deleted. A cluster-scoped object can own any other;
 * a namespaced one only those in its namespace. The group with the user's ServiceAccount comes last.
 */
export function deletionGroupsOf(access: readonly Removal[]): [owner: Removal, ...dependents: Removal[]][] {
  const owner = access.find(({ endsRelease }) => endsRelease) ?? access.find(({ id }) => id.namespace === '');
  if (owner) return [[owner, ...access.filter((other) => other !== owner)]];
  const credentialsRank = (group: readonly Removal[]): number => Number(group.some(({ id }) => id.group === ''));
  return [...groupBy(access, ({ id }) => id.namespace).values()].sort(
    (a, b) => credentialsRank(a) - credentialsRank(b),
  );
}
