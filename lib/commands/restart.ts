import { InputError } from '../errors.ts';
import type { Outcome } from '../events.ts';
import { runErrands } from '../execute/standalone-writes.ts';
import { restartErrand } from './restart-patch.ts';
import type { Cluster } from '../kube/client.ts';
import { planRestarts, RESTARTABLE_KINDS } from './restart-select.ts';
import { nameOf } from '../resource/identity.ts';
import type { Labels } from '../resource/object.ts';
import { liveObject } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { preferredApis, type Catalog, type Listing } from '../plan/cluster-state.ts';
import { announcingEnd, confirmDeletions, connected } from '../pipeline/connect.ts';
import { catalogFor, watchingFrom } from './standalone.ts';
import { checkedOptions } from './validate-options.ts';
import type { RestartOptions } from './options.ts';
import { labelsOf } from './resolve-options.ts';

/** Replaces the pods of Deployments, StatefulSets and DaemonSets, and waits for the new ones. */
export async function restart(given: RestartOptions): Promise<Outcome> {
  const options = checkedOptions('restart', given);
  const { namespace, deployments = [], statefulsets = [], daemonsets = [], selector } = options;
  const names = { Deployment: deployments, StatefulSet: statefulsets, DaemonSet: daemonsets };
  const named = RESTARTABLE_KINDS.flatMap((kind) => names[kind].map((name) => ({ kind, name })));
  if (named.length > 0 && selector !== undefined) throw new InputError('Give either names or --selector, not both.');
  const labels = selector === undefined ? {} : labelsOf(selector);
  const kinds = RESTARTABLE_KINDS.filter((kind) => named.length === 0 || names[kind].length > 0);

  return connected(options, '', (connection) =>
    announcingEnd(connection.emit, async () => {
      const catalog = await catalogFor(connection, namespace);
      const listings = await listWorkloads(connection.cluster, catalog, { kinds, namespace, labels });
      const workloads = listings.flatMap(({ api, items }) => items.map((object) => liveObject(api, object)));
      const restarts = planRestarts(workloads, named, options.globalTimeoutSeconds);
      const emptied = restarts.filter(({ deletesPods }) => deletesPods);
      await confirmDeletions(
        options,
        emptied.map(({ id }) => `delete all pods of ${nameOf(id)} at once`),
      );
      const sources = { catalog, shared: labels, listings, expected: restarts.map(({ object }) => object) };
      return runErrands(connection, restarts.map(restartErrand), { ...sources, ...watchingFrom(options) });
    }),
  );
}

function listWorkloads(
  cluster: Cluster,
  catalog: Catalog,
  { kinds, namespace, labels }: { kinds: readonly string[]; namespace: string; labels: Labels },
): Promise<Listing[]> {
  const apis = preferredApis(catalog).filter(({ group, kind }) => group === 'apps' && kinds.includes(kind));
  const labelSelector = formatSelector(labels) || undefined;
  return Promise.all(
    apis.map(async (api) => ({ api, namespace, ...(await cluster.list({ api, namespace, labelSelector })) })),
  );
}
