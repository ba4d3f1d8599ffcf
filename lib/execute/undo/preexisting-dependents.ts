import { isCustom, rulesOf } from '../../kinds/index.ts';
import { groupBy } from '../../util/group-by.ts';
import { coreApi, kindKey, nameOf } from '../../resource/identity.ts';
import { valueAt } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { lookupKey, type LookupResults, type Lookup } from '../../plan/cluster-state.ts';

/** Where to look for what a new object has taken over, if it is one that can. */
export function dependentsQuery({ id, object }: LiveObject): Lookup | undefined {
  const { namespace } = id;
  if (rulesOf(object).pods) return { about: 'workloads', namespace };
  if (isCustom(id) && namespace !== '') return { about: 'contents', namespace };
  const hasOwnEndpoints = !valueAt(object, 'spec', 'selector') && valueAt(object, 'spec', 'type') !== 'ExternalName';
  return kindKey(id) === 'Service' && hasOwnEndpoints
    ? { about: 'objects', api: coreApi('Endpoints'), namespace, selector: {} }
    : undefined;
}

/**
 * Makes the function that says why deleting a new object would delete something older too. A workload takes over the
 * pods that `kubectl delete --cascade=orphan` has left, and an operator may take over anything.
 */
export function preexistingDependentFinder(lookupResults: LookupResults): (created: LiveObject) => string | undefined {
  const found = [...lookupResults.values()].flatMap(({ objects }) => objects);
  const dependents = groupBy(
    found.flatMap((live) => holdersOf(live).map((holder) => ({ holder, live }))),
    ({ holder }) => holder,
  );
  return (created) => {
    const { id, object } = created;
    const { uid, creationTimestamp = '' } = object.metadata;
    const held = [uid, `${id.namespace} ${nameOf(id)}`].flatMap((holder) => dependents.get(holder) ?? []);
    const preexisting = held.find(({ live }) => (live.object.metadata.creationTimestamp ?? '') < creationTimestamp);
    if (preexisting) return `${nameOf(preexisting.live.id)} would go with it, and is older than this run`;
    const lookup = dependentsQuery(created);
    if (lookup === undefined) return undefined;
    const result = lookupResults.get(lookupKey(lookup));
    // Few roles may list every kind of a namespace.
    const failure = result ? lookup.about !== 'contents' && result.failures[0] : 'the server did not say in time';
    return failure ? `can't tell whether it has taken over something older: ${failure}` : undefined;
  };
}

function holdersOf({ id, object }: LiveObject): string[] {
  const owners = object.metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
  // The server deletes these with their Service, which does not own them.
  return kindKey(id) === 'Endpoints' ? [...owners, `${id.namespace} Service/${id.name}`] : owners;
}
