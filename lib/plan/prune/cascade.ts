import { rulesOf } from '../../kinds/index.ts';
import { groupBy } from '../../util/group-by.ts';
import { isTerminating } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import type { Lookup } from '../cluster-state.ts';

/** Returns what the garbage collector deletes along with these objects, except the uids in `deletedUids`. */
export type FindDependents = (deleted: readonly LiveObject[], deletedUids: ReadonlySet<string>) => LiveObject[];

/** Returns the lookup that finds the objects that this one owns, and those that refer to it. */
export function neighboursLookup({ id, object }: LiveObject): Lookup {
  // Tasks are deleted by every deploy, and listing every kind would slow each one down.
  const isNarrow = rulesOf(object).task !== undefined;
  return { about: 'neighbours', namespace: id.namespace, kinds: isNarrow ? 'data' : 'all' };
}

/** Indexes the owner references among these objects. */
export function dependentsFinder(objects: readonly LiveObject[]): FindDependents {
  const byUid = new Map(objects.map((live) => [uidOf(live), live]));
  const dependents = groupBy(
    [...byUid.values()].flatMap((live) => ownerUidsOf(live).map((owner) => ({ owner, live }))),
    ({ owner }) => owner,
  );
  return (deleted, deletedUids) => {
    const collected = new Map(deleted.map((live) => [uidOf(live), live]));
    // The garbage collector keeps an object while any owner remains. An owner that has owners itself may be collected
    // too.
    const survives = (uid: string): boolean => {
      const owner = byUid.get(uid);
      if (owner === undefined || collected.has(uid) || deletedUids.has(uid)) return false;
      return !isTerminating(owner.object) && ownerUidsOf(owner).length === 0;
    };
    // The loop also visits the entries that it adds, and so finds indirect dependents.
    for (const owner of collected.keys()) {
      for (const { live } of dependents.get(owner) ?? []) {
        if (!deletedUids.has(uidOf(live)) && !ownerUidsOf(live).some(survives)) collected.set(uidOf(live), live);
      }
    }
    for (const live of deleted) collected.delete(uidOf(live));
    return [...collected.values()];
  };
}

export function uidOf({ object }: LiveObject): string {
  return object.metadata.uid;
}

function ownerUidsOf({ object }: LiveObject): string[] {
  return object.metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
}
