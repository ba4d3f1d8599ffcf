import { rulesOf } from '../../kinds/index.ts';
import { groupBy } from '../../util/group-by.ts';
import { isTerminating } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import type { Lookup } from '../cluster-state.ts';

/** What the garbage collector deletes once these objects are gone, apart from the uids that are `going` anyway. */
export type FindDependents = (deleted: readonly LiveObject[], going: ReadonlySet<string>) => LiveObject[];

/** Where to look for the objects that this one owns, and for those that refer to it. */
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
  return (deleted, going) => {
    const doomed = new Map(deleted.map((live) => [uidOf(live), live]));
    // The collector spares an object while one of its owners is left. An owner that has owners itself may not last.
    const survives = (uid: string): boolean => {
      const owner = byUid.get(uid);
      if (owner === undefined || doomed.has(uid) || going.has(uid)) return false;
      return !isTerminating(owner.object) && ownerUidsOf(owner).length === 0;
    };
    // The map grows as it is walked.
    for (const owner of doomed.keys()) {
      for (const { live } of dependents.get(owner) ?? []) {
        if (!going.has(uidOf(live)) && !ownerUidsOf(live).some(survives)) doomed.set(uidOf(live), live);
      }
    }
    for (const live of deleted) doomed.delete(uidOf(live));
    return [...doomed.values()];
  };
}

export function uidOf({ object }: LiveObject): string {
  return object.metadata.uid;
}

function ownerUidsOf({ object }: LiveObject): string[] {
  return object.metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
}
