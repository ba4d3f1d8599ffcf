import { hasEnded } from '../../kinds/pods/containers.ts';
import { isFinishedTask, podTemplateOf } from '../../kinds/index.ts';
import { referencesOf, refersTo, subjectsOf, type ObjectReference } from '../../kinds/references.ts';
import { groupBy } from '../../util/group-by.ts';
import { identityKey, kindKey, nameOf, typeOf, type Identity } from '../../resource/identity.ts';
import { keepMarkOf } from '../../resource/keep-annotations.ts';
import { controllerOf, isTerminating, matchesLabels, valueAt, type Labels } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { WORKLOAD_KINDS } from '../cluster-state.ts';
import { isUser, userOfServiceAccount } from './own-access.ts';
import type { InputObject } from '../types.ts';

/** Names an object that needs `target`, and that is not among the uids in `going`. */
export type FindUser = (target: LiveObject, going: ReadonlySet<string>) => string | undefined;

interface PossibleUsers {
  readonly objects: readonly LiveObject[];
  readonly templates: readonly InputObject[];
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
  const leftWorkloads = liveUses.filter(
    ({ hasLeft, podLabels, reference }) => hasLeft && podLabels && reference.kind === 'ServiceAccount',
  );

  return ({ id, object }, going) => {
    const lasts = ({ uids }: Use): boolean => !uids.some((uid) => going.has(uid));
    // A workload that is retained or kept needs its ServiceAccount's rights and its network policies. For one that is
    // still in the templates, dropping a binding or a policy is how a right is taken away.
    const use =
      uses.get(nameOf(id))?.find((each) => refersTo(each.reference, id) && lasts(each)) ??
      leftWorkloads.find((each) => lasts(each) && appliesTo({ id, object }, each));
    if (use === undefined) return undefined;
    const isElsewhere = use.user.namespace !== '' && use.user.namespace !== id.namespace;
    return isElsewhere ? `${nameOf(use.user)} in ${use.user.namespace}` : nameOf(use.user);
  };
}

/** Whether this is a binding for a workload's ServiceAccount, or a NetworkPolicy that may select its pods. */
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

/** A Deployment keeps its old ReplicaSets, and a finished task its spec, but neither will start another pod. */
function isActive({ id, object }: LiveObject): boolean {
  if (isTerminating(object)) return false;
  if (kindKey(id) === 'Pod') return !hasEnded(object);
  if (kindKey(id) === 'ReplicaSet.apps' && controllerOf(object)) return valueAt(object, 'spec', 'replicas') !== 0;
  return !isFinishedTask(object);
}

/** Follows the chain of controllers upwards. It has no root if a workload in it is deleted, so that the rest will be. */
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
    else return { root: WORKLOAD_KINDS.includes(kindKey(typeOf(controller))) ? undefined : root, uids };
  }
}
