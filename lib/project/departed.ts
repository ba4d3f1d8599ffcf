import { DavitError } from '../errors.ts';
import { ignoring } from '../kube/api-error.ts';
import type { List } from '../kube/client.ts';
import { ENVIRONMENT_LABEL, PROJECT_LABEL } from '../release/environment.ts';
import { coreApi } from '../resource/identity.ts';
import { type ReleaseId, releaseKey } from '../resource/ownership-marks.ts';
import { RECORD_PREFIX } from '../resource/resource.ts';
import { formatSelector } from '../resource/selector.ts';
import { mapConcurrently } from '../util/concurrency.ts';
import { groupBy } from '../util/group-by.ts';
import type { ConnectedTarget, EnvironmentRun } from './run.ts';
import { releaseNameOf } from './targets.ts';

interface Departure {
  readonly cluster: ConnectedTarget;
  readonly release: ReleaseId;
  /** Whether it is known to be this project's. Projects without a name can't be told apart. */
  readonly isOwn: boolean;
}

/**
 * Returns the releases that the environment has deployed to these clusters, and that have left its project file since.
 * Their records are found by label.
 */
async function departedReleases(run: EnvironmentRun): Promise<Departure[]> {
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
    const namespaces = new Set(ofServer.map(({ target }) => target.namespace));
    const [everywhere] = await Promise.all([list(''), first.cluster.identity]);
    const lists = everywhere ? [everywhere] : await mapConcurrently([...namespaces], list);
    const records = lists
      .flatMap((each) => each?.items ?? [])
      .filter(({ metadata }) => metadata.name.startsWith(RECORD_PREFIX));
    return records.flatMap(({ metadata: { name: recordName, namespace = '', labels } }): Departure[] => {
      const release = { namespace, name: recordName.slice(RECORD_PREFIX.length) };
      const owner = labels?.[PROJECT_LABEL] || undefined;
      // A record from before the project had a name counts if it is beside the project's other releases.
      const isOwn = owner === undefined ? namespaces.has(namespace) : owner === project.name;
      return !isKnown(release) && (isOwn || owner === project.name) ? [{ cluster: first, release, isOwn }] : [];
    });
  });
  return found.flat();
}

/** Reports the releases that have left the project file. They are never deleted unasked. */
export async function warnOfDepartedReleases(run: EnvironmentRun): Promise<void> {
  const departed = await departedReleases(run).catch((error: unknown) => {
    // The targets of a cluster that fails report that themselves.
    if (error instanceof DavitError || error === run.signal.reason) return [];
    throw error;
  });
  for (const { cluster, release, isOwn } of departed) {
    const subject = `The release ${releaseKey(release)} on ${cluster.target.cluster}`;
    const address = `${release.namespace} ${cluster.target.context} --release ${release.name}`;
    run.warn(
      isOwn
        ? `${subject} is no longer in the environment ${run.name}, and is left as it is. To remove it: davit prune ${address} --all`
        : `${subject} has left the environment ${run.name}, or is another project's. To see who deploys it: davit history ${address}. ` +
            'If there are several projects, add a name to the top of this file.',
    );
  }
}
