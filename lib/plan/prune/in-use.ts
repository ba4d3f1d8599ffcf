import { hasEnded } from '../../kinds/pods/containers.ts';
import { isFinishedTask, podTemplateOf } from '../../kinds/index.ts';
import { referencesOf, refersTo, subjectsOf, type ObjectReference } from '../../kinds/references.ts';
import { groupBy } from '../../util/group-by.ts';
import { identityKey, kindKey, nameOf, groupVersionKindOf, type Identity } from '../../resource/identity.ts';
import { keepMarkOf } from '../../resource/keep-annotations.ts';
import { controllerOf, isTerminating, matchesLabels, valueAt, type Labels } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { WORKLOAD_KINDS } from '../cluster-state.ts';
import { isUser, userOfServiceAccount } from './own-access.ts';
import type { InputObject } from '../types.ts';

/** Names an object that still needs `target` and is not in `deletedUids`. Returns undefined if there is none. */
export type FindUser = (target: LiveObject, deletedUids: ReadonlySet<string>) => string | undefined;

interface PossibleUsers {
  readonly objects: readonly LiveObject[];
  readonly templates: readonly InputObject[];
  /** The `identityKey` of each object that the run has yet to write. Only its template counts, not its live state. */
  readonly rewrittenKeys: ReadonlySet<string>;
  readonly candidateKeys: ReadonlySet<string>;
}

interface Use {
  readonly reference: ObjectReference;
  /** The object at the top of the user's chain of controllers, such as a pod's Deployment. */
  readonly user: Identity;
  /** The uids of the user and its controllers. Deleting any of them ends the use. */
  readonly uids: readonly string[];
  /** The user has left the templates, but may stay in the cluster. */
  readonly hasLeft: boolean;
  /** Absent if the user runs no pods. */
  readonly podLabels?: Labels;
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
    const template = podTemplateOf(live.object);
    const podLabels = template && ((valueAt(template, 'metadata', 'labels') ?? {}) as Labels);
    return referencesOf(live.object).map((reference) => ({ reference, user: root.id, uids, hasLeft, podLabels }));
  });
  const templateUses = templates.flatMap(({ id, body }) =>
    referencesOf(body).map((reference): Use => ({ reference, user: id, uids: [], hasLeft: false })),
  );
  const uses = groupBy([...templateUses, ...liveUses], ({ reference }) => nameOf(reference));
  const retainedWorkloads = liveUses.filter(
    ({ hasLeft, podLabels, reference }) => hasLeft && podLabels && reference.kind === 'ServiceAccount',
  );

  return ({ id, object }, deletedUids) => {
    const remains = ({ uids }: Use): boolean => !uids.some((uid) => deletedUids.has(uid));
    // A retained or kept workload needs its ServiceAccount's bindings and its NetworkPolicies. A workload that is still
    // in the templates doesn't protect them, since removing one is how a permission is revoked.
    const use =
      uses.get(nameOf(id))?.find((each) => refersTo(each.reference, id) && remains(each)) ??
      retainedWorkloads.find((each) => remains(each) && appliesTo({ id, object }, each));
    if (use === undefined) return undefined;
    const isElsewhere = use.user.namespace !== '' && use.user.namespace !== id.namespace;
    return isElsewhere ? `${nameOf(use.user)} in ${use.user.namespace}` : nameOf(use.user);
  };
}

/** Checks whether this is a binding for a workload's ServiceAccount, or a NetworkPolicy that may select its pods. */
function appliesTo(
  { id, object }: Omit<LiveObject, 'api'>,
  { reference: { namespace, name }, podLabels }: Use,
): boolean {
  if (kindKey(id) !== 'NetworkPolicy.networking.k8s.io') {
    return subjectsOf(object).some((subject) => isUser(subject, userOfServiceAccount(namespace, name)));
  }
  const selector = (valueAt(object, 'spec', 'podSelector', 'matchLabels') ?? {}) as Labels;
  return id.namespace === namespace && matchesLabels(podLabels, selector);
}

/**
 * Checks whether an object may still run pods. Old ReplicaSets and finished tasks have a pod spec, but never use it
 * again.
 */
function isActive({ id, object }: LiveObject): boolean {
  if (isTerminating(object)) return false;
  if (kindKey(id) === 'Pod') return !hasEnded(object);
  if (kindKey(id) === 'ReplicaSet.apps' && controllerOf(object)) return valueAt(object, 'spec', 'replicas') !== 0;
  return !isFinishedTask(object);
}

/**
 * Follows the chain of controllers upwards. `root` is undefined if a workload in the chain has been deleted, since the
 * garbage collector will then delete the rest.
 */
function controllersOf(
  start: LiveObject,
  byUid: ReadonlyMap<string, LiveObject>,
): { root: LiveObject | undefined; uids: string[] } {
  const uids = [start.object.metadata.uid];
  for (let root = start; ;) {
    const controller = controllerOf(root.object);
    if (controller === undefined || uids.includes(controller.uid)) return { root, uids };
    uids.push(controller.uid);
    const parent = byUid.get(controller.uid);
    if (parent) root = parent;
    else return { root: WORKLOAD_KINDS.includes(kindKey(groupVersionKindOf(controller))) ? undefined : root, uids };
  }
}
