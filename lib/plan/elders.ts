import { rulesOf } from '../kinds/index.ts';
import { groupBy } from '../resource/group-by.ts';
import { kindKey, nameOf } from '../resource/identity.ts';
import type { Live } from '../resource/resource.ts';
import { questionKey, type Facts, type Question } from '../resource/snapshot.ts';

/** The lists in which to look for what a new object has taken over. */
export function questionsAboutElders({ id: { namespace }, object }: Live): Question[] {
  if (namespace === '') return [];
  const contents = { about: 'contents', namespace } as const;
  return rulesOf(object).pods ? [contents, { about: 'workloads', namespace }] : [contents];
}

/**
 * Makes the function that says why deleting a new object would delete something older too. A workload takes over the
 * pods that `kubectl delete --cascade=orphan` has left, and an operator may take over anything.
 */
export function elderFinder(facts: Facts): (created: Live) => string | undefined {
  const found = [...facts.values()].flatMap(({ objects }) => objects);
  const dependents = groupBy(
    found.flatMap((live) => holdersOf(live).map((holder) => ({ holder, live }))),
    ({ holder }) => holder,
  );
  return (created) => {
    const { id, object } = created;
    const { uid, creationTimestamp = '' } = object.metadata;
    const held = [uid, `${id.namespace} ${nameOf(id)}`].flatMap((holder) => dependents.get(holder) ?? []);
    const elder = held.find(({ live }) => (live.object.metadata.creationTimestamp ?? '') < creationTimestamp);
    if (elder) return `${nameOf(elder.live.id)} would go with it, and is older than this run`;
    // Few roles may list every kind of a namespace, but a workload's pods must be known.
    const workloads = questionsAboutElders(created).find(({ about }) => about === 'workloads');
    const [failure] = (workloads && facts.get(questionKey(workloads))?.failures) ?? [];
    return failure && `can't tell whether it has taken over older pods: ${failure}`;
  };
}

function holdersOf({ id, object }: Live): string[] {
  const owners = object.metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
  // The server deletes these with their Service, which does not own them.
  return kindKey(id) === 'Endpoints' ? [...owners, `${id.namespace} Service/${id.name}`] : owners;
}
