import { hasEnded } from '../kinds/containers.ts';
import { isFinishedTask } from '../kinds/index.ts';
import { referencesOf } from '../kinds/references.ts';
import { identityKey, kindKey, nameOf, typeOf } from '../resource/identity.ts';
import { controllerOf, isTerminating } from '../resource/object.ts';
import type { Live, Resource } from '../resource/resource.ts';
import { WORKLOAD_KINDS } from '../resource/snapshot.ts';

/**
 * Who still needs which ConfigMap, Secret or ServiceAccount of one namespace: `Kind/name` of the used to that of a
 * user. Workloads in `going` don't count, and those that are `rewritten` count as they are going to be.
 */
export function usersIn(
  workloads: readonly Live[],
  going: ReadonlySet<string>,
  rewritten: readonly Resource[],
): Map<string, string> {
  const byUid = new Map(workloads.map((live) => [live.object.metadata.uid, live]));
  const replaced = new Set([...going, ...rewritten.map(({ id }) => identityKey(id))]);
  const users = rewritten.map(({ id, body }) => ({ id, object: body }));
  for (const live of workloads.filter(isActive)) {
    const root = rootOf(live, byUid);
    if (root && !isTerminating(root.object) && !replaced.has(identityKey(root.id)))
      users.push({ ...live, id: root.id });
  }
  return new Map(users.flatMap(({ id, object }) => referencesOf(object).map((used) => [used, nameOf(id)])));
}

/** A Deployment keeps its old ReplicaSets, and a finished task its spec, but neither will start another pod. */
function isActive({ id, object }: Live): boolean {
  if (isTerminating(object)) return false;
  if (id.kind === 'Pod') return !hasEnded(object);
  if (id.kind === 'ReplicaSet' && controllerOf(object)?.kind === 'Deployment') return false;
  return !isFinishedTask(object);
}

/** The workload at the top of the chain of controllers, or nothing if that is deleted and the rest is about to be. */
function rootOf(start: Live, byUid: ReadonlyMap<string, Live>): Live | undefined {
  const chain = new Set([start]);
  let root = start;
  for (const live of chain) {
    root = live;
    const controller = controllerOf(live.object);
    if (controller === undefined) break;
    const parent = byUid.get(controller.uid);
    if (parent) chain.add(parent);
    else if (WORKLOAD_KINDS.includes(kindKey(typeOf(controller)))) return undefined;
  }
  return root;
}
