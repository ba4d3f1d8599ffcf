import { type Identity, kindKey, nameOf } from '../../resource/identity.ts';
import type { Policy } from '../types.ts';

export function hasConsent(id: Identity, { allowDelete }: Policy): boolean {
  return isNamedBy(allowDelete, id);
}

/** Whether one of these, each `KIND` or `KIND/NAME`, stands for the object. */
export function isNamedBy(names: readonly string[], id: Identity): boolean {
  const kinds = [id.kind, kindKey(id)].map((kind) => kind.toLowerCase());
  return names.some((each) => {
    const [kind = '', name = id.name] = each.split('/');
    return kinds.includes(kind.toLowerCase()) && name === id.name;
  });
}

export function consentFor(id: Identity): string {
  return `To consent, pass --allow-delete ${nameOf(id)}`;
}
