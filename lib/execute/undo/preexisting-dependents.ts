import { isCustom, rulesOf } from '../../kinds/index.ts';
import { groupBy } from '../../util/group-by.ts';
import { coreApi, kindKey, nameOf } from '../../resource/identity.ts';
import { valueAt } from '../../resource/object.ts';
import type { LiveObject } from '../../resource/resource.ts';
import { lookupKey, type LookupResults, type Lookup } from '../../plan/cluster-state.ts';

/**
 * Returns the lookup for the existing objects that a new object may have adopted, or undefined if it can't adopt any.
 */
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
 * Returns a function that says why a new object must not be deleted, if that could also delete an older one. A workload
 * adopts the pods that `kubectl delete --cascade=orphan` left behind, and an operator may adopt anything.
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
    if (preexisting)
      return `deleting it would also delete ${nameOf(preexisting.live.id)}, which existed before this run`;
    const lookup = dependentsQuery(created);
    if (lookup === undefined) return undefined;
    const result = lookupResults.get(lookupKey(lookup));
    // Few users may list every kind in a namespace, so a failed list doesn't keep a custom resource.
    if (result && lookup.about === 'contents') return undefined;
    const failure = result ? result.failures[0] : 'the server did not respond in time';
    return failure ? `can't tell whether it has adopted objects that existed before this run: ${failure}` : undefined;
  };
}

/** Returns a key for each object whose deletion also deletes this one: a uid, or the name of a Service. */
function holdersOf({ id, object }: LiveObject): string[] {
  const owners = object.metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
  // The server deletes Endpoints with the Service of the same name, although they have no ownerReference to it.
  return kindKey(id) === 'Endpoints' ? [...owners, `${id.namespace} Service/${id.name}`] : owners;
}
