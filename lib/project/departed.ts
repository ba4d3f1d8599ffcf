import { ClusterError } from '../errors.ts';
import { ignoring } from '../kube/api-error.ts';
import type { List } from '../kube/client.ts';
import { ENVIRONMENT_LABEL, PROJECT_LABEL } from '../release/record.ts';
import { coreApi } from '../resource/identity.ts';
import { type ReleaseId, releaseKey } from '../resource/ownership-marks.ts';
import { RECORD_PREFIX } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { groupBy } from '../util/group-by.ts';
import type { ConnectedTarget, EnvironmentRun } from './run.ts';
import { releaseNameOf } from './targets.ts';

/**
 * Returns the releases that the environment has deployed to these clusters, and that have left its project file since.
 * Their records are found by label.
 */
export async function departedReleases(
  run: EnvironmentRun,
): Promise<{ cluster: ConnectedTarget; release: ReleaseId }[]> {
  const { name, project, entries, targets } = run;
  // A namespace that is a template may have any value, as with one preview for each pull request.
  const known = new Set(
    entries.map(
      (entry) => `${entry.namespace.template.includes('{{') ? '' : entry.namespace.template}/${releaseNameOf(entry)}`,
    ),
  );
  const isKnown = ({ namespace, name: release }: ReleaseId): boolean =>
    known.has(`/${release}`) || known.has(`${namespace}/${release}`);
  const labelSelector = formatSelector({ [ENVIRONMENT_LABEL]: name });

  const byServer = groupBy(targets, ({ cluster }) => cluster.client.transport.server);
  const found = await mapConcurrently([...byServer.values()], async (ofServer) => {
    const [first] = ofServer;
    const list = (namespace: string): Promise<List | undefined> =>
      first.cluster.client
        .list({ api: coreApi('ConfigMap'), namespace, labelSelector, metadataOnly: true, allowStale: true })
        .catch(ignoring(403));
    const everywhere = await list('');
    const lists = everywhere
      ? [everywhere]
      : await mapConcurrently([...new Set(ofServer.map(({ target }) => target.namespace))], list);
    return lists
      .flatMap((each) => each?.items ?? [])
      .filter(
        ({ metadata }) =>
          metadata.name.startsWith(RECORD_PREFIX) &&
          [undefined, project.name].includes(metadata.labels?.[PROJECT_LABEL]),
      )
      .map(({ metadata }) => ({
        cluster: first,
        release: { namespace: metadata.namespace ?? '', name: metadata.name.slice(RECORD_PREFIX.length) },
      }))
      .filter(({ release }) => !isKnown(release));
  });
  return found.flat();
}

/** Reports the releases that have left the project file. They are never deleted unasked. */
export async function warnOfDepartedReleases(run: EnvironmentRun): Promise<void> {
  const departed = await departedReleases(run).catch((error: unknown) => {
    // The targets of a cluster that fails report that themselves.
    if (error instanceof ClusterError || error === run.signal.reason) return [];
    throw error;
  });
  for (const {
    cluster: { target },
    release,
  } of departed) {
    run.warn(
      `The release ${releaseKey(release)} on ${target.cluster} is no longer in the environment ${run.name}, and is left as it is. ` +
        `To remove it: davit prune ${release.namespace} ${target.context} --release ${release.name} --all`,
    );
  }
}
