import { ClusterError } from '../errors.ts';
import { type Client, type List, type Lister, type Query, queryKey } from '../kube/client.ts';
import { groupBy } from '../util/group-by.ts';

/** From this many namespaces, a kind is first listed in the whole cluster. */
const MANY_NAMESPACES = 10;
/** A request costs about as much as this many objects. If the cluster has more, each namespace is listed by itself. */
const OBJECTS_PER_NAMESPACE = 20;

/**
 * Returns a lister for lookups in this number of namespaces. It sends each distinct request once, because several
 * lookups can need the same list.
 */
export function sharingLists(client: Client, namespaces: number): Lister {
  const lists = new Map<string, Promise<List>>();
  const clusterLists = new Map<string, ReturnType<typeof listByNamespace>>();
  const list = async (query: Query): Promise<List> => {
    if (namespaces < MANY_NAMESPACES || query.namespace === '') return client.list(query);
    const everywhere = { ...query, namespace: '' };
    const listIn = await clusterLists.getOrInsertComputed(queryKey(everywhere), () =>
      listByNamespace(client, everywhere, namespaces * OBJECTS_PER_NAMESPACE),
    );
    return listIn ? listIn(query.namespace) : client.list(query);
  };
  return (query) => lists.getOrInsertComputed(queryKey(query), () => list(query));
}

/** Returns undefined if there are too many objects, or if the list fails. The user may have rights only in namespaces. */
async function listByNamespace(
  client: Client,
  query: Query,
  limit: number,
): Promise<((namespace: string) => List) | undefined> {
  const list = await client.listIfAtMost(limit, query).catch((error: unknown) => {
    if (!(error instanceof ClusterError)) throw error;
  });
  if (!list) return undefined;
  const byNamespace = groupBy(list.items, ({ metadata }) => metadata.namespace);
  return (namespace) => ({ items: byNamespace.get(namespace) ?? [], resourceVersion: list.resourceVersion });
}
