import { hasEnded } from '../kinds/containers.ts';
import { isFinishedTask } from '../kinds/index.ts';
import { referencesOf, refersTo, subjectsOf, type ObjectReference } from '../kinds/references.ts';
import { groupBy } from '../resource/group-by.ts';
import { identityKey, kindKey, nameOf, typeOf, type Identity } from '../resource/identity.ts';
import { keepMarkOf } from '../resource/keep-marks.ts';
import { controllerOf, isTerminating, valueAt } from '../resource/object.ts';
import type { Live } from '../resource/resource.ts';
import { WORKLOAD_KINDS } from '../resource/snapshot.ts';
import type { Template } from './plan.ts';

/** Names an object that needs `target`, and that is not among the uids in `going`. */
export type FindUser = (target: Live, going: ReadonlySet<string>) => string | undefined;

interface PossibleUsers {
  readonly objects: readonly Live[];
  readonly templates: readonly Template[];
  /** The `identityKey` of each object that is yet to be written, so that only its template counts. */
  readonly rewrittenKeys: ReadonlySet<string>;
  readonly candidateKeys: ReadonlySet<string>;
}

interface Use {
  readonly reference: ObjectReference;
  /** The object at the top of the user's chain of controllers, such as a pod's Deployment. */
  readonly user: Identity;
  /** The user and its controllers. If one of them is deleted, the use ends. */
  readonly uids: readonly string[];
  /** The user has left the templates, but may stay in the cluster. */
  readonly hasLeft: boolean;
}

/** Indexes the references of live objects and templates, to find out what still needs a leaving object. */
export function userFinder({ objects, templates, rewrittenKeys, candidateKeys }: PossibleUsers): FindUser {
  const byUid = new Map(objects.map((live) => [live.object.metadata.uid, live]));
  const templateKeys = new Set(templates.map(({ id }) => identityKey(id)));
  const liveUses = objects.filter(isActive).flatMap((live): Use[] => {
    const { root, uids } = controllersOf(live, byUid);
    if (root === undefined || isTerminating(root.object) || rewrittenKeys.has(identityKey(root.id))) return [];
    const key = identityKey(root.id);
    const hasLeft =
      candidateKeys.has(key) || (!templateKeys.has(key) && keepMarkOf(root.object.metadata) !== undefined);
    return referencesOf(live.object).map((reference) => ({ reference, user: root.id, uids, hasLeft }));
  });
  const templateUses = templates.flatMap(({ id, body }) =>
    referencesOf(body).map((reference): Use => ({ reference, user: id, uids: [], hasLeft: false })),
  );
  const uses = groupBy([...templateUses, ...liveUses], ({ reference }) => nameOf(reference));

  return ({ id, object }, going) => {
    const lastingUsesOf = (target: Identity): Use[] =>
      (uses.get(nameOf(target)) ?? []).filter(
        ({ reference, uids }) => refersTo(reference, target) && !uids.some((uid) => going.has(uid)),
      );
    // A workload that is retained or kept needs the rights of its ServiceAccount. For one that is still in the
    // templates, dropping a binding is how a right is taken away.
    const accounts = subjectsOf(object).filter(({ kind }) => kind === 'ServiceAccount');
    const grants = accounts.flatMap((account) => lastingUsesOf({ group: '', ...account }));
    const use = lastingUsesOf(id)[0] ?? grants.find(({ hasLeft }) => hasLeft);
    if (use === undefined) return undefined;
    const isElsewhere = use.user.namespace !== '' && use.user.namespace !== id.namespace;
    return isElsewhere ? `${nameOf(use.user)} in ${use.user.namespace}` : nameOf(use.user);
  };
}

/** A Deployment keeps its old ReplicaSets, and a finished task its spec, but neither will start another pod. */
function isActive({ id, object }: Live): boolean {
  if (isTerminating(object)) return false;
  if (kindKey(id) === 'Pod') return !hasEnded(object);
  if (kindKey(id) === 'ReplicaSet.apps' && controllerOf(object)) return valueAt(object, 'spec', 'replicas') !== 0;
  return !isFinishedTask(object);
}

/** Follows the chain of controllers upwards. It has no root if a workload in it is deleted, so that the rest will be. */
function controllersOf(start: Live, byUid: ReadonlyMap<string, Live>): { root: Live | undefined; uids: string[] } {
  const uids = [start.object.metadata.uid];
  for (let root = start; ;) {
    const controller = controllerOf(root.object);
    if (controller === undefined || uids.includes(controller.uid)) return { root, uids };
    uids.push(controller.uid);
    const parent = byUid.get(controller.uid);
    if (parent) root = parent;
    else return { root: WORKLOAD_KINDS.includes(kindKey(typeOf(controller))) ? undefined : root, uids };
  }
}
