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

/** Who the server takes this run for. */
export interface UserInfo {
  readonly username: string;
  readonly groups?: readonly string[];
}

export function isUser({ kind, name, namespace }: BindingSubject, user: UserInfo | undefined): boolean {
  if (kind === 'Group') return user?.groups?.includes(name) ?? false;
  return user?.username === (kind === 'ServiceAccount' ? `system:serviceaccount:${namespace}:${name}` : name);
}

/** The user that a ServiceAccount's pods sign in as. */
export function userOfServiceAccount(namespace: string, name: string): UserInfo {
  return {
    username: `system:serviceaccount:${namespace}:${name}`,
    groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`],
  };
}

/** A binding's subjects other than groups, which may well be ones that every user is in. */
export function usersNamedBy(binding: KubeObject): BindingSubject[] {
  return subjectsOf(binding).filter(({ kind }) => kind !== 'Group');
}

/** Whether it is worth asking the server who the user is. */
export function mayGrantAccess({ id, object }: Removal): boolean {
  return (
    subjectsOf(object).length > 0 || kindKey(id) === 'ServiceAccount' || serviceAccountOfToken(object) !== undefined
  );
}

/**
 * Those of the removals that the user signs in with, or has rights through, and the Namespaces that hold them. If the
 * user is unknown, that may be any binding.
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
 * Deleting one of these objects takes away the right to delete the next. So only the first of each group is deleted,
 * after it has been made the owner of the rest. A cluster-scoped object can own any other, and a namespaced one only
 * those of its namespace. A group with the user's ServiceAccount comes last.
 */
export function deletionGroupsOf(access: readonly Removal[]): [owner: Removal, ...dependents: Removal[]][] {
  const owner = access.find(({ endsRelease }) => endsRelease) ?? access.find(({ id }) => id.namespace === '');
  if (owner) return [[owner, ...access.filter((other) => other !== owner)]];
  const signsIn = (group: readonly Removal[]): number => Number(group.some(({ id }) => id.group === ''));
  return [...groupBy(access, ({ id }) => id.namespace).values()].sort((a, b) => signsIn(a) - signsIn(b));
}
