import { groupBy } from '../util/group-by.ts';
import { kindKey, nameOf, type Identity } from './identity.ts';

export type Describe = (id: Identity) => string;

/** The names of kinds that these objects have in more than one API group, as in a migration from one to the other. */
export function ambiguousKinds(objects: readonly { readonly id: Identity }[]): string[] {
  const kinds = [...groupBy(objects, ({ id }) => id.kind)];
  return kinds.filter(([, all]) => all.some(({ id }) => id.group !== all[0].id.group)).map(([kind]) => kind);
}

/** Names an object's namespace only where it is not the release's, and its group only where its kind is `ambiguous`. */
export function describerIn(namespace: string, ambiguous: readonly string[] = []): Describe {
  return (id) => {
    const name = nameOf(ambiguous.includes(id.kind) ? { kind: kindKey(id), name: id.name } : id);
    return id.namespace === '' || id.namespace === namespace ? name : `${name} in ${id.namespace}`;
  };
}
