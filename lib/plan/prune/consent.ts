import { type Identity, kindKey, nameOf } from '../../resource/identity.ts';
import type { Policy } from '../types.ts';

/** Checks whether --allow-delete names the object or its kind. */
export function hasConsent(id: Identity, { allowDelete }: Policy): boolean {
  return isNamedBy(allowDelete, id);
}

/** Checks whether any of `names`, each `KIND` or `KIND/NAME`, matches the object. */
export function isNamedBy(names: readonly string[], id: Identity): boolean {
  const kinds = [id.kind, kindKey(id)].map((kind) => kind.toLowerCase());
  return names.some((each) => {
    const [kind = '', name = id.name] = each.split('/');
    return kinds.includes(kind.toLowerCase()) && name === id.name;
  });
}

/** Returns the advice that tells the user how to allow this deletion. */
export function allowDeleteAdvice(id: Identity): string {
  return `To allow this, pass --allow-delete ${nameOf(id)}`;
}
